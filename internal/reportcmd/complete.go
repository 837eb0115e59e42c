package reportcmd

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/client"
)

func offer(cmd *cobra.Command, flag string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // it fails only for a flag that is not defined
}

// fromServer offers nothing if the server does not answer at once.
func fromServer(list func(ctx context.Context, api *client.Client, args []string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		api, err := connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		api.MaxRetries = 0
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		offers := list(ctx, api, args)
		for i := range offers { // the shell matches the whole word, with the items before its last comma
			offers[i] = typed[:strings.LastIndex(typed, ",")+1] + offers[i]
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

var (
	completeIDs = fromServer(func(ctx context.Context, api *client.Client, args []string) (ids []string) {
		const offered = 20
		for report, err := range api.List(ctx, client.ListOptions{PageSize: offered}) {
			if err != nil || len(args) > 0 {
				break
			}
			if ids = append(ids, cobra.CompletionWithDesc(report.ID, report.Request.Type+", "+string(report.Status))); len(ids) == offered {
				break
			}
		}
		return ids
	})

	// completeNames offers the types or, once one has been given, its columns.
	completeNames = fromServer(func(ctx context.Context, api *client.Client, args []string) (names []string) {
		list, err := api.ReportTypes(ctx)
		if err != nil {
			return nil
		}
		for _, t := range list.ReportTypes {
			if len(args) == 0 {
				names = append(names, cobra.CompletionWithDesc(t.Name, t.Description))
			} else if t.Name == args[0] {
				for _, column := range t.Columns {
					names = append(names, cobra.CompletionWithDesc(column.Name, column.Type))
				}
			}
		}
		return names
	})
)
