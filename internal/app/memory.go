package app

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Collector is how a program sets the garbage collector, unless GOGC or GOMEMLIMIT does.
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

// The rest of a container's memory is for the program's code, and for RE2, which Go does not see.
const heapShare = 0.8

// apply also has Go's memory limit follow the container's, unless GOMEMLIMIT is set.
func (c Collector) apply() (done func()) {
	var ballast []byte
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, c.ballastBytes)
		debug.SetGCPercent(c.percent)
	}
	if limit, err := memlimit.FromCgroup(); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(heapShare*float64(limit)) + int64(len(ballast)))
	}
	return func() { runtime.KeepAlive(ballast) }
}
