package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/wire"
)

const schedulesPath = "/api/schedules"

func (a *API) routeSchedules(api huma.API) {
	const one = schedulesPath + "/{id}"
	route(a, api, huma.Operation{
		OperationID: "create-schedule", Summary: "Ask for a report again and again", Method: http.MethodPost, Path: schedulesPath,
		DefaultStatus: http.StatusCreated, Errors: bodyErrors,
	}, a.createSchedule)
	describeBody[wire.ScheduleRequest](api, schedulesPath)
	route(a, api, huma.Operation{
		OperationID: "list-schedules", Summary: "List the schedules", Method: http.MethodGet, Path: schedulesPath,
	}, func(ctx context.Context, c *call, _ *struct{}) (*answer[wire.ScheduleList], error) {
		all, err := a.Schedules.List(ctx, c.Owner)
		return answerWith(wire.ScheduleList{Schedules: all}, err)
	})
	route(a, api, huma.Operation{
		OperationID: "get-schedule", Summary: "Get a schedule", Method: http.MethodGet, Path: one, Errors: notFound,
	}, func(ctx context.Context, c *call, in *IDPath) (*answer[wire.Schedule], error) {
		return answerWith(a.Schedules.Get(ctx, c.Owner, in.ID))
	})
	route(a, api, huma.Operation{
		OperationID: "delete-schedule", Summary: "End a schedule, and keep its reports", Method: http.MethodDelete, Path: one, Errors: notFound,
	}, func(ctx context.Context, c *call, in *IDPath) (*struct{}, error) {
		return &struct{}{}, a.Schedules.Delete(ctx, c.Owner, in.ID)
	})
}

func (a *API) createSchedule(ctx context.Context, c *call, _ *struct{}) (*created[wire.Schedule], error) {
	if _, err := c.query(); err != nil {
		return nil, err
	}
	request, err := withBody(ctx, a, c, a.view(c).Schedule)
	if err != nil {
		return nil, err
	}
	schedule, err := a.Schedules.Create(ctx, c.Owner, request)
	return &created[wire.Schedule]{schedulesPath + "/" + schedule.ID, schedule}, err
}
