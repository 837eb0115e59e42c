package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spillway-reports/spillway/wire"
)

// linkMargin allows for this machine's clock being behind.
const linkMargin = 30 * time.Second

// ErrCorrupt means that the bytes downloaded are not the report's.
var ErrCorrupt = errors.New("the download does not match the report's SHA-256")

// Download writes the report's file to w, getting a fresh link if it needs one. The API key is not
// sent to the store. After an error, what was written must be thrown away.
func (c *Client) Download(ctx context.Context, report *wire.Report, w io.Writer) (err error) {
	if report.Result == nil || time.Until(report.Result.URLExpiresAt) < linkMargin {
		if report, err = c.Get(ctx, report.ID); err != nil {
			return err
		}
	}
	if err := unlessSucceeded(report); err != nil {
		return err
	}
	if report.Result.URL == "" {
		return fmt.Errorf("the download quota is used up until %s", report.Result.URLAvailableAt.Format(time.RFC3339))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, report.Result.URL, nil)
	if err != nil {
		return err
	}
	response, err := c.HTTP.Do(request)
	if withLink, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("download report %s: %w", report.ID, withLink.Err) // the link is a secret, and errors get logged
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("download report %s: %s", report.ID, response.Status)
	}

	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(response.Body, report.Result.Bytes+1)); err != nil {
		return fmt.Errorf("download report %s: %w", report.ID, err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != report.Result.SHA256 {
		return ErrCorrupt
	}
	return nil
}
