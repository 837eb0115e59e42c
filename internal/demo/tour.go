package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/wire"
)

const (
	downloadName = "demo-orders.csv"
	rowsShown    = 5
	// More than the default plan admits at once.
	burst = 10
)

type tour struct {
	out io.Writer
	api *client.Client
}

// Tour acts as a tenant of the sample shop, and saves one report in the current directory.
// It fails if the service does anything other than what it says.
func Tour(ctx context.Context, out io.Writer, baseURL, key string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	t := tour{out, client.New(baseURL, key)}
	t.api.MaxRetries = 0 // to show a refusal, and not wait it out
	for _, step := range []func(context.Context) error{t.export, t.askForTooMuch, t.askTooOften} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	t.say("\nTo try it yourself: make dev")
	return nil
}

func (t tour) say(format string, args ...any) { fmt.Fprintf(t.out, format+"\n", args...) }

func lastDays(days int) wire.Request {
	today := time.Now()
	return wire.Request{Type: "orders", From: today.AddDate(0, 0, 1-days).Format(time.DateOnly), To: today.Format(time.DateOnly)}
}

func (t tour) export(ctx context.Context) error {
	request := lastDays(90)
	request.Timezone = "Europe/Berlin"
	request.Columns = []string{"id", "created_at", "email", "status", "total", "note"}
	request.Filters = []wire.Filter{{Field: "total", Op: "gte", Value: 100}}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	t.say("\n1. A tenant asks for its large orders of the last 90 days.\n   POST /api/reports %s", body)
	report, err := t.api.Submit(ctx, request)
	if err != nil {
		return err
	}
	t.say("   202: %s is %s", report.ID, report.Status)

	t.say("\n2. It polls.\n   GET /api/reports/%s", report.ID)
	if report, err = t.api.Wait(ctx, report.ID); err != nil {
		return err
	}
	t.say("   200: %s after %s, with %d rows in %s", report.Status,
		report.FinishedAt.Sub(report.CreatedAt).Round(time.Millisecond), report.Result.Rows, humanize.IBytes(uint64(report.Result.Bytes)))
	return t.download(ctx, report)
}

func (t tour) download(ctx context.Context, report *wire.Report) error {
	t.say("\n3. It downloads the file from the store by its signed link, and checks its SHA-256.")
	var file bytes.Buffer
	if err := t.api.Download(ctx, report, &file); err != nil {
		return err
	}
	lines := strings.Split(file.String(), "\n")
	for _, line := range lines[:min(1+rowsShown, len(lines))] {
		t.say("   %s", line)
	}
	path, err := filepath.Abs(downloadName)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, file.Bytes(), 0o644); err != nil {
		return err
	}
	t.say("   The whole file is at %s", path)
	return nil
}

func (t tour) askForTooMuch(ctx context.Context) error {
	t.say("\n4. It asks for 91 days.")
	_, err := t.api.Submit(ctx, lastDays(91))
	problem, err := refusedWith(wire.CodeInvalidRequest, err)
	if err != nil {
		return err
	}
	for _, fault := range problem.Errors {
		t.say("   %d %s: %s %s", problem.Status, problem.Code, fault.Location, fault.Message)
	}
	for _, window := range problem.Windows {
		t.say("     %s to %s", window.From, window.To)
	}
	return nil
}

func (t tour) askTooOften(ctx context.Context) (err error) {
	t.say("\n5. It asks again and again.")
	for range burst {
		var report *wire.Report
		if report, err = t.api.Submit(ctx, lastDays(7)); err != nil {
			break
		}
		t.say("   202: %s", report.ID)
	}
	problem, err := refusedWith(wire.CodeRateLimited, err)
	if err != nil {
		return err
	}
	t.say("   %d %s: %s Retry-After: %d", problem.Status, problem.Code, problem.Detail, problem.RetryAfter)
	return nil
}

func refusedWith(code wire.Code, err error) (*wire.Problem, error) {
	if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Code == code {
		return problem, nil
	}
	return nil, errors.Join(fmt.Errorf("expected a refusal with the code %s", string(code)), err)
}
