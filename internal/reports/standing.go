package reports

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/wire"
)

// queueFullWait is a guess: nobody knows when the tenant's next report will start.
const queueFullWait = 10 * time.Second

// Refusal is a limit that stands in a caller's way.
type Refusal struct {
	Code       wire.Code
	Message    string
	RetryAfter time.Duration
	// Rate is set if the limit is a rate per minute, for which it makes sense to wait in line.
	Rate ratelimit.Bucket
}

func (r *Refusal) Error() string { return r.Message }

// standing is all that decides whether a caller may have one more report.
type standing struct {
	usage
	tenant allowance
	// user is nil unless the plan gives each key or user only a share.
	user *allowance
}

// allowance is the report rates of a tenant, or of one of its keys.
type allowance struct {
	prefix, whose string
	bucket        ratelimit.Bucket
	perDay, today int
}

func (s *Service) readStanding(ctx context.Context, c *change, userID string) (*standing, error) {
	u, err := s.readUsage(ctx, c.Queries, c.tenant.ID)
	plan := u.plan
	st := &standing{usage: u, tenant: allowance{
		bucket: ratelimit.Bucket{Name: "reports", PerMinute: plan.ReportsPerMinute, FullAt: u.BucketFullAt}, perDay: plan.ReportsPerDay, today: int(u.Reports),
	}}
	if err != nil || plan.UserShare == 1 {
		return st, err
	}
	row, err := c.ReadUserUsage(ctx, u.Now, c.tenant.ID, userID)
	st.user = &allowance{
		prefix: "user-", whose: " for each key or user, by its user_share", perDay: plan.Share(plan.ReportsPerDay), today: int(row.Reports),
		bucket: ratelimit.Bucket{Name: "user-reports", PerMinute: plan.Share(plan.ReportsPerMinute), FullAt: row.BucketFullAt},
	}
	if controldb.IsNoRows(err) {
		err = nil
	}
	return st, err
}

func (s *standing) allowances() []*allowance {
	if s.user == nil {
		return []*allowance{&s.tenant}
	}
	return []*allowance{&s.tenant, s.user}
}

func (s *standing) daily(a *allowance) ratelimit.Limit {
	return ratelimit.Limit{Name: a.prefix + "daily", Quota: a.perDay, Window: day, Remaining: max(0, a.perDay-a.today), Reset: s.midnight().Sub(s.Now)}
}

func (s *standing) limits() (all []ratelimit.Limit) {
	for _, a := range s.allowances() {
		all = append(all, a.bucket.At(s.Now), s.daily(a))
	}
	return all
}

// charge counts one more report. If several limits forbid that, it gives the one that lasts longest,
// so that a caller who waits as told is admitted.
func (c *change) charge(ctx context.Context, s *standing, userID string) error {
	refusals, err := c.quotaRefusals(ctx, s.usage)
	if err != nil {
		return err
	}
	for _, a := range s.allowances() {
		if wait := s.daily(a).Wait(); wait > 0 {
			refusals = append(refusals, &Refusal{Code: wire.CodeQuotaExceeded, RetryAfter: wait, Message: fmt.Sprintf(
				"The plan allows %d reports a day (reports_per_day)%s. The count starts again at midnight UTC.", a.perDay, a.whose)})
		}
		if wait := a.bucket.At(s.Now).Wait(); wait > 0 {
			refusals = append(refusals, &Refusal{Code: wire.CodeRateLimited, RetryAfter: wait, Rate: a.bucket, Message: fmt.Sprintf(
				"The plan allows %d reports a minute (reports_per_minute)%s.", a.bucket.PerMinute, a.whose)})
		}
	}
	if len(refusals) > 0 {
		return slices.MaxFunc(refusals, func(a, b *Refusal) int { return cmp.Compare(a.RetryAfter, b.RetryAfter) })
	}
	if s.Queued >= int64(s.plan.MaxQueued) {
		return &Refusal{Code: wire.CodeQueueFull, RetryAfter: queueFullWait, Message: fmt.Sprintf(
			"The plan allows %d queued reports (max_queued). Wait for one to start, or cancel one.", s.plan.MaxQueued)}
	}

	for _, a := range s.allowances() {
		a.bucket, a.today = a.bucket.Take(s.Now), a.today+1
	}
	if s.user == nil {
		return nil
	}
	return c.WriteUserUsage(ctx, sqlgen.WriteUserUsageParams{
		TenantID: c.tenant.ID, UserID: userID, Now: s.Now, BucketFullAt: s.user.bucket.FullAt, Reports: int32(s.user.today),
	})
}
