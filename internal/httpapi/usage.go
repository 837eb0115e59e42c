package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/wire"
)

func (a *API) routeUsage(api huma.API) {
	route(a, api, huma.Operation{
		OperationID: "get-usage", Summary: "Get each quota: its limit, what is used, and when it resets", Method: http.MethodGet, Path: "/api/usage",
	}, func(ctx context.Context, c *call, _ *struct{}) (*answer[wire.Usage], error) {
		return answerWith(a.Reports.Usage(ctx, c.TenantID))
	})
}
