package reports

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/wire"
)

const (
	idPrefix = "rep_"
	// A page ends early once its requests add up to this.
	pageBytes = 256 << 10
)

// Anything else, such as a NUL, is not worth a query.
var possibleID = regexp.MustCompile("^" + idPrefix + "[a-z2-7]{1,64}$")

// ErrBadCursor is a cursor that List did not give.
var ErrBadCursor = errors.New("not a cursor from an earlier page")

// Report is what its tenant may see, less the link.
type Report struct {
	wire.Report
	// ObjectKey is set if Result is.
	ObjectKey string

	downloadChargedAt *time.Time
}

// Get fails with ErrNotFound unless the report is that tenant's.
func (s *Service) Get(ctx context.Context, tenantID, id string) (*Report, error) {
	if !possibleID.MatchString(id) {
		return nil, ErrNotFound
	}
	row, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) (sqlgen.Report, error) {
		return q.GetReport(ctx, tenantID, id)
	})
	if err != nil {
		return nil, orNotFound(err)
	}
	return present(row)
}

// Await gives the report once it has finished, or as it stands when ctx ends or a read fails.
func (s *Service) Await(ctx context.Context, tenantID string, report *Report) (*Report, error) {
	changed, stop := s.Watch(report.ID)
	defer stop()
	for !report.Status.Finished() {
		// The first read is for a change that came before the watch.
		latest, err := s.Get(context.WithoutCancel(ctx), tenantID, report.ID)
		if err != nil {
			return report, err
		}
		if report = latest; report.Status.Finished() || ctx.Err() != nil {
			break
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return report, nil
}

// Page selects part of a tenant's reports. Its strings may be empty.
type Page struct {
	Status     wire.Status
	ScheduleID string
	Cursor     string
	Limit      int
}

// List gives the newest reports first. Reports made meanwhile do not shift later pages.
func (s *Service) List(ctx context.Context, tenantID string, page Page) (wire.ReportList, error) {
	list := wire.ReportList{Reports: []wire.Report{}}
	before, err := strconv.ParseInt(page.Cursor, 10, 64)
	if page.Cursor == "" {
		before = math.MaxInt64
	} else if err != nil || before < 1 {
		return list, ErrBadCursor
	}
	rows, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) ([]sqlgen.Report, error) {
		candidates, err := page.candidates(ctx, q, tenantID, before)
		if err != nil {
			return nil, err
		}
		var numbers []int64
		for bytes := int32(0); len(numbers) < min(len(candidates), page.Limit) && bytes < pageBytes; {
			next := candidates[len(numbers)]
			numbers, bytes = append(numbers, next.Number), bytes+next.RequestBytes
		}
		if len(numbers) < len(candidates) {
			list.NextCursor = new(strconv.FormatInt(numbers[len(numbers)-1], 10))
		}
		return q.GetReports(ctx, tenantID, numbers)
	})
	for _, row := range rows {
		report, err := present(row)
		if err != nil {
			return list, err
		}
		list.Reports = append(list.Reports, report.Report)
	}
	return list, err
}

// candidates has one more than the limit, if there is a page after this.
func (p Page) candidates(ctx context.Context, q *sqlgen.Queries, tenantID string, before int64) ([]sqlgen.ListReportsRow, error) {
	most := int32(p.Limit + 1)
	if p.Status == "" {
		return q.ListReports(ctx, sqlgen.ListReportsParams{TenantID: tenantID, Before: before, ScheduleID: p.ScheduleID, Most: most})
	}
	rows, err := q.ListReportsByStatus(ctx, sqlgen.ListReportsByStatusParams{TenantID: tenantID, Status: p.Status, Before: before, ScheduleID: p.ScheduleID, Most: most})
	candidates := make([]sqlgen.ListReportsRow, len(rows))
	for i, row := range rows {
		candidates[i] = sqlgen.ListReportsRow(row)
	}
	return candidates, err
}

func present(row sqlgen.Report) (*Report, error) {
	r := &Report{Report: wire.Report{
		ID: row.ID, Status: row.Status, CreatedBy: row.CreatedBy, ScheduleID: row.ScheduleID, Attempts: int(row.Attempts),
		CreatedAt: row.CreatedAt.UTC(), StartedAt: inUTC(row.StartedAt), FinishedAt: inUTC(row.FinishedAt), ExpiresAt: inUTC(row.ExpiresAt),
		Progress: wire.Progress{Rows: row.RowCount, Bytes: row.ByteCount, EstimatedRows: row.EstimatedRows},
	}}
	if row.RangeStart != nil {
		r.Range = &wire.Range{Start: row.RangeStart.UTC(), End: row.RangeEnd.UTC()}
	}
	switch {
	case row.Status == wire.StatusFailed:
		r.Error = &wire.Failure{Code: wire.Code(*row.ErrorCode), Message: *row.ErrorMessage}
	case row.Status == wire.StatusSucceeded && time.Now().After(*row.ExpiresAt): // no sweeper has come by yet
		r.Status = wire.StatusExpired
	case row.Status == wire.StatusSucceeded:
		r.ObjectKey, r.downloadChargedAt = *row.ObjectKey, row.DownloadChargedAt
		r.Result = &wire.Result{
			Filename: row.Filename, Rows: row.RowCount, Bytes: row.ByteCount,
			SHA256: hex.EncodeToString(row.SHA256), SnapshotAt: row.SnapshotAt.UTC(),
		}
	}
	err := json.Unmarshal(row.Request, &r.Request)
	r.Metadata = r.Request.Metadata
	return r, err
}

func inUTC(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}

func orNotFound(err error) error {
	if controldb.IsNoRows(err) {
		return ErrNotFound
	}
	return err
}
