package httpapi

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

const (
	slowedHeader = "Spillway-Slowed"
	// waitParameter needs no signature: all it can do is make its sender wait.
	waitParameter = "spillway_wait_ms"
)

// redirection sends a caller to a URL that waits and then serves it.
type redirection struct{ location string }

func (redirection) Error() string { return "redirected" }

// line is one caller's calls that wait for one rate.
type line struct{ tenantID, userID, rate string }

// patiently runs try. If a rate refuses it and the plan says so, it has the call wait its turn and tries again.
func (a *API) patiently(c *call, try func() error) error {
	for {
		err := try()
		refusal, ok := errors.AsType[*reports.Refusal](err)
		if !ok || refusal.Rate.PerMinute == 0 || c.Plan.OverLimit == tenants.Reject {
			return err
		}
		wait, ok := a.takeTurn(c, refusal)
		switch {
		case !ok:
			return err
		case c.Plan.OverLimit == tenants.Redirect && !c.redirected:
			return c.redirect(wait)
		case !a.hold(c, wait, "over_limit"):
			return err
		}
	}
}

// takeTurn gives a wait that grows by one token's time for each call ahead. It reports false if that is too long.
func (a *API) takeTurn(c *call, refusal *reports.Refusal) (wait time.Duration, ok bool) {
	a.lastTurns.Compute(line{c.TenantID, c.UserID, refusal.Rate.Name}, func(last time.Time, _ bool) (time.Time, otter.ComputeOp) {
		wait = max(refusal.RetryAfter, time.Until(last.Add(refusal.Rate.Interval())))
		if ok = c.held+wait <= tenants.LongestHold; !ok {
			return last, otter.CancelOp
		}
		return time.Now().Add(wait), otter.WriteOp
	})
	return wait, ok
}

func (c *call) redirect(wait time.Duration) error {
	query := c.r.URL.Query()
	query.Set(waitParameter, strconv.FormatInt(wait.Milliseconds()+1, 10))
	c.tellSlowed(wait, "over_limit")
	return redirection{c.r.URL.EscapedPath() + "?" + query.Encode()}
}

func (a *API) followRedirect(c *call) error {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	query := c.r.URL.Query()
	if c.redirected = query.Has(waitParameter); !c.redirected {
		return nil
	}
	milliseconds, _ := strconv.ParseUint(query.Get(waitParameter), 10, 32)
	query.Del(waitParameter)
	c.r.URL.RawQuery = query.Encode()
	if c.Plan.OverLimit != tenants.Redirect {
		return nil
	}
	return a.holdOrRefuse(c, time.Duration(milliseconds)*time.Millisecond, "over_limit")
}

func (a *API) throttle(c *call) error {
	if c.Throttle == 0 || c.counted.Class == ratelimit.Cancels {
		return nil
	}
	return a.holdOrRefuse(c, c.Throttle, "throttle")
}

func (a *API) holdOrRefuse(c *call, wait time.Duration, reason string) error {
	if wait = min(wait, tenants.LongestHold-c.held); !a.hold(c, wait, reason) {
		return &reports.Refusal{Code: wire.CodeRateLimited, RetryAfter: wait, Message: "The tenant's calls are being slowed, and no more can be kept waiting."}
	}
	return nil
}

// hold reports false if it had no room for the call, or was cut short.
func (a *API) hold(c *call, wait time.Duration, reason string) bool {
	ctx, done, ok := a.startWaiting(c, a.holds)
	if !ok {
		return false
	}
	defer done()
	c.held += wait
	c.tellSlowed(c.held, reason)
	return bulkhead.Sleep(ctx, wait)
}

// startWaiting moves a call from the request pool to one of waiting calls. The context ends if the
// caller leaves or the server drains.
func (a *API) startWaiting(c *call, room *bulkhead.Pool) (ctx context.Context, done func(), ok bool) {
	release, err := room.Acquire(c.r.Context(), c.client)
	if err != nil {
		return nil, nil, false
	}
	c.leave()
	ctx, cancel := context.WithCancel(bulkhead.WithClient(c.r.Context(), c.client))
	unhook := context.AfterFunc(a.Serving, cancel)
	return ctx, func() { unhook(); cancel(); release() }, true
}

func (c *call) tellSlowed(wait time.Duration, reason string) {
	c.w.Header().Set(slowedHeader, fmt.Sprintf("%s;seconds=%.3f", reason, wait.Seconds()))
}
