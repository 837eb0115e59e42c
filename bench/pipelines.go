package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/wire"
)

// expectation is what PostgreSQL itself says that a case's file holds.
type expectation struct {
	rows   int64
	sha256 string
}

// lineCounter counts rows, since no value in the table has a line break.
type lineCounter int64

func (n *lineCounter) Write(data []byte) (int, error) {
	*n += lineCounter(bytes.Count(data, []byte("\n")))
	return len(data), nil
}

func (r *rig) copyOut(ctx context.Context, c benchCase, sql string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.psql, "--no-psqlrc", "--command", sql, r.env["SPILLWAY_SOURCE_URL"])
	cmd.Env, cmd.Stderr = append(os.Environ(), "PGTZ="+c.wireRequest().Timezone), os.Stderr
	return cmd
}

func (r *rig) expect(ctx context.Context, c benchCase) (expectation, error) {
	var lines lineCounter
	hash := sha256.New()
	cmd := r.copyOut(ctx, c, c.expectedSQL())
	cmd.Stdout = io.MultiWriter(hash, &lines)
	err := cmd.Run()
	return expectation{int64(lines) - 1, hex.EncodeToString(hash.Sum(nil))}, err
}

// runOurs is timed from the POST until the status says succeeded.
func (r *rig) runOurs(ctx context.Context, c benchCase, expected expectation) (sample, error) {
	var report *wire.Report
	s, err := r.measure(func() (err error) {
		if report, err = r.client.Submit(ctx, c.wireRequest()); err == nil {
			report, err = r.client.Wait(ctx, report.ID)
		}
		return err
	})
	if err != nil {
		return s, err
	}
	if got := (expectation{report.Result.Rows, report.Result.SHA256}); got != expected {
		return s, fmt.Errorf("the report is %v, and PostgreSQL gives %v", got, expected)
	}
	return s, errors.Join(r.client.Download(ctx, report, io.Discard), r.emptyBucket(ctx))
}

func (r *rig) runPeer(ctx context.Context, c benchCase, expected expectation) (sample, error) {
	const key = "peer.csv"
	store := r.stack.S3
	psql := r.copyOut(ctx, c, c.peerSQL())
	mc := exec.CommandContext(ctx, r.mc, "--config-dir", filepath.Join(store.Dir, "mc"), "--quiet", "pipe", "--part-size", "16MiB", "store/"+devstack.Bucket+"/"+key)
	mc.Env, mc.Stderr = append(os.Environ(), fmt.Sprintf("MC_HOST_store=http://%s:%s@%s", store.AccessKey, store.SecretKey, store.Addr)), os.Stderr

	s, err := r.measure(func() (err error) {
		if mc.Stdin, err = psql.StdoutPipe(); err != nil {
			return err
		}
		if err := psql.Start(); err != nil {
			return err
		}
		if err = mc.Run(); err != nil {
			_ = psql.Process.Kill()
		}
		return errors.Join(err, psql.Wait())
	})
	if err != nil {
		return s, err
	}
	object, err := store.Client.GetObject(ctx, devstack.Bucket, key, minio.GetObjectOptions{})
	if err != nil {
		return s, err
	}
	defer object.Close()
	var lines lineCounter
	if _, err := io.Copy(&lines, object); err != nil || int64(lines)-1 != expected.rows {
		return s, errors.Join(fmt.Errorf("the peer wrote %d rows of %d", lines-1, expected.rows), err)
	}
	return s, r.emptyBucket(ctx)
}

func (r *rig) emptyBucket(ctx context.Context) error {
	keys, _, err := r.stack.S3.Contents(ctx, "")
	for _, key := range keys {
		err = errors.Join(err, r.stack.S3.Client.RemoveObject(ctx, devstack.Bucket, key, minio.RemoveObjectOptions{}))
	}
	return err
}

// sample is one run's seconds: on the clock, and of each process's CPU.
type sample struct{ wall, database, worker, store float64 }

func (r *rig) measure(run func() error) (sample, error) {
	syscall.Sync() // or this run would pay for writing out the last one's files
	cpu := func() sample {
		return sample{database: cpuSeconds(r.stack.Postgres.PID()), worker: cpuSeconds(r.worker.PID()), store: cpuSeconds(r.stack.S3.PID())}
	}
	before, start := cpu(), time.Now()
	err := run()
	wall, after := time.Since(start).Seconds(), cpu()
	return sample{wall, after.database - before.database, after.worker - before.worker, after.store - before.store}, err
}
