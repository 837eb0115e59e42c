package cli

import (
	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/tenants"
)

func userCommand() *cobra.Command {
	return group("user", "Manage what tenants' users have made",
		controlCommand("remove TENANT USER", "Delete the schedules and webhooks of a token's sub, or of a key's id", removeUser))
}

func removeUser(cmd *cobra.Command, db *controldb.DB, args []string) error {
	removed, err := tenants.NewRegistry(db).RemoveUser(cmd.Context(), args[0], args[1])
	if err == nil {
		cmd.PrintErrf("Schedules removed: %d. Webhooks removed: %d.\n", removed.Schedules, removed.Webhooks)
	}
	return err
}
