package reports

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

const (
	day                 = 24 * time.Hour
	idempotencyLifetime = day
	// queueFullWait is a guess: nobody knows when the tenant's next report will start.
	queueFullWait = 10 * time.Second
)

// ErrIdempotencyMismatch is a key that was used for another request.
var ErrIdempotencyMismatch = errors.New("the idempotency key belongs to another request")

// Refusal is a limit that stands in a caller's way.
type Refusal struct {
	Code       wire.Code
	Message    string
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Message }

// Submission is a valid request from a known caller.
type Submission struct {
	Caller   tenants.Caller
	Spec     *spec.Spec
	Filename string
	// IdempotencyKey may be empty.
	IdempotencyKey string
}

// Admit records a report, or fails with a *Refusal and records nothing. Once it has returned a
// report, that report will reach a final state. It gives the tenant's standing in either case.
func (s *Service) Admit(ctx context.Context, sub Submission) (*Report, []ratelimit.Limit, error) {
	request, err := json.Marshal(sub.Spec.Request)
	if err != nil {
		return nil, nil, err
	}
	var row sqlgen.Report
	var limits []ratelimit.Limit
	err = s.withTenant(ctx, sub.Caller.TenantID, func(ctx context.Context, c *change) error {
		standing, err := c.readStanding(ctx)
		if err != nil {
			return err
		}
		defer func() { limits = []ratelimit.Limit{standing.perMinute(), standing.perDay()} }()

		var repeated bool
		if row, repeated, err = c.findRepeat(ctx, sub.IdempotencyKey, request); repeated || err != nil {
			return err
		}
		if err := standing.charge(); err != nil {
			return err
		}
		row, err = c.insert(ctx, sub, request, standing)
		return err
	})
	if err != nil {
		return nil, limits, err
	}
	report, err := present(row)
	return report, limits, err
}

// standing is how much of its plan a tenant has used, by the database's clock.
type standing struct {
	sqlgen.ReadStandingRow
	plan   tenants.Plan
	bucket ratelimit.Bucket
}

func (c *change) readStanding(ctx context.Context) (*standing, error) {
	row, err := c.ReadStanding(ctx, c.tenant.ID)
	return &standing{row, c.plan, ratelimit.Bucket{Name: "reports", PerMinute: c.plan.ReportsPerMinute, FullAt: c.tenant.BucketFullAt}}, err
}

func (s *standing) perMinute() ratelimit.Limit { return s.bucket.At(s.Now) }

func (s *standing) perDay() ratelimit.Limit {
	return ratelimit.Limit{
		Name: "daily", Quota: s.plan.ReportsPerDay, Window: day,
		Remaining: max(0, s.plan.ReportsPerDay-int(s.ReportsToday)), Reset: s.Now.Truncate(day).Add(day).Sub(s.Now),
	}
}

// charge counts one more report, unless a limit forbids it.
func (s *standing) charge() error {
	minute, daily := s.perMinute(), s.perDay()
	var tokenWait time.Duration
	if minute.Remaining == 0 {
		tokenWait = minute.Reset
	}
	switch {
	case daily.Remaining == 0:
		return &Refusal{wire.CodeQuotaExceeded, fmt.Sprintf(
			"The plan allows %d reports a day (reports_per_day). The count starts again at midnight UTC.", daily.Quota), max(daily.Reset, tokenWait)}
	case minute.Remaining == 0:
		return &Refusal{wire.CodeRateLimited, fmt.Sprintf("The plan allows %d reports a minute (reports_per_minute).", minute.Quota), tokenWait}
	case s.Queued >= int64(s.plan.MaxQueued):
		return &Refusal{wire.CodeQueueFull, fmt.Sprintf(
			"The plan allows %d queued reports (max_queued). Wait for one to start, or cancel one.", s.plan.MaxQueued), queueFullWait}
	}
	s.bucket = s.bucket.Take(s.Now)
	s.ReportsToday++
	return nil
}

func (c *change) findRepeat(ctx context.Context, key string, request []byte) (row sqlgen.Report, found bool, err error) {
	if key == "" {
		return row, false, nil
	}
	earlier, err := c.FindIdempotent(ctx, c.tenant.ID, key, idempotencyLifetime)
	switch {
	case controldb.IsNoRows(err):
		return row, false, nil
	case err == nil && !bytes.Equal(earlier.RequestSha256, fingerprint(request)):
		return row, false, ErrIdempotencyMismatch
	default:
		return earlier.Report, err == nil, err
	}
}

func (c *change) insert(ctx context.Context, sub Submission, request []byte, standing *standing) (sqlgen.Report, error) {
	params := sqlgen.InsertReportParams{
		ID: idPrefix + strings.ToLower(rand.Text()), TenantID: c.tenant.ID, CreatedBy: sub.Caller.KeyID,
		Dataset: sub.Spec.Dataset.Name, Request: request, Filename: sub.Filename,
		Now: standing.Now, BucketFullAt: standing.bucket.FullAt,
	}
	if covered := sub.Spec.WireRange(); covered != nil {
		params.RangeStart, params.RangeEnd = &covered.Start, &covered.End
	}
	row, err := c.InsertReport(ctx, params)
	if err != nil || sub.IdempotencyKey == "" {
		return row, err
	}
	return row, c.RememberIdempotent(ctx, sqlgen.RememberIdempotentParams{
		TenantID: c.tenant.ID, Key: sub.IdempotencyKey, RequestSha256: fingerprint(request), ReportID: row.ID,
	})
}

func fingerprint(request []byte) []byte {
	sum := sha256.Sum256(request)
	return sum[:]
}
