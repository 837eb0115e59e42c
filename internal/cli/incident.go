package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/config"
	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/queue"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/wire"
)

// An unset shell variable must not stand for every dataset.
var errEmptyDataset = errors.New("the dataset's name is empty; leave it out to mean them all")

func incidentCommands() []*cobra.Command {
	return []*cobra.Command{
		controlCommand("pause [DATASET]", "Stop all reports, or one dataset's, and hold them in the queue", pause),
		controlCommand("resume [DATASET]", "End every pause, or one dataset's", resume),
		controlCommand("cancel REPORT", "Cancel any tenant's report", cancelAny),
	}
}

// operatorsService sends no task, and with no plans gives no slot. The servers' sweepers do both within seconds.
func operatorsService(db *controldb.DB, plans tenants.Plans) *reports.Service {
	return reports.New(db, new(queue.Queue), plans)
}

func loadConfig() (*config.File, string, error) {
	location, err := config.Read[config.Location](config.FromOS())
	if err != nil {
		return nil, "", err
	}
	file, err := config.Load(location.ConfigPath)
	return file, location.ConfigPath, err
}

func pause(cmd *cobra.Command, db *controldb.DB, args []string) error {
	dataset := cmp.Or(args...)
	if len(args) > 0 { // a mistyped name must not look like a pause
		switch file, path, err := loadConfig(); {
		case dataset == "":
			return errEmptyDataset
		case errors.Is(err, fs.ErrNotExist):
			cmd.PrintErrf("Warning: %s was not found, so the name was not checked.\n", path)
		case err != nil:
			return err
		case file.Catalog.Dataset(dataset) == nil:
			return fmt.Errorf("%s has no dataset %q", path, dataset)
		}
	}
	if err := operatorsService(db, nil).Pause(cmd.Context(), dataset); err != nil {
		return err
	}
	cmd.PrintErrf("Paused %s. Running reports stop within 2 s, and wait with new ones for `spillway resume`.\n", cmp.Or(dataset, "all datasets"))
	return nil
}

func resume(cmd *cobra.Command, db *controldb.DB, args []string) error {
	dataset := cmp.Or(args...)
	if len(args) > 0 && dataset == "" {
		return errEmptyDataset
	}
	ended, standing, err := operatorsService(db, nil).Resume(cmd.Context(), dataset)
	if err != nil {
		return err
	}
	for _, other := range standing {
		cmd.PrintErrf("Still paused: %s.\n", cmp.Or(other.Dataset, "all datasets"))
	}
	if ended == 0 && dataset != "" {
		return fmt.Errorf("the dataset %q has no pause of its own", dataset)
	}
	cmd.PrintErrf("Pauses ended: %d.\n", ended)
	return nil
}

func cancelAny(cmd *cobra.Command, db *controldb.DB, args []string) error {
	plans, _ := plansWith(tenants.DefaultPlanName) // an incident is no time to insist on the file
	report, err := operatorsService(db, plans).CancelAny(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	if report.Status == wire.StatusCanceled {
		cmd.PrintErrln("It is cancelled. If its query is running, that stops within 2 s.")
	} else {
		cmd.PrintErrf("It had already %s.\n", report.Status)
	}
	return nil
}
