package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	// A migration that waits for a report's lock makes the application's queries wait behind it.
	longestBlock = 2 * time.Second
	watchEvery   = 250 * time.Millisecond
)

var errBlocking = errors.New("the report was holding up another connection")

// WatchSource stops each report that has kept another connection waiting for longestBlock, until ctx ends.
// It also probes a source that is in doubt, so that the breaker closes even with no report waiting.
func (w *Worker) WatchSource(ctx context.Context) {
	for bulkhead.Sleep(ctx, watchEvery) {
		if w.SourceGate.Check(ctx) != nil || !w.running.anyOlderThan(longestBlock) {
			continue
		}
		labels, err := w.Source.Blockers(ctx, longestBlock)
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot see whether reports block the application", "error", err)
			w.SourceGate.Doubt()
		}
		for _, label := range labels {
			w.running.stop(label, errBlocking)
		}
	}
}

// registry is the attempts under way, by their labels in the source.
type registry struct {
	mu      sync.Mutex
	byLabel map[string]stoppable
}

type stoppable struct {
	since time.Time
	stop  context.CancelCauseFunc
}

func (r *registry) add(label string, stop context.CancelCauseFunc) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byLabel == nil {
		r.byLabel = map[string]stoppable{}
	}
	r.byLabel[label] = stoppable{time.Now(), stop}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.byLabel, label)
	}
}

func (r *registry) anyOlderThan(age time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, attempt := range r.byLabel {
		if time.Since(attempt.since) >= age {
			return true
		}
	}
	return false
}

func (r *registry) stop(label string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if attempt, ok := r.byLabel[label]; ok {
		attempt.stop(cause)
	}
}
