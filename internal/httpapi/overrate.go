package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
)

// overRate is a refusal for reports_per_minute, which nothing but time can lift.
type overRate struct {
	refusal reports.Refusal
	limits  []ratelimit.Limit
	at      time.Time
	plan    string
}

func (a *API) rememberOverRate(c *call, err error, limits []ratelimit.Limit) {
	if refusal, ok := errors.AsType[*reports.Refusal](err); ok && refusal.Rate.PerMinute > 0 {
		a.overRate.Set(c.reportLine(), &overRate{*refusal, limits, time.Now(), c.Plan.Name})
	}
}

// refuseOverRate repeats that refusal without the database. A repeat, a dry run or a reuse might pass, so they go on.
func (a *API) refuseOverRate(c *call) error {
	if c.r.Method != http.MethodPost || c.r.URL.Path != reportsPath || c.r.URL.RawQuery != "" || c.r.Header["Idempotency-Key"] != nil {
		return nil
	}
	known, ok := a.overRate.GetIfPresent(c.reportLine())
	if !ok {
		return nil
	}
	since, refusal := time.Since(known.at), known.refusal
	if refusal.RetryAfter -= since; refusal.RetryAfter <= 0 || known.plan != c.Plan.Name {
		a.overRate.Invalidate(c.reportLine())
		return nil
	}
	if c.mayAskForReuse() {
		return nil
	}
	limits := slices.Clone(known.limits)
	for i := range limits {
		limits[i].Reset = max(0, limits[i].Reset-since)
	}
	c.advertise(limits)
	return &refusal
}

func (c *call) reportLine() line { return line{tenantID: c.TenantID, userID: c.UserID} }

// mayAskForReuse reads a small body, as net/http would have to anyway, and leaves it to be read again.
func (c *call) mayAskForReuse() bool {
	if c.r.Header["Expect"] != nil { // reading would invite the body
		return false
	}
	if c.r.ContentLength < 0 || c.r.ContentLength > largeBodyBytes {
		return true
	}
	body := make([]byte, c.r.ContentLength)
	c.expectBodyWithin(unreadBodyGrace)
	n, err := io.ReadFull(c.r.Body, body)
	if c.r.Body = io.NopCloser(bytes.NewReader(body[:n])); err == nil {
		c.bodyRead = true
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Time{})
	}
	return err == nil && bytes.Contains(body, []byte("reuse_within"))
}
