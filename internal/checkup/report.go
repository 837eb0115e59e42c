// Package checkup tests a deployment's servers, and says how to fix each finding.
package checkup

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Report prints findings as they come. A failure means that the deployment would not work, or would leak.
type Report struct {
	Out                io.Writer
	Failures, Warnings int
}

// OK is a check that has passed.
func (r *Report) OK(subject, format string, args ...any) {
	r.print("ok", subject, fmt.Sprintf(format, args...), "")
}

// Try reports whether err is nil, and otherwise records it as a failure. fix is empty if the error says what to do.
func (r *Report) Try(subject string, err error, fix string) bool {
	if err != nil {
		r.fail(subject, err.Error(), fix)
	}
	return err == nil
}

func (r *Report) fail(subject, finding, fix string) {
	r.Failures++
	r.print("FAIL", subject, finding, fix)
}

func (r *Report) warn(subject, finding, fix string) {
	r.Warnings++
	r.print("WARN", subject, finding, fix)
}

func (r *Report) print(level, subject, finding, fix string) {
	text := strings.TrimSpace(subject + ": " + finding + "\n" + fix)
	fmt.Fprintf(r.Out, "%-6s%s\n", level, strings.ReplaceAll(text, "\n", "\n      "))
}

// Redis reads INFO, since hosted servers often forbid CONFIG.
func (r *Report) Redis(ctx context.Context, client *redis.Client) {
	const subject, script = "redis", "redis.call('set', KEYS[1], '', 'ex', 1) return redis.call('publish', KEYS[1], '')"
	if !r.Try(subject, client.Eval(ctx, script, []string{"spillway:check"}).Err(),
		"Point SPILLWAY_REDIS_URL at a primary, as a user that may write, run scripts and publish.") {
		return
	}
	info := client.InfoMap(ctx)
	switch policy := info.Item("Memory", "maxmemory_policy"); {
	case info.Item("Cluster", "cluster_enabled") == "1":
		r.fail(subject, "It is a Redis Cluster.", "Use one primary, with or without Sentinel.")
	case policy == "":
		r.warn(subject, "It works, and does not tell its eviction policy.", "Make sure that maxmemory-policy is noeviction.")
	case policy != "noeviction":
		r.warn(subject, "Its eviction policy is "+policy+", so when it is full, reports start late and limits are forgotten.", "CONFIG SET maxmemory-policy noeviction")
	default:
		r.OK(subject, "It takes writes and scripts, and its eviction policy is noeviction.")
	}
}
