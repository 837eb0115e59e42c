package reportcmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

const largestPage = 100

func listCommand() *cobra.Command {
	var status, scheduleID string
	var limit int
	cmd := command("list", "List reports, newest first", func(s *session, _ []string) error {
		if limit < 0 {
			return shell.Usagef("--limit must be 0 or more")
		}
		options := client.ListOptions{Status: wire.Status(strings.Replace(strings.ToLower(status), "cancelled", "canceled", 1)), ScheduleID: scheduleID, PageSize: min(cmp.Or(limit, largestPage), largestPage)}
		return s.list(options, limit)
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Flags().StringVar(&status, "status", "", "only those that are queued, running, succeeded, failed, canceled or expired")
	cmd.Flags().StringVar(&scheduleID, "schedule", "", "only those of this schedule")
	cmd.Flags().IntVar(&limit, "limit", 20, "how many; 0 for all")
	offer(cmd, "status", "queued", "running", "succeeded", "failed", "canceled", "expired")
	return cmd
}

func (s *session) list(options client.ListOptions, limit int) error {
	rows := [][]any{{"ID", "STATUS", "TYPE", "FROM", "TO", "FORMAT", "ROWS", "SIZE", "CREATED"}}
	for report, err := range s.api.List(s.Context(), options) {
		if err == nil && s.wantsJSON() {
			err = s.printJSON(&report)
		}
		if err != nil {
			return err
		}
		asked := report.Request
		rows = append(rows, []any{
			report.ID, report.Status, asked.Type, cmp.Or(asked.From, "-"), cmp.Or(asked.To, "-"), asked.Format,
			report.Progress.Rows, size(report.Progress.Bytes), report.CreatedAt,
		})
		if len(rows)-1 == limit {
			break
		}
	}
	if s.status.clear(); s.wantsJSON() {
		return nil
	}
	return shell.PrintTable(s.OutOrStdout(), rows)
}

func showCommand() *cobra.Command {
	return command("show ID", "Show how a report stands", func(s *session, args []string) error {
		return s.describe(s.api.Get(s.Context(), args[0]))
	})
}

func cancelCommand() *cobra.Command {
	return command("cancel ID", "Stop a report, unless it has finished", func(s *session, args []string) error {
		return s.describe(s.api.Cancel(s.Context(), args[0]))
	})
}

func (s *session) describe(report *wire.Report, err error) error {
	if s.status.clear(); err != nil {
		return err
	} else if s.wantsJSON() {
		return s.printJSON(report)
	}
	rows := [][]any{{"id", report.ID}, {"status", report.Status}, {"type", report.Request.Type}}
	if report.Range != nil {
		rows = append(rows, []any{"range", fmt.Sprintf("%s to %s, %s", report.Request.From, report.Request.To, report.Request.Timezone)})
	}
	rows = append(rows, []any{"created", report.CreatedAt}, []any{"rows", report.Progress.Rows}, []any{"size", size(report.Progress.Bytes)})
	if result := report.Result; result != nil {
		rows = append(rows, []any{"file", result.Filename}, []any{"sha256", result.SHA256}, []any{"snapshot", result.SnapshotAt}, []any{"expires", *report.ExpiresAt})
	}
	if report.Error != nil {
		rows = append(rows, []any{"error", report.Error})
	}
	return shell.PrintTable(s.OutOrStdout(), rows)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
