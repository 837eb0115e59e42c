package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/devstack"
)

var (
	//go:embed orders.sql
	ordersSQL string
	//go:embed spillway.yaml
	configText []byte
)

// rig is the servers and programs under test.
type rig struct {
	stack       *devstack.Stack
	api, worker *devstack.Program
	env         map[string]string
	client      *client.Client
	// mc is empty if the peer is not installed.
	mc, psql string
}

func (r *rig) start(ctx context.Context, rows int) (err error) {
	if r.psql, err = devstack.FindProgram("psql"); err != nil {
		return err
	}
	r.mc = findMinioClient(ctx)
	// Memory enough to hold the table, so that neither side reads the disk.
	if r.stack, err = devstack.Start(ctx, "shared_buffers=2GB", "max_wal_size=4GB", "maintenance_work_mem=512MB"); err != nil {
		return err
	}
	sourceURL, err := r.stack.Postgres.CreateDatabase(ctx, "source")
	if err != nil {
		return err
	}
	for _, script := range []string{strings.ReplaceAll(ordersSQL, ":rows", strconv.Itoa(rows)), "vacuum (freeze, analyze) orders", "checkpoint"} {
		if err := devstack.Exec(ctx, sourceURL, script); err != nil {
			return err
		}
	}
	configPath := filepath.Join(r.stack.Redis.Dir, "spillway.yaml")
	if err := os.WriteFile(configPath, configText, 0o600); err != nil {
		return err
	}
	r.env = r.stack.Env(r.stack.Postgres.URL("postgres"), sourceURL, configPath)

	if _, err := r.spillway(ctx, "migrate"); err != nil {
		return err
	}
	key, err := r.createTenant(ctx, tenant, "default")
	if err != nil {
		return err
	}
	if r.api, err = devstack.StartProgram(ctx, "api", r.env); err != nil {
		return err
	}
	r.client = client.New(r.api.URL(), key)
	return nil
}

func (r *rig) spillway(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "spillway", args...)
	cmd.Env = devstack.Environ(r.env)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

func (r *rig) createTenant(ctx context.Context, id, plan string) (key string, err error) {
	if _, err := r.spillway(ctx, "tenant", "create", id, "--plan", plan); err != nil {
		return "", err
	}
	return r.spillway(ctx, "key", "create", id)
}

// findMinioClient does not take Midnight Commander, which is also called mc.
func findMinioClient(ctx context.Context) string {
	version, err := exec.CommandContext(ctx, "mc", "--version").Output()
	if err != nil || !bytes.Contains(version, []byte("MinIO")) {
		return ""
	}
	return "mc"
}

// restartWorker makes its peak memory that of one case.
func (r *rig) restartWorker(ctx context.Context) (err error) {
	if r.worker != nil {
		r.worker.Close()
	}
	r.worker, err = devstack.StartProgram(ctx, "worker", r.env)
	return err
}

func (r *rig) close() {
	for _, program := range []*devstack.Program{r.worker, r.api} {
		if program != nil {
			program.Close()
		}
	}
	if r.stack != nil {
		r.stack.Close()
	}
}
