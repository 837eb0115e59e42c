// Command bench times reports through the built programs, side by side with what an engineer would
// otherwise use. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

var (
	only        = flag.String("only", "", "the cases to run, with commas between")
	rows        = flag.Int("rows", 5_000_000, "rows in the largest table")
	pairs       = flag.Int("pairs", 5, "timed pairs of runs for each case")
	excelizeSQL = flag.String("excelize", "", "be the peer that writes this query as a workbook")
)

// trials are the measures that are not one report beside a peer.
var trials = []trial{
	{"download", (*rig).compareDownloads},
	{"memory", (*rig).compareMemory},
	{"many-small", (*rig).countSmallReports},
	{"flood", (*rig).compareFlood},
	{"million", (*rig).compareWithHistory},
}

type trial struct {
	name string
	run  func(*rig, context.Context) error
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	var err error
	switch {
	case os.Getenv(bareVariable) != "":
		err = serveBare(ctx)
	case *excelizeSQL != "":
		err = writeWithExcelize(ctx, *excelizeSQL)
	default:
		err = runChosen(ctx)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runChosen(ctx context.Context) error {
	var all []trial
	for _, c := range cases {
		all = append(all, trial{c.name, func(r *rig, ctx context.Context) error { return r.compare(ctx, c) }})
	}
	all = append(all, trials...)
	var known []string
	for _, t := range all {
		known = append(known, t.name)
	}
	chosen := known
	if *only != "" {
		chosen = strings.Split(*only, ",")
	}
	needed, hasCase := []*table{orders}, false
	for _, name := range chosen {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("there is no case called %s; use one of %s", name, strings.Join(known, ", "))
		}
		if hasCase = hasCase || i < len(cases); i < len(cases) && !slices.Contains(needed, cases[i].table) {
			needed = append(needed, cases[i].table)
		}
	}

	fmt.Fprintf(os.Stderr, "Loading %d rows.\n", *rows)
	var r rig
	defer r.close()
	if err := r.start(ctx, needed); err != nil {
		return err
	}
	if hasCase {
		fmt.Println(compareHeader)
	}
	for _, t := range all {
		if slices.Contains(chosen, t.name) {
			if err := t.run(&r, ctx); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return nil
}
