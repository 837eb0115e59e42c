package reports

import (
	"context"
	"errors"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/tenants"
)

// Pause holds a dataset's reports in the queue, or every report if dataset is empty. Those that
// are running lose their leases, and start again later at no cost.
func (s *Service) Pause(ctx context.Context, dataset string) error {
	return s.db.Do(ctx, func(ctx context.Context, q *sqlgen.Queries) error { return q.Pause(ctx, dataset) })
}

// Resume ends a dataset's pause, or every pause if dataset is empty, and gives those that still stand.
func (s *Service) Resume(ctx context.Context, dataset string) (ended int64, standing []sqlgen.Pause, err error) {
	err = s.db.Do(ctx, func(ctx context.Context, q *sqlgen.Queries) (err error) {
		if ended, err = q.Resume(ctx, dataset); err == nil {
			standing, err = q.ListPauses(ctx)
		}
		return err
	})
	return ended, standing, err
}

// releaseSlot lets the tenant's other datasets go on while this report's is paused.
func (s *Service) releaseSlot(ctx context.Context, tenantID, id string) error {
	return s.ifQueued(ctx, tenantID, id, func(ctx context.Context, c *change) error { return c.ReleaseSlot(ctx, id) })
}

// FillSlots gives out the slots that no report's end will: those free after a pause, or added to a plan.
func (s *Service) FillSlots(ctx context.Context) (more bool, err error) {
	params := sqlgen.ListTenantsOwedSlotsParams{DefaultConcurrency: int64(s.plans.Named(tenants.DefaultPlanName).Concurrency), BatchSize: batchSize}
	for name, plan := range s.plans {
		params.Plans, params.Concurrencies = append(params.Plans, name), append(params.Concurrencies, int64(plan.Concurrency))
	}
	owed, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) ([]string, error) {
		return q.ListTenantsOwedSlots(ctx, params)
	})
	for _, tenantID := range owed {
		if err := s.withTenant(ctx, tenantID, func(context.Context, *change) error { return nil }); err != nil && !errors.Is(err, tenants.ErrNoTenant) {
			return false, err
		}
	}
	return len(owed) == batchSize, err
}

// CancelAny is Cancel for the operator, who need not know whose report it is.
func (s *Service) CancelAny(ctx context.Context, id string) (*Report, error) {
	tenantID, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) (string, error) { return q.FindReportsTenant(ctx, id) })
	if err != nil {
		return nil, orNotFound(err)
	}
	return s.Cancel(ctx, tenants.Owner{TenantID: tenantID}, id)
}
