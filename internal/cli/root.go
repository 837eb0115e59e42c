// Package cli is the commands of `spillway`.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/app"
	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/controldb"
)

// Main runs the command line, and gives its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// With SIGPIPE caught, `spillway dev | head` still stops its servers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := group("spillway", "Operate Spillway, a report service for PostgreSQL",
		migrateCommand(), tenantCommand(), keyCommand(), userCommand(), catalogCommand(), devCommand())
	root.SilenceUsage, root.SilenceErrors = true, true
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "spillway:", err)
		return 1
	}
	return 0
}

// group fails on an unknown subcommand, where cobra alone would print help and succeed.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// controlCommand is a command that works on the control database. The words of use after the
// first are its arguments, optional if in brackets.
func controlCommand(use, summary string, run func(cmd *cobra.Command, db *controldb.DB, args []string) error) *cobra.Command {
	most := strings.Count(use, " ")
	least := most - strings.Count(use, "[")
	return &cobra.Command{Use: use, Short: summary, Args: func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}, RunE: func(cmd *cobra.Command, args []string) error {
		settings, err := config.Read[config.Control](config.FromOS())
		if err != nil {
			return err
		}
		db, err := app.OpenControl(settings)
		if err != nil {
			return err
		}
		defer db.Close()
		return run(cmd, db, args)
	}}
}

func migrateCommand() *cobra.Command {
	return controlCommand("migrate", "Create or upgrade the control schema", func(cmd *cobra.Command, db *controldb.DB, _ []string) error {
		applied, err := db.Migrate(cmd.Context())
		if err == nil {
			cmd.PrintErrf("The schema is up to date. Migrations applied: %d.\n", applied)
		}
		return err
	})
}

// printTable aligns its rows' cells.
func printTable(out io.Writer, rows [][]any) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if t, isTime := cell.(time.Time); isTime {
				cell = t.UTC().Format(time.RFC3339)
			}
			cells[i] = fmt.Sprint(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
