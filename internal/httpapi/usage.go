package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/wire"
)

type usageOutput struct{ Body wire.Usage }

func (a *API) routeUsage(api huma.API) {
	route(a, api, huma.Operation{
		OperationID: "get-usage", Summary: "Get each quota: its limit, what is used, and when it resets", Method: http.MethodGet, Path: "/api/usage",
	}, func(ctx context.Context, c *call, _ *struct{}) (*usageOutput, error) {
		usage, err := a.Reports.Usage(ctx, c.TenantID)
		return &usageOutput{usage}, err
	})
}
