package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/wire"
)

const (
	maxWaitSeconds = 30
	removeTimeout  = 2 * time.Second
)

var waitPreference = regexp.MustCompile(`(?i)(?:^|,)\s*wait\s*=\s*"?(\d+)`)

// WaitPreference is the header of RFC 7240.
type WaitPreference struct {
	Prefer string `header:"Prefer" example:"wait=30" doc:"wait=N holds the answer until the report ends, for at most N seconds and at most 30."`
}

type getInput struct {
	IDPath
	WaitPreference
}

type reportOutput struct {
	RetryAfter string `header:"Retry-After" doc:"Seconds until it is worth polling, while the report is unfinished."`
	Body       wire.Report
}

type listInput struct {
	Status     string `query:"status" enum:"queued,running,succeeded,failed,canceled,expired"`
	ScheduleID string `query:"schedule_id" pattern:"^[A-Za-z0-9_-]{1,64}$" patternDescription:"a schedule's id"`
	Limit      int    `query:"limit" minimum:"1" maximum:"100" default:"20"`
	Cursor     string `query:"cursor" doc:"The next_cursor of the page before."`
}

func (a *API) routeReports(api huma.API) {
	const one = reportsPath + "/{id}"
	route(a, api, huma.Operation{
		OperationID: "list-reports", Summary: "List reports, newest first", Method: http.MethodGet, Path: reportsPath,
	}, a.list)
	route(a, api, huma.Operation{
		OperationID: "get-report", Summary: "Get a report, and a link to its file", Method: http.MethodGet, Path: one, Errors: notFound,
	}, a.get)
	route(a, api, huma.Operation{
		OperationID: "cancel-report", Summary: "Stop a report, unless it has finished", Method: http.MethodPost, Path: one + "/cancel", Errors: notFound,
	}, a.cancel)
	route(a, api, huma.Operation{
		OperationID: "delete-report", Summary: "Cancel a report and remove its file", Method: http.MethodDelete, Path: one, Errors: notFound,
	}, a.delete)
}

func (a *API) list(ctx context.Context, c *call, in *listInput) (*answer[wire.ReportList], error) {
	if _, err := c.query("status", "schedule_id", "limit", "cursor"); err != nil {
		return nil, err
	}
	return answerWith(a.Reports.List(ctx, c.Owner, reports.Page{Status: wire.Status(in.Status), ScheduleID: in.ScheduleID, Cursor: in.Cursor, Limit: in.Limit}))
}

func (a *API) get(ctx context.Context, c *call, in *getInput) (*reportOutput, error) {
	report, err := a.Reports.Get(ctx, c.Owner, in.ID)
	if err == nil {
		report, err = a.await(c, report, in.WaitPreference)
	}
	if err != nil {
		return nil, err
	}
	return a.show(ctx, c, report)
}

func (a *API) cancel(ctx context.Context, c *call, in *IDPath) (*reportOutput, error) {
	report, err := a.Reports.Cancel(ctx, c.Owner, in.ID)
	if err != nil {
		return nil, err
	}
	return a.show(ctx, c, report)
}

func (a *API) delete(ctx context.Context, c *call, in *IDPath) (*struct{}, error) {
	objectKey, err := a.Reports.Delete(ctx, c.Owner, in.ID)
	if err == nil && objectKey != "" {
		// Links that were already given out should stop working by the time of the answer.
		ctx, cancel := context.WithTimeout(ctx, removeTimeout)
		defer cancel()
		if err := a.Store.Remove(ctx, objectKey); err != nil {
			slog.Warn("file left for a sweeper to remove", "report", in.ID, "error", err)
		}
	}
	return &struct{}{}, err
}

func (a *API) show(ctx context.Context, c *call, report *reports.Report) (*reportOutput, error) {
	if err := a.addLink(ctx, c, report); err != nil {
		return nil, err
	}
	return &reportOutput{RetryAfter: pollAfter(report), Body: report.Report}, nil
}

// await ignores a preference that it cannot read or has no room for, as RFC 7240 allows.
func (a *API) await(c *call, report *reports.Report, preference WaitPreference) (*reports.Report, error) {
	match := waitPreference.FindStringSubmatch(preference.Prefer)
	if match == nil {
		return report, nil
	}
	ctx, done, ok := a.startWaiting(c, a.polls)
	if !ok {
		return report, nil
	}
	defer done()
	asked, _ := strconv.Atoi(match[1]) // the largest int if it overflows
	wait := min(asked, maxWaitSeconds)
	c.w.Header().Set("Preference-Applied", "wait="+strconv.Itoa(wait))

	ctx, cancel := context.WithTimeout(ctx, time.Duration(wait)*time.Second)
	defer cancel()
	return a.Reports.Await(ctx, c.Owner, report)
}

func (a *API) addLink(ctx context.Context, c *call, report *reports.Report) (err error) {
	result := report.Result
	if result == nil {
		return nil
	}
	if result.URLAvailableAt, err = a.Reports.ChargeLink(ctx, c.TenantID, report); err != nil || !result.URLAvailableAt.IsZero() {
		return err
	}
	ttl := min(c.Plan.LinkTTL, time.Until(*report.ExpiresAt))
	result.URL, result.URLExpiresAt, err = a.Store.Link(ctx, report.ObjectKey, result.Filename, ttl)
	return err
}

func pollAfter(report *reports.Report) string {
	if report.Status.Finished() {
		return ""
	}
	return "1"
}
