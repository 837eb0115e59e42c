package app

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Collector is how a program sets the garbage collector, unless GOGC does.
type Collector struct {
	percent int
	// The ballast is never touched, so it takes no memory. It keeps collections rare while the heap is small.
	ballastBytes int
}

// The settings of the two programs.
var (
	APICollector = Collector{percent: 100, ballastBytes: 16 << 20}
	// A worker's heap is mostly large buffers with no pointers in them, which cost little to collect
	// around. At 100 percent, a report's memory would drift up to twice what it needs.
	WorkerCollector = Collector{percent: 10, ballastBytes: 64 << 20}
)

func (c Collector) apply() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	ballast, before := make([]byte, c.ballastBytes), debug.SetGCPercent(c.percent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
