package format

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// backlog is the buffers that take turns: one being filled, one being worked on, and the rest waiting.
const backlog = 4

// helper runs jobs in order on a second goroutine, which a file that hands over none never starts.
// After a job has failed, the rest are skipped.
type helper struct {
	// turn is the buffer, below backlog, that no job is using.
	turn int

	jobs    chan func() error
	pending sync.WaitGroup
	err     atomic.Pointer[error]
}

// hand passes on the job for this turn's buffer. It blocks while the helper is behind, and gives any earlier job's error.
func (h *helper) hand(bufferBytes int, job func() error) error {
	if h.jobs == nil {
		h.jobs = make(chan func() error, backlog-2)
		go h.work(h.jobs)
	}
	h.pending.Add(1)
	h.jobs <- job
	if bufferBytes > oversizeBytes { // or each of the buffers would grow as large
		return h.wait()
	}
	h.turn = (h.turn + 1) % backlog
	return h.failure()
}

func (h *helper) work(jobs <-chan func() error) {
	for job := range jobs {
		if h.failure() == nil {
			if err := recovered(job); err != nil {
				h.err.Store(&err)
			}
		}
		h.pending.Done()
	}
}

// recovered keeps one report's bug from ending its neighbours.
func recovered(job func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return job()
}

func (h *helper) wait() error {
	h.pending.Wait()
	return h.failure()
}

func (h *helper) failure() error {
	if err := h.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (h *helper) stop() {
	if h.jobs != nil {
		close(h.jobs)
		h.pending.Wait()
	}
}
