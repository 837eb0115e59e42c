package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spillway-reports/spillway/internal/devstack"
)

const peerKey = "peer"

func csvLines(sql string) string { return "copy (" + sql + ") to stdout (format csv, header)" }

// jsonLines picks a quote and a delimiter that never occur, or COPY would double each backslash.
func jsonLines(sql string) string {
	return "copy (select row_to_json(r) from (" + sql + `) r) to stdout (format csv, quote e'\x01', delimiter e'\x02')`
}

// peer is the commands of the pipeline that an engineer would otherwise write, and its name.
// It leaves values in PostgreSQL's own text forms, which costs it least.
func (r *rig) peer(c benchCase) (name string, commands [][]string) {
	sql := c.selectSQL(func(c column) string { return c.name })
	name, commands = "COPY", [][]string{r.psqlRunning(csvLines(sql))}
	switch c.request.Format + c.request.Compression {
	case "jsonl":
		name, commands[0] = "row_to_json", r.psqlRunning(jsonLines(sql))
	case "gzip":
		name, commands = "pigz", append(commands, []string{"pigz"})
	case "zstd":
		name, commands = "zstd", append(commands, []string{"zstd", "--quiet"})
	case "parquet":
		name, commands = "DuckDB", append(commands, []string{
			"duckdb", "-c",
			`copy (from read_csv('/dev/stdin', header = true, delim = ',', quote = '"', escape = '"')) to '/dev/stdout' (format parquet, compression zstd)`,
		})
	case "xlsx":
		name, commands[0] = "excelize", []string{r.self, "-excelize", sql}
	}
	upload := []string{"mc", "--config-dir", filepath.Join(r.stack.S3.Dir, "mc"), "--quiet", "pipe", "--part-size", "16MiB", "store/" + devstack.Bucket + "/" + peerKey}
	return name, append(commands, upload)
}

// missing names the first of the programs that is not installed, if any.
func missing(ctx context.Context, commands [][]string) string {
	for _, command := range commands {
		if _, err := exec.LookPath(command[0]); err != nil {
			return command[0]
		}
	}
	// Midnight Commander is also called mc.
	if version, _ := exec.CommandContext(ctx, "mc", "--version").Output(); !bytes.Contains(version, []byte("MinIO")) {
		return "MinIO's mc"
	}
	return ""
}

func (r *rig) psqlRunning(sql string) []string {
	return []string{r.psql, "--no-psqlrc", "--command", sql, r.sourceURL}
}

func (r *rig) command(ctx context.Context, c benchCase, args []string) *exec.Cmd {
	store, cmd := r.stack.S3, exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "PGTZ="+c.wireRequest().Timezone, "SPILLWAY_SOURCE_URL="+r.sourceURL,
		fmt.Sprintf("MC_HOST_store=http://%s:%s@%s", store.AccessKey, store.SecretKey, store.Addr))
	return cmd
}

// runPipeline gives the sum of its programs' peak memory.
func (r *rig) runPipeline(ctx context.Context, c benchCase, commands [][]string) (megabytes float64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var started []*exec.Cmd
	var input io.Reader
	for i, args := range commands {
		cmd := r.command(ctx, c, args)
		if cmd.Stdin = input; i < len(commands)-1 {
			input, err = cmd.StdoutPipe()
		}
		if err := errors.Join(err, cmd.Start()); err != nil {
			return 0, err
		}
		started = append(started, cmd)
	}
	ended, peaks := make(chan error), make([]float64, len(started))
	go func() {
		var err error
		for _, cmd := range started {
			if err = errors.Join(err, cmd.Wait()); err != nil {
				cancel()
			}
		}
		ended <- err
	}()
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-tick:
			for i, cmd := range started {
				if peak := peakMegabytes(cmd.Process.Pid); peak > peaks[i] {
					megabytes, peaks[i] = megabytes+peak-peaks[i], peak
				}
			}
		case err := <-ended:
			return megabytes, err
		}
	}
}
