package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/shell"
)

const runningShown, tenantsShown = 50, 10

func statusCommand() *cobra.Command {
	return controlCommand("status", "Show the backlog, what is running, and today's heaviest and most refused tenants", showStatus)
}

// section is a title, and a table whose first row is its header.
type section struct {
	title string
	rows  [][]any
}

func sectionOf[Row any](title string, header []any, rows []Row, cells func(Row) []any) section {
	s := section{title, [][]any{header}}
	for _, row := range rows {
		s.rows = append(s.rows, cells(row))
	}
	return s
}

func showStatus(cmd *cobra.Command, db *controldb.DB, _ []string) error {
	backlog, err := operatorsService(db, nil).Backlog(cmd.Context())
	if err != nil {
		return err
	}
	sections := []section{sectionOf("Backlog", []any{"STATE", "REPORTS", "OLDEST", "MEANING"}, backlog, func(s reports.Stage) []any {
		return []any{s.State, s.Reports, s.Oldest.Round(time.Second), s.Meaning}
	})}
	more, err := controldb.Get(cmd.Context(), db, readSections)
	if err != nil {
		return err
	}
	for _, s := range append(sections, more...) {
		if len(s.rows) == 1 {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: none\n\n", s.title)
			continue
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s:\n", s.title)
		if err := shell.PrintTable(cmd.OutOrStdout(), append(s.rows, nil)); err != nil {
			return err
		}
	}
	return nil
}

func readSections(ctx context.Context, q *sqlgen.Queries) ([]section, error) {
	pauses, pausesErr := q.ListPauses(ctx)
	running, runningErr := q.ListRunning(ctx, runningShown)
	heaviest, heaviestErr := q.ListHeaviest(ctx, tenantsShown)
	refused, refusedErr := q.ListMostRefused(ctx, tenantsShown)
	return []section{
		sectionOf("Paused", []any{"DATASET", "SINCE"}, pauses, func(p sqlgen.Pause) []any { return []any{cmp.Or(p.Dataset, "(all)"), p.CreatedAt} }),
		sectionOf("Running, the longest first", []any{"ID", "TENANT", "DATASET", "FOR", "ROWS", "SIZE"}, running, func(r sqlgen.ListRunningRow) []any {
			return []any{r.ID, r.TenantID, r.Dataset, r.RunningFor.Round(time.Second), r.RowCount, humanize.IBytes(uint64(r.ByteCount))}
		}),
		sectionOf("Heaviest today (UTC)", []any{"TENANT", "COMPUTE", "REPORTS", "SIZE"}, heaviest, func(u sqlgen.ListHeaviestRow) []any {
			return []any{u.TenantID, u.Compute.Round(time.Millisecond), u.Reports, humanize.IBytes(uint64(u.Bytes))}
		}),
		sectionOf("Most refused today (UTC)", []any{"TENANT", "429S"}, refused, func(r sqlgen.ListMostRefusedRow) []any { return []any{r.TenantID, r.Calls} }),
	}, errors.Join(pausesErr, runningErr, heaviestErr, refusedErr)
}
