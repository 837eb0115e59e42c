package tenants

import (
	"cmp"
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

// termsCache holds the rows of tenants that come with tokens, nil for one that was deleted.
// So a flood costs the database one call in each refreshEvery.
type termsCache struct {
	db      *controldb.DB
	tenants *otter.Cache[claimedPlan, *sqlgen.Tenant]
}

type claimedPlan struct{ tenantID, plan string }

func newTermsCache(db *controldb.DB) *termsCache {
	return &termsCache{db, otter.Must(&otter.Options[claimedPlan, *sqlgen.Tenant]{
		MaximumSize: maxRemembered, ExpiryCalculator: otter.ExpiryWriting[claimedPlan, *sqlgen.Tenant](refreshEvery),
	})}
}

func (c *termsCache) of(ctx context.Context, g *grant) (*sqlgen.Tenant, error) {
	load := otter.LoaderFunc[claimedPlan, *sqlgen.Tenant](func(ctx context.Context, _ claimedPlan) (*sqlgen.Tenant, error) {
		ctx = bulkhead.WithClient(context.WithoutCancel(ctx), bulkhead.Client{ID: g.TenantID + "\t", Rank: bulkhead.High})
		return controldb.Get(ctx, c.db, g.enrol)
	})
	tenant, err := c.tenants.Get(ctx, claimedPlan{g.TenantID, g.plan}, load)
	if err == nil && tenant == nil {
		return nil, TokenError("The token's tenant has been deleted.")
	}
	return tenant, err
}

// enrol creates the tenant on first sight, and moves it to the token's plan unless a later word has.
func (g *grant) enrol(ctx context.Context, q *sqlgen.Queries) (*sqlgen.Tenant, error) {
	tenant, err := q.GetTenant(ctx, g.TenantID)
	if controldb.IsNoRows(err) {
		if err = q.EnrolTenant(ctx, g.TenantID, cmp.Or(g.plan, DefaultPlanName)); err == nil {
			tenant, err = q.GetTenant(ctx, g.TenantID)
		}
	}
	if controldb.IsNoRows(err) {
		return nil, nil
	}
	issuedAt := cmp.Or(g.issuedAt, time.Now().Truncate(time.Second))
	if err != nil || g.plan == "" || issuedAt.Before(tenant.PlanSetAt) || g.plan == tenant.Plan && !g.issuedAt.After(tenant.PlanSetAt) {
		return &tenant, err
	}
	tenant.Plan = g.plan
	return &tenant, q.ClaimPlan(ctx, g.plan, issuedAt, g.TenantID)
}
