package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/wire"
)

const webhooksPath = "/api/webhooks"

func (a *API) routeWebhooks(api huma.API) {
	const one = webhooksPath + "/{id}"
	route(a, api, huma.Operation{
		OperationID: "create-webhook", Summary: "Add an endpoint, and get its secret this once", Method: http.MethodPost, Path: webhooksPath,
		DefaultStatus: http.StatusCreated, Errors: bodyErrors,
	}, func(ctx context.Context, c *call, _ *struct{}) (*created[wire.Webhook], error) {
		if _, err := c.query(); err != nil {
			return nil, err
		}
		webhook, err := withBody(ctx, a, c, func(body []byte) (wire.Webhook, error) { return a.Webhooks.Create(ctx, c.Caller, body) })
		return &created[wire.Webhook]{webhooksPath + "/" + webhook.ID, webhook}, err
	})
	describeBody[wire.WebhookRequest](api, webhooksPath)
	route(a, api, huma.Operation{
		OperationID: "list-webhooks", Summary: "List the endpoints", Method: http.MethodGet, Path: webhooksPath,
	}, func(ctx context.Context, c *call, _ *struct{}) (*answer[wire.WebhookList], error) {
		all, err := a.Webhooks.List(ctx, c.Owner)
		return answerWith(wire.WebhookList{Webhooks: all}, err)
	})
	route(a, api, huma.Operation{
		OperationID: "get-webhook", Summary: "Get an endpoint", Method: http.MethodGet, Path: one, Errors: notFound,
	}, func(ctx context.Context, c *call, in *IDPath) (*answer[wire.Webhook], error) {
		return answerWith(a.Webhooks.Get(ctx, c.Owner, in.ID))
	})
	route(a, api, huma.Operation{
		OperationID: "list-deliveries", Summary: "List an endpoint's latest deliveries", Method: http.MethodGet, Path: one + "/deliveries", Errors: notFound,
	}, func(ctx context.Context, c *call, in *IDPath) (*answer[wire.DeliveryList], error) {
		all, err := a.Webhooks.Deliveries(ctx, c.Owner, in.ID)
		return answerWith(wire.DeliveryList{Deliveries: all}, err)
	})
	route(a, api, huma.Operation{
		OperationID: "delete-webhook", Summary: "Remove an endpoint", Method: http.MethodDelete, Path: one, Errors: notFound,
	}, func(ctx context.Context, c *call, in *IDPath) (*struct{}, error) {
		return &struct{}{}, a.Webhooks.Delete(ctx, c.Owner, in.ID)
	})
}
