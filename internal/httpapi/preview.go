package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/wire"
)

const previewBytes = 256 << 10

// A page cannot read a file from the store unless the bucket allows its origin, so a preview comes through here.
func (a *API) routePreview(api huma.API) {
	route(a, api, huma.Operation{
		OperationID: "preview-report", Summary: "Get the first rows of an uncompressed JSONL report", Method: http.MethodGet,
		Path: reportsPath + "/{id}/preview", Errors: notFound,
	}, a.preview)
}

func (a *API) preview(ctx context.Context, c *call, in *IDPath) (*answer[wire.Preview], error) {
	report, err := a.Reports.Get(ctx, c.Owner, in.ID)
	if err != nil {
		return nil, err
	}
	if report.Result == nil || report.Request.Format != "jsonl" || report.Request.Compression != "none" {
		return nil, invalid(wire.Fault{Location: "path.id", Message: "must be a report that has succeeded, in the format jsonl with no compression"})
	}
	if availableAt, err := a.Reports.ChargeLink(ctx, c.TenantID, report); err != nil {
		return nil, err
	} else if !availableAt.IsZero() {
		return nil, &reports.Refusal{Code: wire.CodeQuotaExceeded, Message: "The plan's download_bytes_per_day is used up.", RetryAfter: time.Until(availableAt)}
	}
	release, err := a.previews.Acquire(ctx, c.client)
	if err != nil {
		return nil, err
	}
	defer release()
	start, err := a.Store.ReadStart(ctx, report.ObjectKey, min(report.Result.Bytes, previewBytes))
	if err != nil {
		return nil, err
	}
	preview := wire.Preview{TotalRows: report.Result.Rows}
	preview.Columns, preview.Rows, err = format.ReadJSONL(start[:bytes.LastIndexByte(start, '\n')+1])
	return answerWith(preview, err)
}
