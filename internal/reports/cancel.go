package reports

import (
	"context"

	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/wire"
)

// Cancel frees the report's slot at once, and its worker stops when it hears. A finished report is unchanged.
func (s *Service) Cancel(ctx context.Context, tenantID, id string) (*Report, error) {
	if !possibleID.MatchString(id) {
		return nil, ErrNotFound
	}
	var row sqlgen.Report
	err := s.withTenant(ctx, tenantID, func(ctx context.Context, c *change) (err error) {
		if err := c.stop(ctx, id, nil); err != nil {
			return err
		}
		row, err = c.GetReport(ctx, tenantID, id)
		return err
	})
	if err != nil {
		return nil, orNotFound(err)
	}
	return present(row)
}

// Delete cancels the report and forgets it. It gives the key of its file, if it had one, which
// is now garbage and which the caller may remove sooner than a sweeper would.
func (s *Service) Delete(ctx context.Context, tenantID, id string) (objectKey string, err error) {
	if !possibleID.MatchString(id) {
		return "", ErrNotFound
	}
	err = s.withTenant(ctx, tenantID, func(ctx context.Context, c *change) error {
		if err := c.stop(ctx, id, nil); err != nil {
			return err
		}
		row, err := c.DeleteReport(ctx, tenantID, id)
		if row.Status == wire.StatusSucceeded {
			objectKey = *row.ObjectKey
		}
		return err
	})
	return objectKey, orNotFound(err)
}
