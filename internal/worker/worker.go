// Package worker runs reports: it claims one, streams it from the source to the store under a
// lease, and records how that went.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/source"
	"github.com/spillway-reports/spillway/internal/storage"
)

var runningReports = promauto.NewGauge(prometheus.GaugeOpts{Name: "spillway_reports_running", Help: "Attempts under way in this worker."})

// Worker is safe for concurrent use once its exported fields are set.
type Worker struct {
	Reports   *reports.Service
	Catalog   *catalog.Catalog
	Source    *source.Source
	Store     *storage.Store
	KeyPrefix string

	SourceGate, StoreGate *bulkhead.Gate

	retries bulkhead.RetryBudget
	// suspects is held for reading by reports that were in a crash, and for writing by one that
	// would not survive another. So a report that kills workers cannot take a neighbour with it.
	suspects sync.RWMutex
	running  registry
}

// Handle runs the report if it is still waiting and this worker is fit to. Otherwise it does
// nothing, and a sweeper sends another task. When ctx ends, the report is handed back.
func (w *Worker) Handle(ctx context.Context, reportID string) {
	if err := w.handle(ctx, reportID); err != nil && !errors.Is(err, reports.ErrNotFound) {
		slog.Warn("report not started", "report", reportID, "error", err)
	}
}

func (w *Worker) handle(ctx context.Context, reportID string) error {
	history, err := w.Reports.Peek(ctx, reportID)
	if err != nil {
		return err
	}
	if w.SourceGate.Check(ctx) != nil || w.StoreGate.Check(ctx) != nil {
		return w.Reports.Stall(ctx, reportID)
	}
	release, admitted := w.admit(history)
	if !admitted {
		return nil
	}
	defer release()

	claimedAt := time.Now()
	attempt, err := w.Reports.Claim(ctx, reportID, w.KeyPrefix)
	if err != nil {
		return err
	}
	runningReports.Inc()
	defer runningReports.Dec()
	outcome, err := w.run(ctx, attempt, claimedAt)
	w.settle(ctx, attempt, outcome, err)
	return nil
}

// admit decides whether a report with that history may start here now.
func (w *Worker) admit(history reports.History) (release func(), admitted bool) {
	switch {
	case history.Attempts == 0:
		w.retries.Earn()
		return func() {}, true
	case history.Crashes == 0:
		return func() {}, w.retries.Spend(time.Now())
	case history.Attempts+1 < reports.MaxAttempts:
		return w.suspects.RUnlock, w.suspects.TryRLock()
	default:
		return w.suspects.Unlock, w.suspects.TryLock()
	}
}
