package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/wire"
)

const (
	// Each renewal also reports progress, and finds a cancellation whose announcement was lost.
	renewEvery = time.Second
	// The attempt stops this long before its lease would end, so its query is gone before another's starts.
	leaseMargin = 2 * time.Second
)

var errLeaseNotRenewed = errors.New("the lease could not be renewed in time")

// keepLease renews the lease, however silent the query, until done is called. It calls stop if it cannot.
func (w *Worker) keepLease(a *reports.Attempt, claimedAt time.Time, progress func() wire.Progress, stop context.CancelCauseFunc) (done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	changed, unwatch := w.Reports.Watch(a.ReportID)
	safeFor := func(renewedAt time.Time) time.Duration { return reports.Lease - leaseMargin - time.Since(renewedAt) }
	expiry := time.AfterFunc(safeFor(claimedAt), func() { stop(errLeaseNotRenewed) })

	var keeper sync.WaitGroup
	keeper.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			case <-time.After(renewEvery):
			}
			sentAt := time.Now()
			if err := w.Reports.Renew(ctx, a, progress()); err == nil {
				expiry.Reset(safeFor(sentAt))
			} else if errors.Is(err, reports.ErrLeaseLost) {
				stop(err)
				return
			}
		}
	})
	return func() {
		cancel()
		keeper.Wait()
		expiry.Stop()
		unwatch()
	}
}
