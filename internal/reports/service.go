// Package reports is the life of a report: admit, dispatch, claim, finish, cancel, expire.
// Every change of state is a transaction in the control database.
package reports

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/queue"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

// checkAfter is how long a task may be missing before another is sent.
const checkAfter = 2 * time.Second

// ErrNotFound is a report that does not exist, or that the caller may not see.
var ErrNotFound = errors.New("no such report")

var finished = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "spillway_reports_finished_total", Help: "Reports that this process brought to an end.",
}, []string{"status", "code"})

// A series that starts at its first event would hide that event from the alerts.
func init() {
	finished.WithLabelValues(string(wire.StatusSucceeded), "")
	for _, code := range []wire.Code{wire.CodeInternal, wire.CodeNotStarted, wire.CodeSourceUnavailable, wire.CodeStorageUnavailable} {
		finished.WithLabelValues(string(wire.StatusFailed), string(code))
	}
}

// Service is safe for concurrent use, in any number of processes.
type Service struct {
	db    *controldb.DB
	queue *queue.Queue
	plans tenants.Plans
}

// New does not take ownership of db or queue.
func New(db *controldb.DB, queue *queue.Queue, plans tenants.Plans) *Service {
	return &Service{db, queue, plans}
}

// change is a transaction that holds one tenant's lock.
type change struct {
	*sqlgen.Queries
	tenant sqlgen.Tenant
	plan   tenants.Plan
	ended  []*Report
	// due is the reports whose tasks are sent after the commit.
	due []sqlgen.GiveSlotsRow
}

// withTenant locks the tenant, so that its counts cannot be overshot, and runs apply. It then gives
// the tenant's free slots to its oldest waiting reports. That is all there is to fairness: the
// shared queue never holds more of a tenant's reports than the tenant may run at once.
func (s *Service) withTenant(ctx context.Context, tenantID string, apply func(context.Context, *change) error) error {
	var c change
	err := tenants.Locked(ctx, s.db, tenantID, func(ctx context.Context, q *sqlgen.Queries, tenant sqlgen.Tenant) error {
		c = change{Queries: q, tenant: tenant, plan: s.plans.Named(tenant.Plan)}
		if err := apply(ctx, &c); err != nil {
			return err
		}
		released, err := q.GiveSlots(ctx, checkAfter, tenantID, int64(c.plan.Concurrency))
		c.due = append(c.due, released...)
		return err
	})
	if err != nil {
		return err
	}
	for _, end := range c.ended {
		s.queue.Announce(end.ID)
		finished.WithLabelValues(string(end.Status), string(cmp.Or(end.Error, &wire.Failure{}).Code)).Inc()
	}
	for _, report := range c.due {
		s.queue.Send(queue.Task{ReportID: report.ID, Dispatch: report.Dispatch, Priority: c.plan.Priority, Long: report.IsLong})
	}
	return nil
}

// end fails an unfinished report, or cancels it if failure is nil. It leaves a finished one alone.
func (c *change) end(ctx context.Context, id string, failure *wire.Failure) error {
	params := sqlgen.EndReportParams{TenantID: c.tenant.ID, ID: id, Status: wire.StatusCanceled}
	if failure != nil {
		params.Status, params.ErrorCode, params.ErrorMessage = wire.StatusFailed, new(string(failure.Code)), &failure.Message
	}
	row, err := c.EndReport(ctx, params)
	if controldb.IsNoRows(err) {
		return nil
	} else if err != nil {
		return err
	}
	return c.conclude(ctx, row)
}

// conclude follows each end of a report. Its event is in the same transaction, so neither is committed without the other.
func (c *change) conclude(ctx context.Context, row sqlgen.Report) error {
	report, err := present(row)
	if c.ended = append(c.ended, report); err != nil || row.Status == wire.StatusCanceled {
		return err
	}
	event := wire.Event{Type: "report." + string(row.Status), Timestamp: *row.FinishedAt, Tenant: row.TenantID, Data: report.Report}
	body, err := wire.Marshal(event)
	if err != nil {
		return err
	}
	return c.RecordEvent(ctx, sqlgen.RecordEventParams{TenantID: row.TenantID, Scope: row.Scope, Type: event.Type, ReportID: row.ID, Body: body})
}

// stop is end for a report that may be running, and charges it for its time so far.
func (c *change) stop(ctx context.Context, id string, failure *wire.Failure) error {
	if err := c.ChargeRunningTime(ctx, failure == nil, c.tenant.ID, id); err != nil {
		return err
	}
	return c.end(ctx, id, failure)
}

// refund is end for a report that an outage has failed. The caller holds the report's row.
func (c *change) refund(ctx context.Context, id string, failure *wire.Failure) error {
	if err := c.RefundReport(ctx, id); err != nil {
		return err
	}
	return c.end(ctx, id, failure)
}

// ifQueued runs apply with the report's row locked, unless it has started or ended.
func (s *Service) ifQueued(ctx context.Context, tenantID, id string, apply func(context.Context, *change) error) error {
	err := s.withTenant(ctx, tenantID, func(ctx context.Context, c *change) error {
		if _, err := c.LockQueued(ctx, id); err != nil {
			return err
		}
		return apply(ctx, c)
	})
	if controldb.IsNoRows(err) || errors.Is(err, tenants.ErrNoTenant) {
		return nil
	}
	return err
}

// Watch signals when the report may have ended, until stop is called. A watcher must also poll.
func (s *Service) Watch(id string) (changed <-chan struct{}, stop func()) { return s.queue.Watch(id) }
