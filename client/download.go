package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"time"

	"github.com/spillway-reports/spillway/wire"
)

const (
	// linkMargin allows for this machine's clock being behind.
	linkMargin = 30 * time.Second
	// A connection that is silent for this long is taken for broken.
	longestSilence = 30 * time.Second
	chunkBytes     = 512 << 10
)

// ErrCorrupt means that the bytes downloaded are not the report's.
var ErrCorrupt = errors.New("the download does not match the report's SHA-256")

// Download writes a succeeded report's file to w. If the connection breaks, it goes on from there with
// a fresh link. The key is never sent to the store. After an error, what was written must be thrown away.
func (c *Client) Download(ctx context.Context, report *wire.Report, w io.Writer) (err error) {
	d := download{w: w, hash: sha256.New(), chunk: make([]byte, chunkBytes)}
	fresh := report.Result == nil || time.Until(report.Result.URLExpiresAt) < linkMargin
	for retries := 0; ; retries, fresh = retries+1, true {
		if fresh {
			if report, err = c.Get(ctx, report.ID); err != nil {
				return err
			}
		}
		if err := unlessLinked(report); err != nil {
			return err
		}
		before := d.written
		if err = d.resume(ctx, c.HTTP, report.Result); err == nil {
			break
		} else if d.written > before {
			retries = 0
		}
		// A link can end early with the credentials that signed it, and the API knows why a file is gone.
		if refusal, ok := errors.AsType[*wire.Problem](err); ok && refusal.Code == "" && !fresh {
			continue
		}
		if err := c.pause(ctx, err, retries); err != nil {
			return fmt.Errorf("download report %s: %w", report.ID, err)
		}
	}
	if hex.EncodeToString(d.hash.Sum(nil)) != report.Result.SHA256 {
		return ErrCorrupt
	}
	return nil
}

func unlessLinked(report *wire.Report) error {
	if err := unlessSucceeded(report); err != nil || report.Result.URL != "" {
		return err
	}
	return &wire.Problem{
		Status: http.StatusTooManyRequests, Code: wire.CodeQuotaExceeded, Detail: "The plan's download_bytes_per_day is used up.",
		RetryAfter: int(time.Until(report.Result.URLAvailableAt)/time.Second) + 1,
	}
}

type download struct {
	w       io.Writer
	hash    hash.Hash
	chunk   []byte
	written int64
}

// resume gives nil once it has all the bytes.
func (d *download) resume(ctx context.Context, store *http.Client, result *wire.Result) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(longestSilence, cancel)
	defer silence.Stop()
	body, err := d.open(ctx, store, result.URL)
	if err != nil {
		return err
	}
	defer body.Close()
	for d.written < result.Bytes {
		silence.Reset(longestSilence)
		n, broken := body.Read(d.chunk[:min(chunkBytes, result.Bytes-d.written)])
		silence.Stop() // a slow writer is not the store's silence
		if _, err := d.w.Write(d.chunk[:n]); err != nil {
			return err
		}
		d.hash.Write(d.chunk[:n])
		if d.written += int64(n); broken != nil && d.written < result.Bytes {
			return unreached(broken)
		}
	}
	return nil
}

func (d *download) open(ctx context.Context, store *http.Client, link string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return nil, errors.New("the report's link is not a URL")
	}
	if request.Header.Set("Accept-Encoding", "identity"); d.written > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.written))
	}
	response, err := store.Do(request)
	if err != nil {
		return nil, unreached(err)
	}
	switch response.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK: // a proxy may ignore the range
		if _, broken := io.CopyN(io.Discard, response.Body, d.written); broken != nil {
			err = unreached(broken)
		}
	default:
		err = problemIn(response, nil)
	}
	if err != nil {
		_ = response.Body.Close()
	}
	return response.Body, err
}
