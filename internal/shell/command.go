package shell

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
)

// ExitUsage is the exit code of a command that cannot be run as it was typed.
const ExitUsage = 2

// ExitError is an error with an exit code other than 1.
type ExitError struct {
	error
	Code int
}

func (e ExitError) Unwrap() error { return e.error }

// Exit gives err that exit code.
func Exit(code int, err error) error { return ExitError{err, code} }

// Usagef is an error with ExitUsage.
func Usagef(format string, args ...any) error { return Exit(ExitUsage, fmt.Errorf(format, args...)) }

// Command takes its arguments from the words of use after the first. Those in brackets are optional.
func Command(use, summary string, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	most := strings.Count(use, " ")
	least := most - strings.Count(use, "[")
	return &cobra.Command{Use: use, Short: summary, RunE: run, Args: func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return Usagef("usage: %s", cmd.UseLine())
		}
		return nil
	}}
}

// PrintTable aligns its rows' cells.
func PrintTable(out io.Writer, rows [][]any) error {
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
