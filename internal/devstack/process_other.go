//go:build !linux

package devstack

import "syscall"

// dieWithParent needs a Linux feature.
func dieWithParent(*syscall.SysProcAttr) {}
