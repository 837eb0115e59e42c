// Package httpapi serves the tenants' API. It cannot reach the source database.
package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/storage"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

// API is what the routes need.
type API struct {
	Catalog *catalog.Catalog
	Keys    *tenants.Authenticator
	Limiter *ratelimit.Limiter
	Reports *reports.Service
	Store   *storage.Store
	// Serving ends when the server starts to drain, which answers the long polls.
	Serving context.Context
}

// Handler serves /api/ and /openapi.json.
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	described := humago.New(mux, description())
	a.routeSubmit(described)
	a.routeReports(described)
	a.routeReportTypes(described)
	mux.Handle("/", unrouted(mux))
	return measure(a.guard(mux))
}

func description() huma.Config {
	config := huma.DefaultConfig("Spillway", "1")
	config.Info.Description = "Request a report, poll it, and download it. Each answer from /api/ has RateLimit " +
		"and RateLimit-Policy headers, and each 429 and 503 has Retry-After."
	// The first would add $schema to every body, and the others serve pages that load from a CDN.
	config.CreateHooks, config.DocsPath, config.SchemasPath = nil, "", ""
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"key": {}}}
	return config
}

// route registers a handler that knows its caller, and whose errors become problem documents.
func route[In, Out any](api huma.API, op huma.Operation, handle func(context.Context, *call, *In) (*Out, error)) {
	op.Errors = append(op.Errors, http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusServiceUnavailable)
	huma.Register(api, op, func(ctx context.Context, in *In) (*Out, error) {
		c, _ := ctx.Value(callKey{}).(*call)
		out, err := handle(ctx, c, in)
		if err != nil {
			return nil, explain(ctx, c.header, err)
		}
		return out, nil
	})
}

// unrouted answers what no route takes. With a catch-all, the mux no longer tells 405 from 404.
func unrouted(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			refuse(w, r, newProblem(http.StatusNotFound, wire.CodeNotFound, "There is nothing at this path. /openapi.json describes the API."))
			return
		}
		methods := strings.Join(allowed, ", ")
		w.Header().Set("Allow", methods)
		refuse(w, r, newProblem(http.StatusMethodNotAllowed, wire.CodeMethodNotAllowed, "This path takes "+methods+"."))
	}
}
