package app

import (
	"context"

	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/httpapi"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/tenants"
)

// RunAPI serves tenants until ctx ends, and then drains.
func RunAPI(ctx context.Context, settings config.API) error {
	c, err := openCore(settings.Server)
	if err != nil {
		return err
	}
	defer c.close()
	defer c.keepUp()()

	api := &httpapi.API{
		Catalog: c.Catalog, Reports: c.reports, Store: c.store, Serving: ctx,
		Keys: tenants.NewAuthenticator(c.db, c.Plans), Limiter: ratelimit.New(c.redis, c.redisBreaker),
	}
	drain, err := serve("SPILLWAY_LISTEN", settings.Listen, api.Handler())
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
