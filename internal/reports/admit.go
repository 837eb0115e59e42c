package reports

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

const (
	day                 = 24 * time.Hour
	idempotencyLifetime = day
)

// ErrIdempotencyMismatch is a key that was used for another request.
var ErrIdempotencyMismatch = errors.New("the idempotency key belongs to another request")

// Submission is a valid request from a known caller.
type Submission struct {
	Caller   *tenants.Caller
	Spec     *spec.Spec
	Filename string
	// IdempotencyKey may be empty.
	IdempotencyKey string
}

// Admit records a report, or fails with a *Refusal and records nothing. Once it has returned a
// report, that report will reach a final state. It gives the tenant's standing in either case.
func (s *Service) Admit(ctx context.Context, sub Submission) (*Report, []ratelimit.Limit, error) {
	request, err := canonicalJSON(sub.Spec.Request)
	if err != nil {
		return nil, nil, err
	}
	var row sqlgen.Report
	var limits []ratelimit.Limit
	err = s.withTenant(ctx, sub.Caller.TenantID, func(ctx context.Context, c *change) error {
		standing, err := s.readStanding(ctx, c, sub.Caller.KeyID)
		if err != nil {
			return err
		}
		defer func() { limits = standing.limits() }()

		var repeated bool
		if row, repeated, err = c.findRepeat(ctx, sub.IdempotencyKey, request); repeated || err != nil {
			return err
		}
		if err := c.charge(ctx, standing, sub.Caller.KeyID); err != nil {
			return err
		}
		row, err = c.insert(ctx, sub, request, standing)
		return err
	})
	if err != nil {
		return nil, limits, err
	}
	report, err := present(row)
	return report, limits, err
}

func (c *change) findRepeat(ctx context.Context, key string, request []byte) (row sqlgen.Report, found bool, err error) {
	if key == "" {
		return row, false, nil
	}
	earlier, err := c.FindIdempotent(ctx, c.tenant.ID, key, idempotencyLifetime)
	switch {
	case controldb.IsNoRows(err):
		return row, false, nil
	case err == nil && !bytes.Equal(earlier.RequestSha256, fingerprint(request)):
		return row, false, ErrIdempotencyMismatch
	default:
		return earlier.Report, err == nil, err
	}
}

func (c *change) insert(ctx context.Context, sub Submission, request []byte, standing *standing) (sqlgen.Report, error) {
	params := sqlgen.InsertReportParams{
		ID: idPrefix + strings.ToLower(rand.Text()), TenantID: c.tenant.ID, CreatedBy: sub.Caller.KeyID,
		Dataset: sub.Spec.Dataset.Name, Request: request, Filename: sub.Filename,
		Now: standing.Now, BucketFullAt: standing.tenant.bucket.FullAt,
	}
	if covered := sub.Spec.WireRange(); covered != nil {
		params.RangeStart, params.RangeEnd = &covered.Start, &covered.End
	}
	row, err := c.InsertReport(ctx, params)
	if err != nil || sub.IdempotencyKey == "" {
		return row, err
	}
	return row, c.RememberIdempotent(ctx, sqlgen.RememberIdempotentParams{
		TenantID: c.tenant.ID, Key: sub.IdempotencyKey, RequestSha256: fingerprint(request), ReportID: row.ID,
	})
}

// canonicalJSON does not escape HTML, which would make a request up to six times its size.
func canonicalJSON(request wire.Request) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(request)
	return text.Bytes(), err
}

func fingerprint(request []byte) []byte {
	sum := sha256.Sum256(request)
	return sum[:]
}
