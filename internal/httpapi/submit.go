package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/wire"
)

const (
	reportsPath         = "/api/reports"
	idempotencyLocation = "header.Idempotency-Key"
	largeBodyBytes      = 8 << 10
	bodyTimeout         = 10 * time.Second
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
	content := func(t reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{"application/json": {Schema: api.OpenAPI().Components.Schemas.Schema(t, true, "")}}
	}
	route(a, api, huma.Operation{
		OperationID: "submit-report", Summary: "Request a report", Method: http.MethodPost, Path: reportsPath,
		DefaultStatus: http.StatusAccepted,
		Errors:        []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType},
		Responses: map[string]*huma.Response{
			"200": {Description: "The dry run passed", Content: content(reflect.TypeFor[wire.DryRun]())},
			"202": {Description: "Accepted", Content: content(reflect.TypeFor[wire.Report]())},
		},
	}, a.submit)
	// Described afterwards, or huma would read it, rounding large numbers and accepting repeated fields.
	api.OpenAPI().Paths[reportsPath].Post.RequestBody = &huma.RequestBody{Required: true, Content: content(reflect.TypeFor[wire.Request]())}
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
	body, err := c.readBody()
	if err != nil {
		return nil, err
	}
	valid, err := a.parse(ctx, c, body)
	if err != nil {
		return nil, err
	}
	if in.DryRun || query.Has("dry_run") && query.Get("dry_run") == "" {
		return &submitOutput{Status: http.StatusOK, Body: wire.DryRun{Request: valid.Request, Range: valid.WireRange()}}, nil
	}

	submission := reports.Submission{Caller: c.Caller, Spec: valid, Filename: valid.Filename(format.Extension(valid)), IdempotencyKey: key}
	var report *reports.Report
	if err := a.patiently(c, func() (err error) {
		var limits []ratelimit.Limit
		report, limits, err = a.Reports.Admit(ctx, submission)
		c.advertise(limits)
		a.rememberOverRate(c, err, limits)
		return err
	}); err != nil {
		return nil, err
	}
	// The report is accepted whatever happens now, and its next poll will meet the error if it lasts.
	report, _ = a.await(c, report, in.WaitPreference)
	_ = a.addLink(ctx, c, report)
	return &submitOutput{
		Status: http.StatusAccepted, Location: reportsPath + "/" + report.ID, RetryAfter: pollAfter(report), Body: report.Report,
	}, nil
}

func (a *API) parse(ctx context.Context, c *call, body []byte) (*spec.Spec, error) {
	if len(body) > largeBodyBytes {
		release, err := a.parsers.Acquire(ctx, c.client)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	return validate.Request(body, a.Catalog)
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

// readBody ignores Content-Type, since curl's default is that of a form.
func (c *call) readBody() ([]byte, error) {
	r := c.r
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, newProblem(http.StatusUnsupportedMediaType, wire.CodeUnsupportedEncoding, "Send the body uncompressed, with no Content-Encoding.")
	}
	if r.ContentLength > validate.MaxBodyBytes {
		return nil, bodyTooLarge()
	}
	c.expectBodyWithin(bodyTimeout)
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, validate.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, bodyTooLarge()
	} else if err != nil {
		return nil, newProblem(http.StatusBadRequest, wire.CodeMalformedJSON, "The body did not arrive whole. Send it again.")
	}
	return body, nil
}

func bodyTooLarge() error {
	return newProblem(http.StatusRequestEntityTooLarge, wire.CodeBodyTooLarge,
		fmt.Sprintf("The body is larger than %d KiB. Use fewer or shorter filter values.", validate.MaxBodyBytes>>10))
}
