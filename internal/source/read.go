package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

// Job is one reading of a report's rows.
type Job struct {
	ReportID string
	// Attempt counts from 1. The queries of the report's earlier attempts are ended before this one starts.
	Attempt int
	Tenant  string
	Spec    *spec.Spec
	Timeout time.Duration
	// MaxRows also counts the rows that a pattern then leaves out.
	MaxRows int64
	// Helpers bounds the server's parallel processes. The query runs without them if they are taken.
	Helpers int
}

// Sink receives a report's rows.
type Sink interface {
	// Begin is called once, and the query runs unless it fails.
	Begin(Outlook) error
	// WriteRow is given binary values, nil for NULL, that are valid only during the call.
	WriteRow(values [][]byte) error
}

// Outlook is what is known just before the query runs.
type Outlook struct {
	// SnapshotAt is a time by which all that was committed is in the report.
	SnapshotAt    time.Time
	EstimatedRows int64
	// Cost is the planner's.
	Cost float64
	// Columns are the Spec's, with each decimal's precision and scale where the source bounds them.
	Columns []*catalog.Column
}

// Read gives every row of the report to sink, in order. Only a nil error means that they were all
// there. An error from sink, or the end of ctx, stops the query on the server.
func (s *Source) Read(ctx context.Context, job Job, sink Sink) error {
	patterns, err := compilePatterns(job.Spec)
	if err != nil {
		return err
	}
	tx, err := s.begin(ctx, job)
	if err != nil {
		return err
	}
	defer tx.end(ctx)

	sql, parameters := tx.selectRows(job.Spec, job.Tenant)
	outlook, err := tx.explain(ctx, sql, parameters, job.Spec)
	if err != nil {
		return err
	}
	if budget := job.Spec.Dataset.MaxCost; outlook.Cost > budget {
		return failure(fmt.Errorf("the planner's cost is %.3g, and max_cost is %.3g", outlook.Cost, budget),
			wire.CodeTooExpensive, "The report would cost the database more than its max_cost. Ask for a shorter range.")
	}
	outlook.Columns = tx.outputs(job.Spec)
	if err := sink.Begin(outlook); err != nil {
		return err
	}

	var scanned, written int64
	err = tx.stream(ctx, sql, parameters, func(values [][]byte) error {
		if scanned++; scanned > job.MaxRows {
			return &wire.Failure{Code: wire.CodeTooManyRows, Message: fmt.Sprintf(
				"The report reads more than %d rows, the plan's max_rows. Ask for a shorter range, or add filters.", job.MaxRows)}
		}
		if matched, err := patterns.match(ctx, values[len(job.Spec.Columns):]); !matched {
			return err
		}
		if err := sink.WriteRow(values); err != nil {
			return err
		}
		if written++; written == job.Spec.Request.Limit && len(patterns) > 0 {
			return errLimitReached
		}
		return nil
	})
	if errors.Is(err, errLimitReached) {
		return nil
	}
	return err
}

var errLimitReached = errors.New("the report has as many rows as it asked for")

// A standby holds only what it has replayed. One that has replayed no commit has its base backup's checkpoint.
const snapshotTimeSQL = `case when pg_is_in_recovery()
	then coalesce(pg_last_xact_replay_timestamp(), (pg_control_checkpoint()).checkpoint_time)
	else clock_timestamp() end`

func (tx *transaction) explain(ctx context.Context, sql string, parameters [][]byte, s *spec.Spec) (Outlook, error) {
	var batch pgconn.Batch
	batch.ExecParams("explain (format json) "+sql, parameters, nil, nil, nil)
	add(&batch, "select (1e6 * extract(epoch from "+snapshotTimeSQL+"))::int8")
	results, _, err := readAll(tx.conn.ExecBatch(ctx, &batch))
	if err != nil {
		return Outlook{}, err
	}
	var plans [1]struct{ Plan plan }
	micros, err := strconv.ParseInt(results[1], 10, 64)
	if err := errors.Join(err, json.Unmarshal([]byte(results[0]), &plans)); err != nil {
		return Outlook{}, err
	}
	top := plans[0].Plan
	outlook := Outlook{SnapshotAt: time.UnixMicro(micros), EstimatedRows: int64(min(top.Rows, math.MaxInt64>>1)), Cost: top.Cost}
	// The planner hopes that a limit is soon reached. With filters that match nothing, it never is.
	if s.Request.Limit > 0 && len(s.Filters) > 0 {
		for _, input := range top.Inputs {
			outlook.Cost = max(outlook.Cost, input.Cost)
		}
	}
	return outlook, nil
}

type plan struct {
	Rows     float64 `json:"Plan Rows"`
	Cost     float64 `json:"Total Cost"`
	Schema   string
	Relation string `json:"Relation Name"`
	Index    string `json:"Index Name"`
	Filter   string
	Inputs   []plan `json:"Plans"`
}

func (tx *transaction) stream(ctx context.Context, sql string, parameters [][]byte, onRow func([][]byte) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	// Sent together, the server lets go of its snapshot and locks as soon as the last row is out.
	var batch pgconn.Batch
	batch.ExecParams(sql, parameters, nil, nil, []int16{pgtype.BinaryFormatCode})
	add(&batch, "commit")
	results := tx.conn.ExecBatch(ctx, &batch)

	if results.NextResult() {
		rows := results.ResultReader()
		for rows.NextRow() {
			if err := onRow(rows.Values()); err != nil {
				stop() // or Close would read all the remaining rows
				_ = results.Close()
				return err
			}
		}
	}
	if err := results.Close(); err != nil {
		return classify(err)
	}
	return nil
}
