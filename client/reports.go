package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spillway-reports/spillway/wire"
)

const (
	reportsPath = "/api/reports"
	// stopGrace is for learning of a report that was being accepted as its context ended, and then for cancelling it.
	stopGrace = 3 * time.Second
)

// These are the ends of a report that leave neither a file nor a *wire.Failure.
var (
	ErrCanceled = errors.New("the report was cancelled")
	ErrExpired  = errors.New("the report has expired")
)

// Submit returns as soon as the report is accepted. However often it has to try, it makes one report.
func (c *Client) Submit(ctx context.Context, request wire.Request) (*wire.Report, error) {
	return c.SubmitOnce(ctx, rand.Text(), request)
}

// SubmitOnce is Submit with an idempotency key of your own, so that a job that is run again
// within a day gets the same report.
func (c *Client) SubmitOnce(ctx context.Context, idempotencyKey string, request wire.Request) (*wire.Report, error) {
	body, err := wire.Marshal(request)
	if err != nil {
		return nil, err
	}
	return ask[wire.Report](ctx, c, call{http.MethodPost, reportsPath, http.Header{"Idempotency-Key": {idempotencyKey}}, body, stopGrace})
}

// DryRun has the server check a request's JSON, and gives it with its defaults filled in.
func (c *Client) DryRun(ctx context.Context, request json.RawMessage) (*wire.DryRun, error) {
	return ask[wire.DryRun](ctx, c, call{method: http.MethodPost, path: reportsPath + "?dry_run=true", body: request})
}

// Get gives the report as it stands, with a fresh link if it has succeeded.
func (c *Client) Get(ctx context.Context, id string) (*wire.Report, error) {
	return ask[wire.Report](ctx, c, call{method: http.MethodGet, path: reportPath(id)})
}

// Cancel stops a report. One that has finished is unchanged.
func (c *Client) Cancel(ctx context.Context, id string) (*wire.Report, error) {
	return ask[wire.Report](ctx, c, call{method: http.MethodPost, path: reportPath(id) + "/cancel"})
}

// Delete cancels a report and removes its file.
func (c *Client) Delete(ctx context.Context, id string) error {
	_, err := ask[struct{}](ctx, c, call{method: http.MethodDelete, path: reportPath(id)})
	return err
}

// Wait long-polls until the report has finished or ctx ends. Unless the report has succeeded, it gives an error beside it.
func (c *Client) Wait(ctx context.Context, id string) (*wire.Report, error) {
	return c.Watch(ctx, id, nil)
}

// Watch is Wait that shows progress the unfinished report about once a second.
func (c *Client) Watch(ctx context.Context, id string, progress func(*wire.Report)) (*wire.Report, error) {
	poll := call{method: http.MethodGet, path: reportPath(id), header: http.Header{"Prefer": {"wait=30"}}}
	if progress != nil {
		poll.header.Set("Prefer", "wait=1")
	}
	for {
		started := time.Now()
		report, err := ask[wire.Report](ctx, c, poll)
		switch {
		case err != nil:
			return nil, err
		case report.Status.Finished():
			return report, unlessSucceeded(report)
		case progress != nil:
			progress(report)
		}
		if err := sleep(ctx, time.Second-time.Since(started)); err != nil { // for a poll that was not held
			return nil, err
		}
	}
}

// Run submits a request and watches its report. If ctx ends first, it cancels the report on the server.
// progress may be nil.
func (c *Client) Run(ctx context.Context, request wire.Request, progress func(*wire.Report)) (*wire.Report, error) {
	accepted, err := c.Submit(ctx, request)
	if err != nil {
		return nil, err
	} else if accepted.Status.Finished() {
		return accepted, unlessSucceeded(accepted)
	}
	report, err := c.Watch(ctx, accepted.ID, progress)
	if report != nil {
		return report, err
	}
	if ctx.Err() != nil {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer stop()
		if canceled, failed := c.Cancel(ctx, accepted.ID); failed == nil {
			return canceled, err
		}
	}
	return accepted, fmt.Errorf("report %s may still be running: %w", accepted.ID, err)
}

// ListOptions selects reports. Its zero value is all of them.
type ListOptions struct {
	Status     wire.Status
	ScheduleID string
	// PageSize is how many are fetched at a time, at most 100.
	PageSize int
}

// List gives reports, newest first and without links, fetching pages as they are needed. An error ends it.
func (c *Client) List(ctx context.Context, options ListOptions) iter.Seq2[wire.Report, error] {
	return func(yield func(wire.Report, error) bool) {
		query := url.Values{}
		for name, value := range map[string]string{"status": string(options.Status), "schedule_id": options.ScheduleID} {
			if value != "" {
				query.Set(name, value)
			}
		}
		if options.PageSize > 0 {
			query.Set("limit", strconv.Itoa(options.PageSize))
		}
		for {
			page, err := ask[wire.ReportList](ctx, c, call{method: http.MethodGet, path: reportsPath + "?" + query.Encode()})
			if err != nil {
				yield(wire.Report{}, err)
				return
			}
			for _, report := range page.Reports {
				if !yield(report, nil) {
					return
				}
			}
			if page.NextCursor == nil {
				return
			}
			query.Set("cursor", *page.NextCursor)
		}
	}
}

func unlessSucceeded(report *wire.Report) error {
	switch {
	case report.Error != nil:
		return report.Error
	case report.Status == wire.StatusCanceled:
		return ErrCanceled
	case report.Status == wire.StatusExpired:
		return ErrExpired
	case report.Result == nil:
		return fmt.Errorf("report %s is still %s", report.ID, report.Status)
	default:
		return nil
	}
}

func reportPath(id string) string { return reportsPath + "/" + url.PathEscape(id) }
