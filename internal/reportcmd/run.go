package reportcmd

import (
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

var anyExtension = regexp.MustCompile(`\.[A-Za-z]\w*$`)

func runCommand() *cobra.Command {
	cmd := withOutput(command("run [TYPE]", "Ask for a report, wait for it, and save its file", (*session).run))
	cmd.Example = `  spillway report run orders --from 2026-01-01 --to 2026-03-31 --where 'total>=100' -o q1.xlsx
  spillway report run orders --from 2025-01-01 --to 2025-12-31 --split -o 2025.csv
  spillway report run --request weekly.json -o - | head`
	cmd.ValidArgsFunction = completeNames
	addRequestFlags(cmd)
	cmd.Flags().Bool("split", false, "fetch a range that is too long as consecutive reports")
	cmd.Flags().Int("parallel", 1, "with --split, how many reports to run at once")
	return cmd
}

func (s *session) run(args []string) error {
	d, err := s.draft(args)
	if err != nil {
		return err
	}
	if err := s.followOutputName(d); err != nil {
		return err
	}
	request, windows, err := s.check(d)
	if err != nil {
		return err
	}
	if err := s.checkOutput(request); err != nil {
		return err
	}
	if len(windows) > 0 {
		return s.runSplit(request, windows)
	}
	report, err := s.api.Run(s.Context(), request, s.status.progress(""))
	if err != nil {
		return s.ended(report, err)
	}
	return s.save(s.Context(), report, string(s.output()))
}

// ended gives a script the report that made no file, too.
func (s *session) ended(report *wire.Report, err error) error {
	if report != nil && s.wantsJSON() {
		return errors.Join(err, s.printJSON(report))
	}
	return err
}

func (s *session) followOutputName(d draft) error {
	to := s.output()
	if err := to.suits(wire.Request{Format: s.Flag("format").Value.String(), Compression: s.Flag("compression").Value.String()}); err != nil {
		return err
	}
	wanted, _ := to.kind()
	for field, value := range map[string]string{"format": wanted.format, "compression": wanted.compression} {
		if value != "" {
			d.set(field, value)
		}
	}
	if extension := anyExtension.FindString(wanted.stem); d["format"] == nil && extension != "" && !strings.EqualFold(extension, ".txt") {
		return shell.Usagef("there is no format for %s files; end the name with .csv, .tsv, .jsonl, .parquet or .xlsx, or give --format", extension)
	}
	options := draft{}
	if wanted.isTabbed && (d["csv"] == nil || json.Unmarshal(d["csv"], &options) == nil) && options != nil && options["delimiter"] == nil {
		options.set("delimiter", "\t")
		d.set("csv", options)
	}
	return nil
}

// check gives the request as the server reads it. With --split, a range that is too long gives its windows too.
func (s *session) check(d draft) (request wire.Request, windows []wire.Window, err error) {
	split, _ := s.Flags().GetBool("split")
	if parallel, _ := s.Flags().GetInt("parallel"); parallel < 1 || parallel > 1 && !split {
		return request, nil, shell.Usagef("--parallel must be at least 1, and applies only with --split")
	}
	checked, err := s.api.DryRun(s.Context(), encode(d))
	if problem, ok := errors.AsType[*wire.Problem](err); ok && split && len(problem.Windows) > 0 {
		windows = problem.Windows
		d.set("to", windows[0].To)
		checked, err = s.api.DryRun(s.Context(), encode(d))
	}
	if err != nil {
		return request, nil, err
	}
	return checked.Request, windows, nil
}
