package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/spillway-reports/spillway/wire"
)

const firstBackoff, mostDoublings = 250 * time.Millisecond, 6

// ErrUnreachable wraps a failure to connect, or a connection that broke.
var ErrUnreachable = errors.New("the connection failed")

// problemIn also makes a Problem of what a proxy or the store has answered.
func problemIn(response *http.Response, body []byte) *wire.Problem {
	var problem wire.Problem
	if json.Unmarshal(body, &problem) != nil || problem.Code == "" {
		problem = wire.Problem{Title: http.StatusText(response.StatusCode), Detail: response.Request.URL.Host + " answered " + response.Status + "."}
	}
	problem.Status = response.StatusCode
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(header); err == nil {
		problem.RetryAfter = seconds
	} else if at, err := http.ParseTime(header); err == nil {
		problem.RetryAfter = int(time.Until(at)/time.Second) + 1
	}
	switch {
	case problem.Code != "":
	case problem.Status == http.StatusTooManyRequests:
		problem.Code = wire.CodeRateLimited
	case problem.Status >= http.StatusInternalServerError:
		problem.Code = wire.CodeUnavailable
	}
	return &problem
}

// pause waits before another try and gives nil, or gives the error to end with.
func (c *Client) pause(ctx context.Context, cause error, retries int) error {
	backoff := firstBackoff << min(retries, mostDoublings)
	wait := backoff/2 + rand.N(backoff/2)
	problem, refused := errors.AsType[*wire.Problem](cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case retries >= c.MaxRetries || untrusted:
		return cause
	case !refused && !errors.Is(cause, ErrUnreachable):
		return cause
	case refused && problem.Status != http.StatusTooManyRequests && problem.Status < http.StatusInternalServerError:
		return cause
	case refused && problem.RetryAfter > int(c.MaxWait/time.Second):
		return cause
	case refused && problem.RetryAfter > 0: // never sooner, and not all at one instant
		wait += time.Duration(problem.RetryAfter) * time.Second
	}
	if c.OnRetry != nil {
		c.OnRetry(cause, wait)
	}
	return sleep(ctx, wait)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
