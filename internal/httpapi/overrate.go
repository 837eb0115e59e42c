package httpapi

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tenants"
)

// overRate is a refusal for reports_per_minute, which nothing but time can lift.
type overRate struct {
	refusal reports.Refusal
	limits  []ratelimit.Limit
	at      time.Time
	plan    tenants.Plan
}

func (a *API) rememberOverRate(c *call, err error, limits []ratelimit.Limit) {
	if refusal, ok := errors.AsType[*reports.Refusal](err); ok && refusal.Rate.PerMinute > 0 {
		a.overRate.Set(c.KeyID, &overRate{*refusal, limits, time.Now(), c.Plan})
	}
}

// refuseOverRate repeats that refusal without the database. A repeat or a dry run might pass, so they go on.
func (a *API) refuseOverRate(c *call) error {
	if c.r.Method != http.MethodPost || c.r.URL.Path != reportsPath || c.r.URL.RawQuery != "" || c.r.Header["Idempotency-Key"] != nil {
		return nil
	}
	known, ok := a.overRate.GetIfPresent(c.KeyID)
	if !ok {
		return nil
	}
	since, refusal := time.Since(known.at), known.refusal
	if refusal.RetryAfter -= since; refusal.RetryAfter <= 0 || known.plan != c.Plan {
		a.overRate.Invalidate(c.KeyID)
		return nil
	}
	limits := slices.Clone(known.limits)
	for i := range limits {
		limits[i].Reset = max(0, limits[i].Reset-since)
	}
	c.advertise(limits)
	return &refusal
}
