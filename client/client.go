// Package client requests Spillway reports, waits for them, and downloads them.
//
// A refused call fails with a *wire.Problem, and a report that failed with a *wire.Failure.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spillway-reports/spillway/wire"
)

const (
	// callTimeout leaves room for the server to hold a long poll.
	callTimeout    = 45 * time.Second
	maxAnswerBytes = 16 << 20
)

// Client calls one API with one key. It is safe for concurrent use.
type Client struct {
	// HTTP makes the requests, to the API and to the store. It may be replaced before the first call.
	HTTP *http.Client

	baseURL, key string
}

// New takes the API's address, such as https://reports.example.com.
func New(baseURL, key string) *Client {
	return &Client{HTTP: http.DefaultClient, baseURL: strings.TrimRight(baseURL, "/"), key: key}
}

// Submit returns as soon as the report is accepted.
func (c *Client) Submit(ctx context.Context, request wire.Request) (*wire.Report, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return call[wire.Report](ctx, c, http.MethodPost, "/api/reports", http.Header{"Content-Type": {"application/json"}}, body)
}

// Get gives the report as it stands, with a fresh link if it has succeeded.
func (c *Client) Get(ctx context.Context, id string) (*wire.Report, error) {
	return call[wire.Report](ctx, c, http.MethodGet, reportPath(id), http.Header{}, nil)
}

// ListOptions selects a page of reports. Its zero value is the newest of any status.
type ListOptions struct {
	Status wire.Status
	// Cursor is the NextCursor of the page before.
	Cursor string
}

// List gives one page of reports, newest first and without links.
func (c *Client) List(ctx context.Context, options ListOptions) (*wire.ReportList, error) {
	query := url.Values{}
	for name, value := range map[string]string{"status": string(options.Status), "cursor": options.Cursor} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return call[wire.ReportList](ctx, c, http.MethodGet, "/api/reports?"+query.Encode(), http.Header{}, nil)
}

// Cancel stops a report. One that has finished is unchanged.
func (c *Client) Cancel(ctx context.Context, id string) (*wire.Report, error) {
	return call[wire.Report](ctx, c, http.MethodPost, reportPath(id)+"/cancel", http.Header{}, nil)
}

// Wait long-polls until the report has finished or ctx ends, and obeys each Retry-After on the way.
// Unless the report has succeeded, it gives an error beside it.
func (c *Client) Wait(ctx context.Context, id string) (*wire.Report, error) {
	for {
		started := time.Now()
		report, err := call[wire.Report](ctx, c, http.MethodGet, reportPath(id), http.Header{"Prefer": {"wait=30"}}, nil)
		pause := time.Second - time.Since(started) // for a proxy that drops the preference
		if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.RetryAfter > 0 {
			pause = time.Duration(problem.RetryAfter) * time.Second
		} else if err != nil {
			return nil, err
		} else if report.Status.Finished() {
			return report, unlessSucceeded(report)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func unlessSucceeded(report *wire.Report) error {
	switch {
	case report.Error != nil:
		return report.Error
	case report.Result == nil:
		return fmt.Errorf("report %s is %s", report.ID, report.Status)
	default:
		return nil
	}
}

func reportPath(id string) string { return "/api/reports/" + url.PathEscape(id) }

func call[Answer any](ctx context.Context, c *Client, method, path string, header http.Header, body []byte) (*Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, err
	}

	if response.StatusCode >= http.StatusMultipleChoices {
		var problem wire.Problem
		if json.Unmarshal(answer, &problem) != nil || problem.Code == "" {
			return nil, fmt.Errorf("%s %s: %s", method, path, response.Status)
		}
		return nil, &problem
	}
	var decoded Answer
	if err := json.Unmarshal(answer, &decoded); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return &decoded, nil
}
