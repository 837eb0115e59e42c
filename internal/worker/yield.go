package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	// A migration that waits for a report's lock makes the application's queries wait behind it.
	longestBlock = 2 * time.Second
	// By then a report's own worker would have stopped it, unless it is frozen.
	abandonedBlock = longestBlock + time.Second

	watchEvery     = 250 * time.Millisecond
	idleWatchEvery = time.Second
)

var errBlocking = errors.New("the report was holding up another connection")

// WatchSource runs until ctx ends. It stops each report that has kept another connection waiting
// for longestBlock, and holds off new ones while the source is in trouble.
func (w *Worker) WatchSource(ctx context.Context) {
	everySecond, sampled := rate.Sometimes{Interval: idleWatchEvery}, rate.Sometimes{Interval: time.Minute}
	for bulkhead.Sleep(ctx, watchEvery) {
		if w.SourceGate.Check(ctx) != nil {
			continue
		}
		var err error
		due := w.running.anyOlderThan(longestBlock)
		everySecond.Do(func() { due, err = true, w.CheckHealth(ctx) })
		if due {
			err = errors.Join(err, w.giveWay(ctx))
		}
		if err != nil && ctx.Err() == nil {
			sampled.Do(func() { slog.Warn("cannot watch the source", "error", err) })
		}
	}
}

func (w *Worker) giveWay(ctx context.Context) error {
	labels, err := w.Source.Blockers(ctx, longestBlock, abandonedBlock)
	for _, label := range labels {
		w.running.stop(label, errBlocking)
	}
	return err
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
