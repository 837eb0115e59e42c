package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/wire"
)

const (
	compareHeader = "case            rows     peer         ours s  peer s  speed-up  db CPU s: ours peer  worker CPU s  store CPU s  peak MB: ours peer  size"
	compareLine   = "%-15s %-8d %-12s %6.3f  %6.3f  %7.2fx  %14.2f %4.2f  %12.2f  %11.2f  %13.0f %4.0f  %4.2fx\n"
)

// sample is one run: its seconds on the clock and of each process's CPU, its peak memory, and its file's size.
type sample struct{ wall, database, worker, store, megabytes, bytes float64 }

// comparison is one case being run.
type comparison struct {
	*rig
	benchCase
	expected *digest
	// first is the file whose content was checked. Later ones need only be the same.
	first     *wire.Result
	peerBytes int64
}

// compare alternates the two pipelines, after one run of each that warms the caches.
func (r *rig) compare(ctx context.Context, chosen benchCase) (err error) {
	c := &comparison{rig: r, benchCase: chosen}
	if c.expected, err = r.expect(ctx, chosen); err != nil {
		return err
	}
	if err := r.restartWorker(ctx); err != nil {
		return err
	}
	peer, commands := r.peer(chosen)
	absent := missing(ctx, commands)
	runs := make([]struct{ ours, theirs sample }, 1+*pairs*max(1, c.pairs))
	for i := range runs {
		if runs[i].ours, err = c.runOurs(ctx); err == nil && absent == "" {
			runs[i].theirs, err = c.runPeer(ctx, commands)
		}
		if err := errors.Join(err, r.emptyBucket(ctx)); err != nil {
			return err
		}
	}
	figures := make([][]float64, 10)
	for _, run := range runs[1:] {
		o, t := run.ours, run.theirs
		for i, figure := range []float64{o.wall, t.wall, t.wall / o.wall, o.database, t.database, o.worker, o.store, peakMegabytes(r.worker.PID()), t.megabytes, o.bytes / t.bytes} {
			figures[i] = append(figures[i], figure)
		}
	}
	if absent != "" {
		_, err = fmt.Printf("%s: %.3f s in %.0f MB; the peer was skipped, since %s is not on the PATH\n", c.name, median(figures[0]), peakMegabytes(r.worker.PID()), absent)
		return err
	}
	line := []any{c.name, c.first.Rows, peer}
	for _, values := range figures {
		line = append(line, median(values))
	}
	_, err = fmt.Printf(compareLine, line...)
	return err
}

// runOurs is timed from the POST until the status says succeeded.
func (c *comparison) runOurs(ctx context.Context) (sample, error) {
	var report *wire.Report
	s, err := c.measure(func() (err error) { report, err = c.client.Run(ctx, c.wireRequest(), nil); return err })
	if err != nil {
		return s, err
	}
	if s.bytes = float64(report.Result.Bytes); c.first != nil && report.Result.SHA256 == c.first.SHA256 {
		return s, c.client.Download(ctx, report, io.Discard)
	}
	file := bytes.NewBuffer(make([]byte, 0, report.Result.Bytes+bytes.MinRead))
	if err := c.client.Download(ctx, report, file); err != nil {
		return s, err
	}
	got, err := read(c.benchCase, file.Bytes())
	if c.first = report.Result; err == nil && got.String() != c.expected.String() {
		err = fmt.Errorf("the report has %s, and PostgreSQL gives %s", got, c.expected)
	}
	return s, err
}

func (c *comparison) runPeer(ctx context.Context, commands [][]string) (sample, error) {
	var megabytes float64
	s, err := c.measure(func() (err error) { megabytes, err = c.runPipeline(ctx, c.benchCase, commands); return err })
	if err != nil {
		return s, err
	}
	object, stored, _, err := minio.Core{Client: c.stack.S3.Client}.GetObject(ctx, devstack.Bucket, peerKey, minio.GetObjectOptions{})
	if err != nil {
		return s, err
	}
	defer object.Close()
	if s.megabytes, s.bytes = megabytes, float64(stored.Size); stored.Size == c.peerBytes {
		return s, nil
	}
	file := make([]byte, stored.Size)
	if _, err := io.ReadFull(object, file); err != nil {
		return s, err
	}
	got, err := read(c.benchCase, file)
	if c.peerBytes = stored.Size; err == nil && got.lines != c.expected.lines {
		err = fmt.Errorf("the peer wrote %d lines of %d", got.lines, c.expected.lines)
	}
	return s, err
}

func (r *rig) measure(run func() error) (sample, error) {
	syscall.Sync() // or this run would pay for writing out the last one's files
	cpu := func() sample {
		return sample{database: cpuSeconds(r.stack.Postgres.PID()), worker: cpuSeconds(r.worker.PID()), store: cpuSeconds(r.stack.S3.PID())}
	}
	before, start := cpu(), time.Now()
	err := run()
	wall, after := time.Since(start).Seconds(), cpu()
	return sample{wall: wall, database: after.database - before.database, worker: after.worker - before.worker, store: after.store - before.store}, err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
