package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/app"
	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tenants"
)

func tenantCommand() *cobra.Command {
	create := controlCommand("create ID", "Add a tenant, whose ID is the text of its rows' tenant column", createTenant)
	create.Flags().String("plan", tenants.DefaultPlanName, "a plan in spillway.yaml")
	return group("tenant", "Manage tenants", create,
		controlCommand("list", "List the tenants", listTenants),
		controlCommand("show ID", "Show a tenant's plan and today's use", showTenant),
		controlCommand("delete ID", "Remove a tenant with its keys, reports and files", deleteTenant))
}

func createTenant(cmd *cobra.Command, db *controldb.DB, args []string) error {
	plan, _ := cmd.Flags().GetString("plan")
	if err := checkPlan(plan); err != nil {
		return err
	}
	if err := tenants.NewRegistry(db).Create(cmd.Context(), args[0], plan); err != nil {
		return err
	}
	cmd.PrintErrf("Created tenant %s on plan %s.\n", args[0], plan)
	return nil
}

func checkPlan(name string) error {
	if name == tenants.DefaultPlanName {
		return nil
	}
	location, err := config.Read[config.Location](config.FromOS())
	if err != nil {
		return err
	}
	file, err := config.Load(location.ConfigPath)
	if err != nil {
		return err
	}
	if _, ok := file.Plans[name]; !ok {
		return fmt.Errorf("%s has no plan %q; it has %s", location.ConfigPath, name, strings.Join(slices.Sorted(maps.Keys(file.Plans)), ", "))
	}
	return nil
}

func listTenants(cmd *cobra.Command, db *controldb.DB, _ []string) error {
	all, err := tenants.NewRegistry(db).List(cmd.Context())
	if err != nil {
		return err
	}
	rows := [][]any{{"ID", "PLAN", "CREATED"}}
	for _, tenant := range all {
		rows = append(rows, []any{tenant.ID, tenant.Plan, tenant.CreatedAt})
	}
	return printTable(cmd.OutOrStdout(), rows)
}

func showTenant(cmd *cobra.Command, db *controldb.DB, args []string) error {
	tenant, err := tenants.NewRegistry(db).Describe(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	return printTable(cmd.OutOrStdout(), [][]any{
		{"id", tenant.ID},
		{"plan", tenant.Plan},
		{"created", tenant.CreatedAt},
		{"keys", tenant.LiveKeys},
		{"queued", tenant.Queued},
		{"running", tenant.Running},
		{"reports today", tenant.ReportsToday},
		{"bytes today", humanize.IBytes(uint64(tenant.BytesToday))},
	})
}

func deleteTenant(cmd *cobra.Command, db *controldb.DB, args []string) error {
	if err := tenants.NewRegistry(db).Delete(cmd.Context(), args[0]); err != nil {
		return err
	}
	if err := removeFiles(cmd.Context(), db, args[0]); err != nil {
		cmd.PrintErrf("Deleted tenant %s and its reports. A worker will remove its files, which could not be done from here:\n%v\n", args[0], err)
	} else {
		cmd.PrintErrf("Deleted tenant %s, its reports and its files.\n", args[0])
	}
	return nil
}

func removeFiles(ctx context.Context, db *controldb.DB, tenantID string) error {
	keys, err := reports.GarbageOf(ctx, db, tenantID)
	if len(keys) == 0 {
		return err
	}
	settings, err := config.Read[config.Store](config.FromOS())
	if err != nil {
		return err
	}
	store, err := app.OpenStore(settings)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = store.Remove(ctx, keys[i])
	}
	return err
}
