package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"go.opentelemetry.io/otel/trace"

	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tracing"
	"github.com/spillway-reports/spillway/wire"
)

const (
	reportsPath         = "/api/reports"
	idempotencyLocation = "header.Idempotency-Key"
)

var idempotencyKey = regexp.MustCompile(`^[ -~]{1,255}$`)

type submitInput struct {
	WaitPreference
	DryRun         bool   `query:"dry_run" doc:"Check the request, and create nothing."`
	IdempotencyKey string `header:"Idempotency-Key" doc:"For 24 hours, the same request with this key gets the same report, at no charge."`
}

type submitOutput struct {
	Status     int
	Location   string `header:"Location"`
	RetryAfter string `header:"Retry-After" doc:"Seconds until it is worth polling, while the report is unfinished."`
	Body       any
}

func (a *API) routeSubmit(api huma.API) {
	route(a, api, huma.Operation{
		OperationID: "submit-report", Summary: "Request a report", Method: http.MethodPost, Path: reportsPath,
		DefaultStatus: http.StatusAccepted,
		Errors:        bodyErrors,
		Responses: map[string]*huma.Response{
			"200": {Description: "The dry run passed, or an earlier report is reused", Content: jsonContent(&huma.Schema{
				OneOf: []*huma.Schema{schemaOf[wire.DryRun](api), schemaOf[wire.Report](api)},
			})},
			"202": {Description: "Accepted", Content: jsonContent(schemaOf[wire.Report](api))},
		},
	}, a.submit)
	describeBody[wire.Request](api, reportsPath)
}

func (a *API) submit(ctx context.Context, c *call, in *submitInput) (*submitOutput, error) {
	query, err := c.query("dry_run")
	if err != nil {
		return nil, err
	}
	key, err := unquoteKey(in.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	valid, err := withBody(ctx, a, c, a.view(c).Request)
	if err != nil {
		return nil, err
	}
	if in.DryRun || query.Has("dry_run") && query.Get("dry_run") == "" {
		return &submitOutput{Status: http.StatusOK, Body: wire.DryRun{Request: valid.Request, Range: valid.WireRange()}}, nil
	}

	report, err := a.accept(ctx, c, reports.Submission{Owner: c.Owner, Spec: valid, IdempotencyKey: key, RequestID: c.requestID()})
	if err != nil {
		return nil, err
	}
	status := http.StatusAccepted
	if report.Reused {
		status = http.StatusOK
	}
	// The report is accepted whatever happens now, and its next poll will meet the error if it lasts.
	report, _ = a.await(c, report, in.WaitPreference)
	_ = a.addLink(ctx, c, report)
	return &submitOutput{
		Status: status, Location: reportsPath + "/" + report.ID, RetryAfter: pollAfter(report), Body: report.Report,
	}, nil
}

// accept starts the report's trace, within the caller's if it names one.
func (a *API) accept(ctx context.Context, c *call, submission reports.Submission) (report *reports.Report, err error) {
	ctx, span := tracing.Start(tracing.Resume(ctx, c.r.Header.Get("Traceparent")), "POST "+reportsPath, trace.WithSpanKind(trace.SpanKindServer))
	defer func() { span.End(err) }()
	span.Note("request", submission.RequestID)
	span.Note("tenant", c.TenantID)
	if err := a.patiently(c, func() (err error) {
		var limits []ratelimit.Limit
		report, limits, err = a.Reports.Admit(ctx, submission)
		c.advertise(limits)
		a.rememberOverRate(c, err, limits)
		return err
	}); err != nil {
		return nil, err
	}
	span.Note("report", report.ID)
	slog.Info("report accepted", "request", submission.RequestID, "tenant", c.TenantID, "user", c.UserID, "report", report.ID, "dataset", submission.Spec.Dataset.Name)
	return report, nil
}

func unquoteKey(header string) (string, error) {
	key := header
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(key[1 : len(key)-1])
	}
	if header != "" && !idempotencyKey.MatchString(key) {
		return "", invalid(wire.Fault{Location: idempotencyLocation, Message: "must be 1 to 255 printable ASCII characters, such as a UUID"})
	}
	return key, nil
}
