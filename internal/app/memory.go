package app

import (
	"os"
	"runtime"
	"runtime/debug"
)

// collector is how a program sets the garbage collector, unless GOGC does.
type collector struct {
	percent int
	// The ballast is never touched, so it takes no memory. It keeps collections rare while the heap is small.
	ballastBytes int
}

var (
	apiCollector = collector{percent: 100, ballastBytes: 16 << 20}
	// A worker's heap is mostly large buffers with no pointers in them, which cost little to collect
	// around. At 100 percent, a report's memory would drift up to twice what it needs.
	workerCollector = collector{percent: 10, ballastBytes: 64 << 20}
)

func (c collector) apply() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	ballast, before := make([]byte, c.ballastBytes), debug.SetGCPercent(c.percent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
