package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/tenants"
)

const (
	// asynq polls. This costs an idle worker a few percent of a core, and a small report about 8 ms.
	pollInterval = 15 * time.Millisecond
	// After an error asynq polls again with no pause.
	pauseAfterError = 500 * time.Millisecond

	workerSeenKey = "spillway:worker-seen"
	workerSeenFor = 10 * time.Second
)

// Consume calls handle for each task, at most concurrency at once, until ctx ends. It returns once
// every call has. A task is spent by the call, whatever comes of it. Consume needs a client of its own.
func Consume(ctx context.Context, client *redis.Client, concurrency int, handle func(reportID string)) error {
	client.AddHook(pacer{ctx})
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency:       concurrency,
		Queues:            map[string]int{queueName(tenants.High): 6, queueName(tenants.Normal): 3, queueName(tenants.Low): 1},
		TaskCheckInterval: pollInterval,
		ShutdownTimeout:   time.Second,
		Logger:            asynqLog{},
	})
	// When Redis is away asynq gives up on a running handler and starts another, so it cannot keep this count.
	slots := make(chan struct{}, concurrency)
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			handle(string(task.Payload()))
		case <-ctx.Done():
		}
		return nil
	}))
	if err != nil {
		return err
	}

	for ok := true; ok; ok = bulkhead.Sleep(ctx, time.Second) {
		client.Set(ctx, workerSeenKey, "", workerSeenFor)
	}
	var stopping sync.WaitGroup
	stopping.Go(server.Stop)
	for range concurrency {
		slots <- struct{}{}
	}
	stopping.Wait()
	server.Shutdown()
	return nil
}

// pacer slows a client down while Redis is failing.
type pacer struct{ running context.Context }

func (p pacer) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		isPoll := cmd.Name() == "evalsha" || cmd.Name() == "eval"
		if isPoll && err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "NOSCRIPT") {
			bulkhead.Sleep(p.running, pauseAfterError)
		}
		return err
	}
}

func (pacer) DialHook(next redis.DialHook) redis.DialHook { return next }

func (pacer) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

type asynqLog struct{}

func (asynqLog) Debug(...any)      {}
func (asynqLog) Info(...any)       {}
func (asynqLog) Warn(args ...any)  { slog.Warn("asynq: " + fmt.Sprint(args...)) }
func (asynqLog) Error(args ...any) { slog.Warn("asynq: " + fmt.Sprint(args...)) }
func (asynqLog) Fatal(args ...any) { slog.Error("asynq: " + fmt.Sprint(args...)) }
