package reports

import (
	"context"
	"fmt"
	"time"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

// A file's size is charged once for all the links issued in this long.
const downloadChargeLasts = time.Hour

// usage is how much of its plan a tenant has used, by the database's clock.
type usage struct {
	sqlgen.ReadUsageRow
	plan tenants.Plan
}

func (s *Service) readUsage(ctx context.Context, q *sqlgen.Queries, tenantID string) (usage, error) {
	row, err := q.ReadUsage(ctx, tenantID)
	if controldb.IsNoRows(err) {
		err = tenants.ErrNoTenant
	}
	return usage{row, s.plans.Named(row.Plan)}, err
}

func (u usage) midnight() time.Time { return u.Now.UTC().Truncate(day).Add(day) }

// Usage gives each of the tenant's quotas.
func (s *Service) Usage(ctx context.Context, tenantID string) (wire.Usage, error) {
	u, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) (usage, error) { return s.readUsage(ctx, q, tenantID) })
	daily := func(unit string, limit, used float64) wire.Quota {
		return wire.Quota{Unit: unit, Limit: limit, Used: used, ResetsAt: new(u.midnight())}
	}
	return wire.Usage{
		Plan:                u.Plan,
		Concurrency:         u.plan.Concurrency,
		ReportsPerDay:       daily("reports", float64(u.plan.ReportsPerDay), float64(u.Reports)),
		BytesPerDay:         daily("bytes", float64(u.plan.BytesPerDay), float64(u.Bytes)),
		ComputePerDay:       daily("seconds", u.plan.ComputePerDay.Seconds(), u.Compute.Seconds()),
		DownloadBytesPerDay: daily("bytes", float64(u.plan.DownloadBytesPerDay), float64(u.DownloadBytes)),
		StoredBytes:         wire.Quota{Unit: "bytes", Limit: float64(u.plan.StoredBytes), Used: float64(u.StoredBytes)},
	}, err
}

const storedBytes = "stored_bytes"

// exhausted names the quotas that forbid starting a report. What a report will cost is not known
// before it runs, so those already running can carry a tenant past them.
func (u usage) exhausted() (names []string) {
	if u.Bytes >= u.plan.BytesPerDay {
		names = append(names, "bytes_per_day")
	}
	if u.Compute >= u.plan.ComputePerDay {
		names = append(names, "compute_per_day")
	}
	if u.StoredBytes >= u.plan.StoredBytes {
		names = append(names, storedBytes)
	}
	return names
}

func exhaustedMessage(quota string) string {
	if quota == storedBytes {
		return "The plan's stored_bytes are used up. Delete a report, or wait for one to expire."
	}
	return fmt.Sprintf("The plan's %s is used up. It starts again at midnight UTC.", quota)
}

// quotaRefusals has one for each exhausted quota.
func (c *change) quotaRefusals(ctx context.Context, u usage) (refusals []*Refusal, err error) {
	for _, quota := range u.exhausted() {
		relief := u.midnight()
		if quota == storedBytes {
			if relief, err = c.FindStorageRelief(ctx, c.tenant.ID, u.StoredBytes-u.plan.StoredBytes+1); err != nil {
				return nil, err
			}
			relief = relief.Add(time.Second) // for a sweeper to come by
		}
		refusals = append(refusals, &Refusal{Code: wire.CodeQuotaExceeded, Message: exhaustedMessage(quota), RetryAfter: relief.Sub(u.Now)})
	}
	return refusals, nil
}

// ChargeLink pays for a link to a succeeded report. If the quota does not allow one, it gives the time when it will.
func (s *Service) ChargeLink(ctx context.Context, tenantID string, report *Report) (availableAt time.Time, err error) {
	isPaid := func(chargedAt *time.Time, now time.Time) bool {
		return chargedAt != nil && now.Sub(*chargedAt) < downloadChargeLasts
	}
	if isPaid(report.downloadChargedAt, time.Now()) {
		return time.Time{}, nil
	}
	err = s.withTenant(ctx, tenantID, func(ctx context.Context, c *change) error {
		row, err := c.GetReport(ctx, tenantID, report.ID, "")
		if err != nil {
			return err
		}
		switch u, err := s.readUsage(ctx, c.Queries, tenantID); {
		case err != nil || isPaid(row.DownloadChargedAt, u.Now):
			return err
		// The day's first file always passes, or one larger than the quota never would.
		case u.DownloadBytes > 0 && u.DownloadBytes+row.ByteCount > u.plan.DownloadBytesPerDay:
			availableAt = u.midnight()
			return nil
		default:
			return c.ChargeDownload(ctx, report.ID)
		}
	})
	return availableAt, orNotFound(err)
}

// ChangePlan moves a tenant to another plan, and gives it any slots that it gains.
func (s *Service) ChangePlan(ctx context.Context, tenantID, plan string) error {
	return s.withTenant(ctx, tenantID, func(ctx context.Context, c *change) error {
		c.plan = s.plans.Named(plan)
		_, err := c.SetPlan(ctx, tenantID, plan)
		return err
	})
}
