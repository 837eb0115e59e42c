package app

import (
	"context"
	"errors"

	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/httpapi"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/tenants"
)

// RunAPI serves tenants until ctx ends, and then drains.
func RunAPI(ctx context.Context, settings config.API) error {
	proxies, err := httpapi.ParseProxies(settings.TrustedProxies)
	if err != nil {
		return blame("SPILLWAY_TRUSTED_PROXIES", err)
	}
	if settings.UnauthenticatedPerMinute < 1 || settings.MaxConnections < 1 {
		return errors.New("SPILLWAY_UNAUTHENTICATED_PER_MINUTE and SPILLWAY_MAX_CONNECTIONS must be at least 1")
	}
	defer apiCollector.apply()()
	c, err := openCore(settings.Server)
	if err != nil {
		return err
	}
	defer c.close()
	defer c.keepUp()()

	api := &httpapi.API{
		Catalog: c.Catalog, Reports: c.reports, Store: c.store, Serving: ctx,
		Keys: tenants.NewDirectory(c.db, c.Plans), Limiter: ratelimit.New(c.redis, c.redisBreaker),
		Proxies: proxies, UnauthenticatedPerMinute: settings.UnauthenticatedPerMinute,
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
