// Package reports is the life of a report: admit, dispatch, claim, finish, cancel, expire.
// Every change of state is a transaction in the control database.
package reports

import (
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

// ErrNotFound is a report that does not exist, or is another tenant's.
var ErrNotFound = errors.New("no such report")

var finished = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "spillway_reports_finished_total", Help: "Reports that this process brought to an end.",
}, []string{"status", "code"})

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
	ended  []ending
	// due is the reports whose tasks are sent after the commit.
	due []sqlgen.GiveSlotsRow
}

type ending struct {
	reportID string
	status   wire.Status
	code     wire.Code
}

// withTenant locks the tenant, so that its counts cannot be overshot, and runs apply. It then gives
// the tenant's free slots to its oldest waiting reports. That is all there is to fairness: the
// shared queue never holds more of a tenant's reports than the tenant may run at once.
func (s *Service) withTenant(ctx context.Context, tenantID string, apply func(context.Context, *change) error) error {
	var c change
	err := s.db.Tx(ctx, func(ctx context.Context, q *sqlgen.Queries) error {
		tenant, err := q.LockTenant(ctx, tenantID)
		if controldb.IsNoRows(err) {
			return tenants.ErrNoTenant
		} else if err != nil {
			return err
		}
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
		s.queue.Announce(end.reportID)
		finished.WithLabelValues(string(end.status), string(end.code)).Inc()
	}
	for _, report := range c.due {
		s.queue.Send(queue.Task{ReportID: report.ID, Dispatch: report.Dispatch, Priority: c.plan.Priority, Long: report.IsLong})
	}
	return nil
}

// end fails an unfinished report, or cancels it if failure is nil. It leaves a finished one alone.
func (c *change) end(ctx context.Context, id string, failure *wire.Failure) error {
	end := ending{reportID: id, status: wire.StatusCanceled}
	params := sqlgen.EndReportParams{TenantID: c.tenant.ID, ID: id}
	if failure != nil {
		end.status, end.code = wire.StatusFailed, failure.Code
		params.ErrorCode, params.ErrorMessage = new(string(failure.Code)), &failure.Message
	}
	params.Status = end.status
	changed, err := c.EndReport(ctx, params)
	if changed > 0 {
		c.ended = append(c.ended, end)
	}
	return err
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
