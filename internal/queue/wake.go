package queue

import (
	"context"
	"sync"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const wakeChannel = "spillway:changed"

// Announce wakes the report's watchers in every process, unless the message is lost.
func (q *Queue) Announce(reportID string) {
	q.post(func() error { return q.publish(reportID) })
}

func (q *Queue) publish(subject string) error {
	return q.redis.Publish(context.Background(), wakeChannel, subject).Err()
}

// Watch signals when the report may have changed, until stop is called. A watcher must also poll.
func (q *Queue) Watch(reportID string) (changed <-chan struct{}, stop func()) {
	return q.watchers.add(reportID)
}

// listen passes announcements to the watchers. stop must be called after ctx has ended.
func (q *Queue) listen(ctx context.Context) (stop func()) {
	subscription := q.redis.Subscribe(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		_ = subscription.Subscribe(ctx, wakeChannel) // remembered even if Redis is down now
		for ctx.Err() == nil {
			if message, err := subscription.ReceiveMessage(ctx); err == nil {
				q.watchers.wake(message.Payload)
			} else {
				bulkhead.Sleep(ctx, pauseAfterError)
			}
		}
	})
	return func() {
		_ = subscription.Close()
		listening.Wait()
	}
}

type watchers struct {
	mu       sync.Mutex
	byReport map[string]map[chan struct{}]struct{}
}

func (w *watchers) add(reportID string) (<-chan struct{}, func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byReport == nil {
		w.byReport = map[string]map[chan struct{}]struct{}{}
	}
	if w.byReport[reportID] == nil {
		w.byReport[reportID] = map[chan struct{}]struct{}{}
	}
	changed := make(chan struct{}, 1)
	w.byReport[reportID][changed] = struct{}{}
	return changed, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byReport[reportID], changed); len(w.byReport[reportID]) == 0 {
			delete(w.byReport, reportID)
		}
	}
}

func (w *watchers) wake(reportID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed := range w.byReport[reportID] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
