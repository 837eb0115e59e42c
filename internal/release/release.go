// Package release says which version of Spillway this is.
package release

import (
	"cmp"
	"runtime/debug"
)

// stamp is set by the linker, for an archive or an image.
var stamp string

// Version is the stamp, or else what Go recorded of the module.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(stamp, info.Main.Version)
	}
	return stamp
}
