package reports

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

// Stage is the unfinished reports, of all tenants, that are in one state.
type Stage struct {
	State, Meaning string
	Reports        int64
	// Oldest is how long ago the first of them was accepted.
	Oldest time.Duration
}

// Backlog gives each state, also those with no report.
func (s *Service) Backlog(ctx context.Context) ([]Stage, error) {
	stages := []Stage{
		{State: "running", Meaning: "in a worker"},
		{State: "ready", Meaning: "waiting only for a worker"},
		{State: "capped", Meaning: "behind their own tenant's reports"},
		{State: "held", Meaning: "waiting to be retried, or for a worker that is fit to run them"},
		{State: "paused", Meaning: "waiting for `spillway resume`"},
		{State: "suspended", Meaning: "of a suspended tenant"},
	}
	rows, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) ([]sqlgen.CountBacklogRow, error) {
		return q.CountBacklog(ctx)
	})
	for _, row := range rows {
		for i := range stages {
			if stages[i].State == row.State {
				stages[i].Reports, stages[i].Oldest = row.Reports, row.Oldest
			}
		}
	}
	return stages, err
}

var (
	backlogReports = prometheus.NewDesc("spillway_backlog_reports", "Unfinished reports in the whole deployment, by state.", []string{"state"}, nil)
	backlogOldest  = prometheus.NewDesc("spillway_backlog_oldest_seconds", "The age of the oldest of those.", []string{"state"}, nil)
	runnable       = prometheus.NewDesc("spillway_reports_runnable", "Reports that are running or could start now, which is what workers scale by.", nil, nil)
)

// BacklogMetrics reads the control database at each scrape, and gives nothing while that is down.
type BacklogMetrics struct{ *Service }

// Describe implements prometheus.Collector.
func (BacklogMetrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- backlogReports
	descriptions <- backlogOldest
	descriptions <- runnable
}

// Collect implements prometheus.Collector.
func (m BacklogMetrics) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	stages, err := m.Backlog(ctx)
	if err != nil {
		return
	}
	var work int64
	for _, stage := range stages {
		metrics <- prometheus.MustNewConstMetric(backlogReports, prometheus.GaugeValue, float64(stage.Reports), stage.State)
		metrics <- prometheus.MustNewConstMetric(backlogOldest, prometheus.GaugeValue, stage.Oldest.Seconds(), stage.State)
		if stage.State == "running" || stage.State == "ready" {
			work += stage.Reports
		}
	}
	metrics <- prometheus.MustNewConstMetric(runnable, prometheus.GaugeValue, float64(work))
}
