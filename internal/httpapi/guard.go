package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

var answers = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "spillway_http_requests_total", Help: "Calls to the API, by status code.",
}, []string{"code"})

func measure(next http.Handler) http.Handler { return promhttp.InstrumentHandlerCounter(answers, next) }

// call is a request that has passed the guard.
type call struct {
	tenants.Caller
	// header is the response's.
	header http.Header
}

type callKey struct{}

// guard authenticates and counts each call to /api/, before its body is read.
func (a *API) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if !strings.HasPrefix(r.URL.Path, "/api/") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		caller, err := a.Keys.Authenticate(r.Context(), bearer(r))
		c := &call{caller, w.Header()}
		if err == nil {
			err = a.count(r, c)
		}
		if err != nil {
			refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
	}
}

func bearer(r *http.Request) string {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	return ""
}

func (a *API) count(r *http.Request, c *call) error {
	bucket, setting, perMinute := "submissions", "submissions_per_minute", c.Plan.SubmissionsPerMinute
	switch {
	case r.Method == http.MethodDelete, r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/cancel"):
		// A bucket of their own, so that a tenant can always stop its work.
		bucket, setting, perMinute = "cancels", "reads_per_minute", c.Plan.ReadsPerMinute
	case r.Method == http.MethodGet, r.Method == http.MethodHead:
		bucket, setting, perMinute = "reads", "reads_per_minute", c.Plan.ReadsPerMinute
	}
	limit, allowed := a.Limiter.Allow(r.Context(), c.TenantID, bucket, perMinute)
	if c.advertise(limit); allowed {
		return nil
	}
	return &reports.Refusal{
		Code: wire.CodeRateLimited, RetryAfter: limit.Reset, Message: fmt.Sprintf("The plan allows %d %s a minute (%s).", perMinute, bucket, setting),
	}
}

// advertise lists the limits as policies, and gives the standing against the one nearest to running out.
func (c *call) advertise(limits ...ratelimit.Limit) {
	if len(limits) == 0 {
		return
	}
	policies := make([]string, len(limits))
	for i, limit := range limits {
		policies[i] = fmt.Sprintf("%q;q=%d;w=%d", limit.Name, limit.Quota, seconds(limit.Window))
	}
	nearest := slices.MinFunc(limits, func(a, b ratelimit.Limit) int {
		return cmp.Or(cmp.Compare(a.Remaining, b.Remaining), cmp.Compare(b.Reset, a.Reset))
	})
	c.header.Set("RateLimit-Policy", strings.Join(policies, ", "))
	c.header.Set("RateLimit", fmt.Sprintf("%q;r=%d;t=%d", nearest.Name, nearest.Remaining, seconds(nearest.Reset)))
}

// seconds rounds up, so that a client that waits that long has waited long enough.
func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
