package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/spillway-reports/spillway/internal/app"
	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/demo"
	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/tenants"
)

// dev is one run of `spillway dev`.
type dev struct {
	sourceURL, configPath, tenant, listen string
	tour                                  bool

	env     config.Environment
	envPath string
	api     config.API
	worker  config.Worker
	// example is a request that should find rows.
	example string
	key     string
}

func devCommand() *cobra.Command {
	var d dev
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run everything on this machine, on a sample shop or on your own database",
		Long: "Starts private PostgreSQL, Redis and S3 servers, the API and a worker, all on loopback.\n" +
			"Ctrl-C stops them and deletes their data. A database given with --source is only read.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})))
			if err := d.run(cmd); cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&d.sourceURL, "source", "", "the URL of your database")
	cmd.Flags().StringVar(&d.configPath, "config", "", "its spillway.yaml")
	cmd.Flags().StringVar(&d.tenant, "tenant", "", "the tenant to print a key for (default: one that has rows)")
	cmd.Flags().StringVar(&d.listen, "listen", "", "the API's address (default: a free port)")
	cmd.Flags().BoolVar(&d.tour, "demo", false, "do what a tenant of the sample shop does, and stop")
	cmd.MarkFlagsMutuallyExclusive("config", "demo")
	cmd.MarkFlagsMutuallyExclusive("source", "demo")
	return cmd
}

func (d *dev) run(cmd *cobra.Command) error {
	if d.sourceURL != "" || d.configPath != "" {
		d.configPath = cmp.Or(d.configPath, "spillway.yaml")
		if d.sourceURL = cmp.Or(d.sourceURL, os.Getenv("SPILLWAY_SOURCE_URL")); d.sourceURL == "" {
			return errors.New("--config needs the database that it describes: give --source, or set SPILLWAY_SOURCE_URL")
		}
		if _, err := config.Load(d.configPath); err != nil {
			return err
		}
	}
	cmd.PrintErrln("Starting PostgreSQL, Redis, versitygw, the API and a worker on loopback.")
	stack, err := devstack.Start(cmd.Context())
	if err != nil {
		return err
	}
	defer cmd.PrintErrln("Stopped everything.")
	defer stack.Close()
	dir, err := os.MkdirTemp("", "spillway-dev-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return d.configure(ctx, stack, dir) }, d.chooseExample, d.createTenant,
	} {
		if err := step(cmd.Context()); err != nil {
			return err
		}
	}
	return d.serve(cmd)
}

func (d *dev) configure(ctx context.Context, stack *devstack.Stack, dir string) (err error) {
	if d.sourceURL == "" {
		d.configPath, d.tenant = filepath.Join(dir, "spillway.yaml"), cmp.Or(d.tenant, demo.Tenant)
		if d.sourceURL, err = demo.CreateShop(ctx, stack.Postgres, d.configPath); err != nil {
			return err
		}
	}
	controlURL, err := stack.Postgres.CreateDatabase(ctx, "control")
	if err != nil {
		return err
	}
	configPath, err := filepath.Abs(d.configPath)
	if err != nil {
		return err
	}
	d.env, d.envPath = stack.Env(controlURL, d.sourceURL, configPath), filepath.Join(dir, "env.sh")

	var errs [6]error
	d.api, errs[0] = config.Read[config.API](d.env)
	d.worker, errs[1] = config.Read[config.Worker](d.env)
	d.api.Listen, errs[2] = devstack.FreeAddr()
	d.api.OpsListen, errs[3] = devstack.FreeAddr()
	d.worker.OpsListen, errs[4] = devstack.FreeAddr()
	errs[5] = os.WriteFile(d.envPath, exports(d.env), 0o600)
	d.api.Listen, d.worker.ShutdownGrace = cmp.Or(d.listen, d.api.Listen), 0
	return errors.Join(errs[:]...)
}

func (d *dev) createTenant(ctx context.Context) error {
	db, err := app.OpenControl(d.api.Control)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Migrate(ctx); err != nil {
		return err
	}
	registry := tenants.NewRegistry(db)
	if err := registry.Create(ctx, d.tenant, tenants.DefaultPlanName); err != nil {
		return err
	}
	_, d.key, err = registry.CreateKey(ctx, d.tenant, "dev")
	return err
}

// serve runs the API and a worker in this process, until the tour ends or the user interrupts.
func (d *dev) serve(cmd *cobra.Command) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return app.RunAPI(ctx, d.api) })
	servers.Go(func() error { return app.RunWorker(ctx, d.worker) })
	servers.Go(func() error {
		for _, address := range []string{d.api.OpsListen, d.worker.OpsListen} {
			for devstack.CheckOps(ctx, address, "/readyz") != nil {
				if !bulkhead.Sleep(ctx, 20*time.Millisecond) {
					return nil
				}
			}
		}
		if !d.tour {
			_, err := fmt.Fprint(cmd.OutOrStdout(), d.welcome())
			return err
		}
		defer stop()
		return demo.Tour(ctx, cmd.OutOrStdout(), "http://"+d.api.Listen, d.key)
	})
	return servers.Wait()
}
