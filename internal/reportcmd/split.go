package reportcmd

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

// runSplit makes one file where the windows' files can simply follow one another, and otherwise one for each.
func (s *session) runSplit(request wire.Request, windows []wire.Window) error {
	to := s.output()
	isPlainRows := len(request.GroupBy)+len(request.Aggregates)+len(request.OrderBy) == 0 && request.Limit == 0
	switch {
	case isPlainRows && isPlainText(request) && !to.isFolder():
		return s.runJoined(request, windows)
	case to == standardOutput:
		return shell.Usagef("only plain rows of uncompressed csv or jsonl can be joined for -o -; give a file or a folder")
	}
	return s.eachWindow(request, windows, func(ctx context.Context, report *wire.Report) error {
		path := string(to)
		if to.isFolder() && request.Name != "" { // without a name, its dates are in it already
			path = filepath.Join(path, filepath.Base(report.Result.Filename))
		}
		if !destination(path).isFolder() {
			named, _ := destination(path).kind()
			stem := named.stem
			path = fmt.Sprintf("%s_%.[2]*[3]s_%.[2]*[4]s%s", stem, len(time.DateOnly), report.Request.From, report.Request.To, path[len(stem):])
		}
		return s.save(ctx, report, path)
	})
}

func (s *session) runJoined(request wire.Request, windows []wire.Window) error {
	file, err := create(string(s.output()))
	if err != nil {
		return err
	}
	defer file.discard()
	var reports []*wire.Report
	if err := s.eachWindow(request, windows, func(ctx context.Context, report *wire.Report) error {
		reports = append(reports, report)
		return s.fetch(ctx, report, &headerless{w: file, pastHeader: len(reports) == 1 || request.Format != "csv"})
	}); err != nil {
		for _, report := range reports {
			err = fmt.Errorf("%w\n%s to %s was made, and can still be downloaded as %s", err, report.Request.From, report.Request.To, report.ID)
		}
		return err
	}
	if err := file.commit(); err != nil {
		return err
	}
	return s.saved(string(s.output()), reports...)
}

// eachWindow calls take for one report at a time, in order. The first error cancels those that are running.
func (s *session) eachWindow(request wire.Request, windows []wire.Window, take func(context.Context, *wire.Report) error) error {
	parallel, err := s.parallelism(request, len(windows))
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(s.Context())
	running.SetLimit(parallel)
	previous := make(chan struct{})
	close(previous)
	for i, window := range windows {
		request, turn, taken := request, previous, make(chan struct{})
		request.From, request.To, previous = window.From, window.To, taken
		running.Go(func() error {
			report, err := s.api.Run(ctx, request, s.status.progress(fmt.Sprintf("%d of %d, ", i+1, len(windows))))
			if err != nil {
				return fmt.Errorf("%s to %s: %w", window.From, window.To, s.ended(report, err))
			}
			select {
			case <-turn:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err = take(ctx, report); err == nil {
				close(taken)
			}
			return err
		})
	}
	return running.Wait()
}

// parallelism also refuses to spend the day's quota on a range that it cannot finish.
func (s *session) parallelism(request wire.Request, reports int) (int, error) {
	asked, _ := s.Flags().GetInt("parallel")
	usage, err := s.api.Usage(s.Context())
	if err != nil {
		return 0, err
	}
	if left := max(0, int(usage.ReportsPerDay.Limit-usage.ReportsPerDay.Used)); reports > left && request.ReuseWithin == 0 {
		return 0, shell.Exit(exitLimited, fmt.Errorf("the range takes %d reports, and reports_per_day leaves %d today; none was submitted", reports, left))
	}
	if s.status.clear(); asked > usage.Concurrency {
		s.PrintErrf("Warning: the plan runs %d reports at once (concurrency), so --parallel %d would only queue the rest. Using %[1]d.\n", usage.Concurrency, asked)
	}
	return min(asked, usage.Concurrency), nil
}

// headerless drops a CSV file's first record.
type headerless struct {
	w                    io.Writer
	inQuotes, pastHeader bool
}

func (h *headerless) Write(data []byte) (int, error) {
	rest := data
	for ; !h.pastHeader && len(rest) > 0; rest = rest[1:] {
		h.inQuotes = h.inQuotes != (rest[0] == '"')
		h.pastHeader = rest[0] == '\n' && !h.inQuotes
	}
	_, err := h.w.Write(rest)
	return len(data), err
}
