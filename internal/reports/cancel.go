package reports

import (
	"context"

	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

// Cancel frees the report's slot at once, and its worker stops when it hears. A finished report is unchanged.
func (s *Service) Cancel(ctx context.Context, owner tenants.Owner, id string) (*Report, error) {
	var row sqlgen.Report
	if err := s.afterStopping(ctx, owner, id, func(ctx context.Context, c *change) (err error) {
		row, err = c.GetReport(ctx, owner.TenantID, id, owner.Scope)
		return err
	}); err != nil {
		return nil, err
	}
	return present(row)
}

// Delete cancels the report and forgets it. It gives the key of its file, if it had one, which
// is now garbage and which the caller may remove sooner than a sweeper would.
func (s *Service) Delete(ctx context.Context, owner tenants.Owner, id string) (objectKey string, err error) {
	err = s.afterStopping(ctx, owner, id, func(ctx context.Context, c *change) error {
		row, err := c.DeleteReport(ctx, owner.TenantID, id)
		if row.Status == wire.StatusSucceeded {
			objectKey = *row.ObjectKey
		}
		return err
	})
	return objectKey, err
}

func (s *Service) afterStopping(ctx context.Context, owner tenants.Owner, id string, then func(context.Context, *change) error) error {
	if !possibleID.MatchString(id) {
		return ErrNotFound
	}
	return orNotFound(s.withTenant(ctx, owner.TenantID, func(ctx context.Context, c *change) error {
		if _, err := c.GetReport(ctx, owner.TenantID, id, owner.Scope); err != nil {
			return err
		}
		if err := c.stop(ctx, id, nil); err != nil {
			return err
		}
		return then(ctx, c)
	}))
}
