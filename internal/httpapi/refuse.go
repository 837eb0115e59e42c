package httpapi

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/wire"
)

// Each reason is logged once in this long for each caller, and all of them within refusalLogRate.
const (
	refusalLogEvery = time.Minute
	refusalLogRate  = 5
	refusalLogBurst = 100
)

var refusals = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "spillway_refusals_total", Help: "Calls that were not served, by the problem's code.",
}, []string{"code"})

// A series that starts at its first event would hide that event from the alerts.
func init() {
	for _, code := range []wire.Code{wire.CodeRateLimited, wire.CodeQuotaExceeded, wire.CodeQueueFull, wire.CodeLockedOut, wire.CodeOverloaded, wire.CodeUnavailable} {
		refusals.WithLabelValues(string(code))
	}
}

// logged is a reason for refusing one caller.
type logged struct {
	code        wire.Code
	owner, user string
}

// explain gives the problem for err, sets its headers, and records the refusal.
func (a *API) explain(c *call, err error) *Problem {
	if refusal, ok := errors.AsType[*reports.Refusal](err); ok {
		var lockedOut bool
		if refusal.RetryAfter, lockedOut = a.Limiter.Refused(c.counted, refusal.RetryAfter); lockedOut {
			refusal.Code, refusal.Message = wire.CodeLockedOut, "These calls are locked out for a time, because earlier ones kept ignoring Retry-After."
		}
	}
	p, header := problemFor(err), c.w.Header()
	if p.RetryAfter > 0 {
		header["Retry-After"] = []string{strconv.Itoa(p.RetryAfter)}
	} else if p.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", "Bearer")
	} else if to, ok := errors.AsType[redirection](err); ok {
		header.Set("Location", to.location)
	}
	refusals.WithLabelValues(string(p.Code)).Inc()
	if p.Status == http.StatusTooManyRequests && c.Caller != nil {
		a.Refused.Add(c.TenantID)
	}
	a.log(c, p, err)
	return p
}

// log leaves out the text of a 4xx, which may quote a filter's value.
func (a *API) log(c *call, p *Problem, err error) {
	key, budget := logged{p.Code, c.counted.Owner, c.counted.User}, a.logRate
	if p.Status == http.StatusInternalServerError { // a flood must not hide these
		budget = a.faultLogRate
	}
	if last, ok := a.lastLogged.GetIfPresent(key); ok && time.Since(last) < refusalLogEvery || !budget.Allow() {
		return
	}
	a.lastLogged.Set(key, time.Now())
	log := slog.With("request", c.requestID(), "code", p.Code, "status", p.Status, "address", a.Proxies.client(c.r))
	if c.Caller != nil {
		log = log.With("tenant", c.TenantID, "user", c.UserID, "class", c.counted.Class)
	}
	switch p.Status {
	case http.StatusInternalServerError:
		log.Error("call failed", "error", err)
	case http.StatusServiceUnavailable:
		log.Warn("call refused", "error", err)
	default:
		log.Info("call refused")
	}
}

var problemContentType = []string{problemMediaType}

// refuse answers a request that has not reached huma, and whose body has not been read.
func (a *API) refuse(c *call, err error) {
	p := a.explain(c, err)
	c.expectBodyWithin(unreadBodyGrace)
	c.w.Header()["Content-Type"] = problemContentType
	c.w.WriteHeader(p.Status)
	_, _ = c.w.Write(a.encode(p)) // fails only if the caller has gone
}

type encoded struct {
	detail     string
	retryAfter int
	body       []byte
}

// encode remembers its last result, because a flood is one refusal over and over.
// Before a body is read, a problem has no faults to list, so its detail and its wait identify it.
func (a *API) encode(p *Problem) []byte {
	if last := a.lastEncoded.Load(); last != nil && last.detail == p.Detail && last.retryAfter == p.RetryAfter {
		return last.body
	}
	body, _ := wire.Marshal(p) // a Problem is only strings and numbers
	a.lastEncoded.Store(&encoded{p.Detail, p.RetryAfter, body})
	return body
}
