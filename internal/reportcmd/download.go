package reportcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

func downloadCommand() *cobra.Command {
	return withOutput(command("download ID", "Wait for a report, and save its file", func(s *session, args []string) error {
		report, err := s.api.Watch(s.Context(), args[0], s.status.progress(""))
		if err != nil {
			return err
		}
		if err := s.checkOutput(report.Request); err != nil {
			return err
		}
		return s.save(s.Context(), report, string(s.output()))
	}))
}

func withOutput(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringP("output", "o", "", "a file, a folder, or - for standard output (default: the report's own name, here)")
	return cmd
}

func (s *session) output() destination {
	path := s.Flag("output").Value.String()
	if path == "/dev/stdout" || path == "/dev/fd/1" {
		return standardOutput
	}
	return destination(path)
}

func isPlainText(request wire.Request) bool {
	return request.Compression == "none" && format.Named(request.Format).Compressible
}

// checkOutput finds out now, and not once a report has been paid for, whether its file can be saved.
func (s *session) checkOutput(request wire.Request) error {
	to, path := s.output(), string(s.output())
	switch {
	case to == standardOutput && s.wantsJSON():
		return shell.Usagef("--json and -o - would both write to standard output")
	case to == standardOutput && isTerminal(os.Stdout) && !isPlainText(request):
		return shell.Usagef("the file is not text, and standard output is a terminal")
	case to.isFolder():
		path = filepath.Join(path, "report")
	}
	if err := to.suits(request); err != nil {
		return err
	}
	if isStream(path) { // opening a pipe would end its reader
		return nil
	}
	trial, err := create(path)
	if err == nil {
		trial.discard()
	}
	return err
}

// save writes the report's file to path, or in it if that is a folder.
func (s *session) save(ctx context.Context, report *wire.Report, path string) error {
	if destination(path).isFolder() {
		path = filepath.Join(path, filepath.Base(report.Result.Filename))
	}
	file, err := create(path)
	if err != nil {
		return err
	}
	defer file.discard()
	if err := s.fetch(ctx, report, file); err != nil {
		return err
	}
	if err := file.commit(); err != nil {
		return err
	}
	return s.saved(path, report)
}

func (s *session) fetch(ctx context.Context, report *wire.Report, w io.Writer) error {
	if s.status.clear(); s.output() != standardOutput || !isTerminal(os.Stdout) {
		w = io.MultiWriter(w, s.status.meter(report.Result.Bytes))
	}
	return s.api.Download(ctx, report, w)
}

// saved tells a script a file's name only if the script did not choose it.
func (s *session) saved(path string, reports ...*wire.Report) (err error) {
	var rows int64
	for _, report := range reports {
		if rows += report.Result.Rows; s.wantsJSON() && err == nil {
			err = s.printJSON(report)
		}
	}
	if s.output() != standardOutput {
		s.status.keep("Saved %s rows in %s", humanize.Comma(rows), path)
	}
	if path != string(s.output()) && !s.wantsJSON() && (!s.status.onTerminal || !isTerminal(os.Stdout)) {
		_, err = fmt.Fprintln(s.OutOrStdout(), path)
	}
	return err
}
