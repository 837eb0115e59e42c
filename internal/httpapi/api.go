// Package httpapi serves the tenants' API. It cannot reach the source database.
package httpapi

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/console"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/schedules"
	"github.com/spillway-reports/spillway/internal/storage"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/internal/webhooks"
	"github.com/spillway-reports/spillway/wire"
)

// API is what the routes need.
type API struct {
	Catalog *catalog.Catalog
	Keys    *tenants.Directory
	// Tokens is nil unless the operator signs any.
	Tokens    *tenants.Tokens
	Refused   *tenants.Tally
	Limiter   *ratelimit.Limiter
	Schedules *schedules.Service
	Webhooks  *webhooks.Endpoints
	Reports   *reports.Service
	Store     *storage.Store
	// Serving ends when the server starts to drain, which answers the long polls.
	Serving context.Context

	// Pages need no key.
	Pages                    console.Pages
	Proxies                  Proxies
	Origins                  Origins
	UnauthenticatedPerMinute int

	// requests is the calls being worked on. Those that only wait are in holds or polls.
	requests, holds, polls *bulkhead.Pool
	// parsers is for large bodies, whose parsing takes some fifty times their size in memory.
	parsers               *bulkhead.Pool
	previews              *bulkhead.Pool
	overRate              *otter.Cache[line, *overRate]
	lastTurns             *otter.Cache[line, time.Time]
	lastLogged            *otter.Cache[logged, time.Time]
	lastEncoded           atomic.Pointer[encoded]
	logRate, faultLogRate *rate.Limiter
}

const maxRemembered = 100_000

var answers = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "spillway_http_requests_total", Help: "Calls that got past authentication, rate limits and shedding, by status code.",
}, []string{"code"})

// Handler serves /api/, /openapi.json and the Pages. It must be called only once.
func (a *API) Handler() http.Handler {
	a.requests = &bulkhead.Pool{Size: 256, SizePerClient: 32, Line: 768, LinePerClient: 256, LongestWait: time.Second}
	a.holds, a.polls = &bulkhead.Pool{Size: 1024, SizePerClient: 32}, &bulkhead.Pool{Size: 1024, SizePerClient: 32}
	a.parsers = &bulkhead.Pool{Size: 2, SizePerClient: 1, Line: 256, LinePerClient: 32, LongestWait: 2 * time.Second}
	a.previews = &bulkhead.Pool{Size: 8, SizePerClient: 1, Line: 64, LinePerClient: 4, LongestWait: 2 * time.Second}
	a.overRate = otter.Must(&otter.Options[line, *overRate]{MaximumSize: maxRemembered})
	a.lastTurns = otter.Must(&otter.Options[line, time.Time]{MaximumSize: maxRemembered})
	a.lastLogged = otter.Must(&otter.Options[logged, time.Time]{MaximumSize: maxRemembered})
	a.logRate, a.faultLogRate = rate.NewLimiter(refusalLogRate, refusalLogBurst), rate.NewLimiter(refusalLogRate, refusalLogBurst)

	mux := http.NewServeMux()
	described := humago.New(mux, description())
	a.routeSubmit(described)
	a.routeReports(described)
	a.routePreview(described)
	a.routeReportTypes(described)
	a.routeUsage(described)
	a.routeSchedules(described)
	a.routeWebhooks(described)
	for path, page := range a.Pages {
		if path == "/" {
			path = "/{$}"
		}
		mux.Handle("GET "+path, page)
	}
	mux.Handle("/", a.unrouted(mux))
	return a.Origins.allow(a.guard(promhttp.InstrumentHandlerCounter(answers, mux)))
}

func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	return c
}

func description() huma.Config {
	config := huma.DefaultConfig("Spillway", "1")
	config.Info.Description = "Request a report, poll it, and download it. Each answer from /api/ has RateLimit " +
		"and RateLimit-Policy headers, and each 429 and 503 has Retry-After."
	// The first would add $schema to every body, and the others serve pages that load from a CDN.
	config.CreateHooks, config.DocsPath, config.SchemasPath = nil, "", ""
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer", Description: "An API key, or a JWT."}}
	config.Security = []map[string][]string{{"key": {}}}
	return config
}

var (
	notFound   = []int{http.StatusNotFound}
	bodyErrors = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity}
)

// IDPath is the id in a path. huma sees an embedded input only if its type is exported.
type IDPath struct {
	ID string `path:"id"`
}

type answer[Body any] struct{ Body Body }

func answerWith[Body any](body Body, err error) (*answer[Body], error) {
	return &answer[Body]{body}, err
}

type created[Body any] struct {
	Location string `header:"Location"`
	Body     Body
}

func (a *API) view(c *call) validate.View {
	return validate.View{Catalog: a.Catalog, Offered: c.Plan.Datasets, Restrictions: c.Restrictions, Timezone: c.Timezone}
}

// route registers a handler that knows its caller, and whose errors become problem documents.
func route[In, Out any](a *API, api huma.API, op huma.Operation, handle func(context.Context, *call, *In) (*Out, error)) {
	op.Errors = append(op.Errors, http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable)
	op.Errors = append(op.Errors, http.StatusTemporaryRedirect) // on a plan whose over_limit is redirect
	op.Tags = []string{strings.Split(op.Path, "/")[2]}
	huma.Register(api, op, func(ctx context.Context, in *In) (*Out, error) {
		c := callOf(ctx)
		out, err := handle(ctx, c, in)
		if err != nil {
			return nil, a.explain(c, err)
		}
		return out, nil
	})
}

// unrouted answers what no route takes. With a catch-all, the mux no longer tells 405 from 404.
func (a *API) unrouted(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			a.refuse(callOf(r.Context()), newProblem(http.StatusNotFound, wire.CodeNotFound, "There is nothing at this path. /openapi.json describes the API."))
			return
		}
		methods := strings.Join(allowed, ", ")
		w.Header().Set("Allow", methods)
		a.refuse(callOf(r.Context()), newProblem(http.StatusMethodNotAllowed, wire.CodeMethodNotAllowed, "This path takes "+methods+"."))
	}
}
