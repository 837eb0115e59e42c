package app

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/console"
	"github.com/spillway-reports/spillway/internal/httpapi"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/sweeper"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/internal/webhooks"
)

// RunAPI serves tenants until ctx ends, and then drains.
func RunAPI(ctx context.Context, settings config.API) error {
	proxies, err := config.ParseNetworks(settings.TrustedProxies)
	if err != nil {
		return blame("SPILLWAY_TRUSTED_PROXIES", err)
	}
	origins, err := httpapi.ParseOrigins(settings.CORSOrigins)
	if err != nil {
		return blame("SPILLWAY_CORS_ORIGINS", err)
	}
	if settings.UnauthenticatedPerMinute < 1 || settings.MaxConnections < 1 {
		return errors.New("SPILLWAY_UNAUTHENTICATED_PER_MINUTE and SPILLWAY_MAX_CONNECTIONS must be at least 1")
	}
	pages, err := console.Load(bool(settings.Console))
	if err != nil {
		return err
	}
	c, err := openCore(settings.Server)
	if err != nil {
		return err
	}
	defer c.close()
	tokens, err := tenants.NewTokens(tenants.TokenSettings{
		Secret: settings.JWTSecret, JWKSURL: settings.JWKSURL, Audience: settings.JWTAudience, IsZone: validate.IsZone,
	}, c.db, c.Plans)
	if err != nil {
		return blame("SPILLWAY_JWT_SECRET or SPILLWAY_JWT_JWKS_URL", err)
	}
	refused := &tenants.Tally{DB: c.db}
	defer c.keepUp(sweeper.Tallying(refused))()
	_ = prometheus.Register(reports.BacklogMetrics{Service: c.reports}) // it fails only for a second API in one process

	api := &httpapi.API{
		Catalog: c.Catalog, Reports: c.reports, Store: c.store, Serving: ctx,
		Keys: tenants.NewDirectory(c.db, c.Plans), Limiter: ratelimit.New(c.redis, c.redisBreaker),
		Refused: refused, Tokens: tokens, Schedules: c.schedules, Webhooks: &webhooks.Endpoints{DB: c.db, Rule: c.webhookRule},
		Pages: pages, Proxies: proxies, Origins: origins, UnauthenticatedPerMinute: settings.UnauthenticatedPerMinute,
	}
	defer inBackground(api.Keys.Run)()
	drain, err := serve("SPILLWAY_LISTEN", settings.Listen, settings.MaxConnections, api.Handler())
	if err != nil {
		return err
	}
	stopOps, err := serveOps(ctx, settings.OpsListen, c.db.Ready)
	if err == nil {
		defer stopOps()
		<-ctx.Done()
	}
	drain()
	return err
}
