// Package client requests Spillway reports, waits for them, and downloads them.
//
// It is a polite caller: it obeys Retry-After, retries a bounded number of times with jitter, and
// long-polls. A refused call fails with a *wire.Problem and a failed report with a *wire.Failure.
// Both match their code, as in errors.Is(err, wire.CodeQuotaExceeded).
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
	// callTimeout leaves room for the server to slow a call and then hold a long poll.
	callTimeout    = 75 * time.Second
	maxAnswerBytes = 16 << 20
)

// Client calls one API with one key or token. It is safe for concurrent use. Its fields may be
// changed before the first call.
type Client struct {
	// HTTP makes the requests, to the API and to the store.
	HTTP *http.Client
	// MaxRetries bounds the further tries of one call, or of a download that gets no further.
	MaxRetries int
	// MaxWait is the longest Retry-After that is waited out. A refusal with a longer one is returned.
	MaxWait time.Duration
	// OnRetry, if set, is told of each wait before it begins.
	OnRetry func(cause error, wait time.Duration)

	baseURL, key string
}

// New takes the API's address, such as https://reports.example.com.
func New(baseURL, key string) *Client {
	return &Client{
		HTTP: http.DefaultClient, MaxRetries: 6, MaxWait: 2 * time.Minute,
		baseURL: strings.TrimRight(strings.TrimSpace(baseURL), "/"), key: strings.TrimSpace(key),
	}
}

// Usage gives each of the tenant's quotas.
func (c *Client) Usage(ctx context.Context) (*wire.Usage, error) {
	return ask[wire.Usage](ctx, c, call{method: http.MethodGet, path: "/api/usage"})
}

// ReportTypes lists the datasets that the caller may ask for.
func (c *Client) ReportTypes(ctx context.Context) (*wire.ReportTypeList, error) {
	return ask[wire.ReportTypeList](ctx, c, call{method: http.MethodGet, path: "/api/report-types"})
}

// call must be safe to repeat.
type call struct {
	method, path string
	header       http.Header
	body         []byte
	// grace is how long a try that is under way may outlast its context.
	grace time.Duration
}

func ask[Answer any](ctx context.Context, c *Client, call call) (*Answer, error) {
	for retries := 0; ; retries++ {
		var answer Answer
		err := c.try(ctx, call, &answer)
		if err == nil {
			return &answer, nil
		}
		if err := c.pause(ctx, err, retries); err != nil {
			return nil, err
		}
	}
}

func (c *Client) try(parent context.Context, call call, answer any) error {
	if parent.Err() != nil {
		return parent.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), callTimeout)
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(call.grace, cancel) })()
	request, err := http.NewRequestWithContext(ctx, call.method, c.baseURL+call.path, bytes.NewReader(call.body))
	if err != nil {
		return err
	}
	if call.header != nil {
		request.Header = call.header.Clone()
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := c.HTTP.Do(request)
	if err != nil {
		return unreached(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return unreached(err)
	case response.StatusCode == http.StatusNoContent:
		return nil
	case response.StatusCode >= http.StatusMultipleChoices:
		return problemIn(response, body)
	case response.Request.Method != call.method:
		return fmt.Errorf("%s redirects to %s://%s, so use that address", c.baseURL, response.Request.URL.Scheme, response.Request.URL.Host)
	case json.Unmarshal(body, answer) != nil:
		return fmt.Errorf("%s does not answer as Spillway does", c.baseURL)
	default:
		return nil
	}
}

// unreached leaves out the URL, since a link is a secret and errors get logged.
func unreached(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}
