// Package reportcmd is `spillway report`, the tenant's command line. It knows the server only through package client.
package reportcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

// The exit codes, beside 0 for success, 1 for anything else and shell.ExitUsage.
const (
	exitDenied      = 3
	exitLimited     = 4
	exitUnavailable = 5
	exitNoFile      = 6
	exitInterrupted = 130
)

// session is one run of a command.
type session struct {
	*cobra.Command
	api    *client.Client
	status *statusLine
}

// Commands are the subcommands of `spillway report`.
func Commands() []*cobra.Command {
	return []*cobra.Command{runCommand(), listCommand(), showCommand(), downloadCommand(), cancelCommand()}
}

func command(use, summary string, run func(s *session, args []string) error) *cobra.Command {
	cmd := shell.Command(use, summary, func(cmd *cobra.Command, args []string) error {
		api, err := connect()
		if err != nil {
			return err
		}
		s := &session{cmd, api, newStatusLine()}
		api.OnRetry = func(cause error, wait time.Duration) {
			s.status.show("Trying again in %s: %v", wait.Round(time.Second), cause)
		}
		defer s.status.clear()
		// A read or a write may block for good, so a second signal ends the process at once.
		context.AfterFunc(cmd.Context(), func() { signal.Reset() })
		return withExitCode(cmd.Context(), run(s, args))
	})
	cmd.Flags().Bool("json", false, "print each report as a line of JSON")
	cmd.ValidArgsFunction = completeIDs
	return cmd
}

func connect() (*client.Client, error) {
	address, key := strings.TrimSpace(os.Getenv("SPILLWAY_URL")), strings.TrimSpace(os.Getenv("SPILLWAY_KEY"))
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, shell.Usagef("set SPILLWAY_URL to the API's address, such as https://reports.example.com")
	}
	if key == "" || strings.ContainsFunc(key, unicode.IsSpace) {
		return nil, shell.Usagef("set SPILLWAY_KEY to your key or token, alone")
	}
	return client.New(address, key), nil
}

func withExitCode(ctx context.Context, err error) error {
	problem, refused := errors.AsType[*wire.Problem](err)
	_, failed := errors.AsType[*wire.Failure](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return shell.Exit(exitInterrupted, errors.New(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")))
	case failed, errors.Is(err, client.ErrCanceled), errors.Is(err, client.ErrExpired):
		return shell.Exit(exitNoFile, err)
	case errors.Is(err, client.ErrUnreachable), refused && problem.Status >= http.StatusInternalServerError:
		return shell.Exit(exitUnavailable, err)
	case !refused:
		return err
	case problem.Status == http.StatusTooManyRequests:
		return shell.Exit(exitLimited, fmt.Errorf("%w Try again in %s", err, time.Duration(problem.RetryAfter)*time.Second))
	case len(problem.Windows) > 0:
		var listed strings.Builder
		for _, window := range problem.Windows {
			fmt.Fprintf(&listed, "\n  %s to %s", window.From, window.To)
		}
		return shell.Usagef("%w%s\nWith --split, it is fetched as those %d reports", err, &listed, len(problem.Windows))
	default:
		denied := map[int]int{http.StatusUnauthorized: exitDenied, http.StatusForbidden: exitDenied, http.StatusNotFound: exitDenied}
		return shell.Exit(cmp.Or(denied[problem.Status], shell.ExitUsage), err)
	}
}

func (s *session) wantsJSON() bool {
	wanted, _ := s.Flags().GetBool("json")
	return wanted
}

func (s *session) printJSON(report *wire.Report) error {
	s.status.clear()
	line, err := wire.Marshal(report)
	if err == nil {
		_, err = s.OutOrStdout().Write(line)
	}
	return err
}
