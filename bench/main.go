// Command bench times reports through the built programs, side by side with COPY piped into `mc pipe`.
// docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"
)

var (
	only  = flag.String("only", "", "the one case to run")
	rows  = flag.Int("rows", 5_000_000, "rows in the table")
	pairs = flag.Int("pairs", 5, "timed pairs of runs for each case")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if os.Getenv(bareVariable) != "" {
		return serveBare(ctx)
	}
	chosen := slices.DeleteFunc(cases, func(c benchCase) bool { return *only != "" && c.name != *only })
	if *only == "flood" {
		*rows = 1
	} else if len(chosen) == 0 {
		return fmt.Errorf("there is no case called %s", *only)
	}
	fmt.Fprintf(os.Stderr, "Loading %d rows.\n", *rows)
	var r rig
	defer r.close()
	if err := r.start(ctx, *rows); err != nil {
		return err
	}
	if *only == "" || *only == "flood" {
		line, err := r.compareFlood(ctx, *pairs)
		if fmt.Println(line); err != nil || len(chosen) == 0 {
			return err
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "case\trows\tours s\tpeer s\tspeed-up\tour db CPU s\tpeer db CPU s\tworker CPU s\tstore CPU s\tworker peak MB")
	for _, c := range chosen {
		fmt.Fprintf(os.Stderr, "Running %s.\n", c.name)
		line, err := r.compare(ctx, c, *pairs*max(1, c.pairs))
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Fprintln(table, line)
	}
	if r.mc == "" {
		fmt.Fprintln(os.Stderr, "The peer was skipped: it needs MinIO's mc on the PATH (conda-forge has it as minio-client).")
	}
	return table.Flush()
}

// compare alternates the two pipelines, after one run of each that warms the caches.
func (r *rig) compare(ctx context.Context, c benchCase, pairs int) (string, error) {
	expected, err := r.expect(ctx, c)
	if err != nil {
		return "", err
	}
	if err := r.restartWorker(ctx); err != nil {
		return "", err
	}
	ours, theirs := make([]sample, 1+pairs), make([]sample, 1+pairs)
	for i := range ours {
		if ours[i], err = r.runOurs(ctx, c, expected); err != nil {
			return "", err
		}
		if r.mc != "" {
			if theirs[i], err = r.runPeer(ctx, c, expected); err != nil {
				return "", err
			}
		}
	}
	figure := func(format string, of func(ours, theirs sample) float64) string {
		values := make([]float64, pairs)
		for i := range values {
			values[i] = of(ours[1+i], theirs[1+i])
		}
		return fmt.Sprintf(format, median(values))
	}
	peerWall, speedUp, peerCPU := "skipped", "-", "-"
	if r.mc != "" {
		peerWall = figure("%.3f", func(_, t sample) float64 { return t.wall })
		speedUp = figure("%.2fx", func(o, t sample) float64 { return t.wall / o.wall })
		peerCPU = figure("%.2f", func(_, t sample) float64 { return t.database })
	}
	return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%.0f", c.name, expected.rows,
		figure("%.3f", func(o, _ sample) float64 { return o.wall }), peerWall, speedUp,
		figure("%.2f", func(o, _ sample) float64 { return o.database }), peerCPU,
		figure("%.2f", func(o, _ sample) float64 { return o.worker }),
		figure("%.2f", func(o, _ sample) float64 { return o.store }), peakMegabytes(r.worker.PID())), nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
