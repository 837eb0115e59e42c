package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	// An idle server polls this often, for a task whose announcement was lost.
	idlePollInterval = 250 * time.Millisecond
	// After an error asynq polls again with no pause.
	pauseAfterError = 500 * time.Millisecond
)

// pacer turns asynq's polling into waiting. It holds a server's next poll back while its queues
// are empty, until a task is announced, and slows the client down while Redis is failing.
type pacer struct {
	running     context.Context
	usual, long idler
}

// idler belongs to the one goroutine that polls for a server.
type idler struct {
	announced  <-chan struct{}
	emptyPolls int
}

func (p *pacer) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() != "evalsha" && cmd.Name() != "eval" {
			return next(ctx, cmd)
		}
		server := p.poller(cmd)
		server.awaitTask(p.running)
		err := next(ctx, cmd)
		switch {
		case err == nil:
			server.emptyPolls = 0
		case errors.Is(err, redis.Nil):
			server.emptyPolls++
		case !redis.HasErrorPrefix(err, "NOSCRIPT"):
			server.emptyPolls = 0
			bulkhead.Sleep(p.running, pauseAfterError)
		}
		return err
	}
}

// poller knows asynq's script for taking a task by its second key. Other scripts never wait.
func (p *pacer) poller(script redis.Cmder) *idler {
	const secondKey = 4
	args := script.Args()
	switch key := fmt.Sprint(args[min(secondKey, len(args)-1)]); {
	case !strings.HasSuffix(key, "}:paused"):
		return new(idler)
	case strings.Contains(key, longPrefix):
		return &p.long
	default:
		return &p.usual
	}
}

// awaitTask returns at once unless a whole round of the queues has found nothing.
func (i *idler) awaitTask(ctx context.Context) {
	if i.emptyPolls < len(weights) {
		return
	}
	select {
	case <-i.announced:
	case <-time.After(idlePollInterval):
	case <-ctx.Done():
	}
	i.emptyPolls = 0
}

func (*pacer) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*pacer) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
