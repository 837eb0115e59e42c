package app

import (
	"os"
	"runtime"
	"runtime/debug"
)

// A worker's heap is mostly large buffers with no pointers in them, which cost little to collect
// around. At the default of 100, a report's memory would drift up to twice what it needs.
const workerGCPercent = 25

// tuneCollector suits the process to running reports, unless GOGC is set, until restore is called.
func tuneCollector() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// The ballast is never touched, so it takes no memory. It keeps collections rare while the heap is small.
	ballast, before := make([]byte, 32<<20), debug.SetGCPercent(workerGCPercent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
