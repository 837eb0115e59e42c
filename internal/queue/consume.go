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
	// The pacer does the waiting. asynq would take zero for its default of a second.
	pollInterval = 100 * time.Microsecond

	fitnessInterval = 250 * time.Millisecond
	workerSeenKey   = "spillway:worker-seen"
	workerSeenFor   = 3 * time.Second
)

var weights = map[tenants.Priority]int{tenants.High: 16, tenants.Normal: 4, tenants.Low: 1}

// Consumer takes tasks for one worker.
type Consumer struct {
	// Queue must be running, for the Consumer to hear of new tasks.
	Queue *Queue
	// Redis must be a client of the Consumer's own.
	Redis *redis.Client
	// Concurrency and LongConcurrency are the tasks held at once, of reports not yet known to be long and of those that are.
	Concurrency, LongConcurrency int
	// Fit is whether the worker could run a report. While it could not, tasks are left to others.
	Fit func(context.Context) bool
	// Handle spends a task, whatever comes of it. Its context ends when no more reports should start.
	// asynq abandons a call when it stops or loses Redis, so the worker must keep its own count of them.
	Handle func(ctx context.Context, reportID string, long bool)
}

// Run returns once ctx has ended and no more tasks will be taken.
func (c *Consumer) Run(ctx context.Context) error {
	usual, stopUsual := c.Queue.Watch(queuePrefix(false))
	defer stopUsual()
	long, stopLong := c.Queue.Watch(queuePrefix(true))
	defer stopLong()
	c.Redis.AddHook(&pacer{ctx, idler{announced: usual}, idler{announced: long}})
	for ok := true; ok; ok = bulkhead.Sleep(ctx, fitnessInterval) {
		if c.Fit(ctx) {
			if err := c.takeWhileFit(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Consumer) takeWhileFit(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	usual, long := c.server(false, c.Concurrency), c.server(true, c.LongConcurrency)
	defer func() {
		cancel()
		var stopping sync.WaitGroup
		stopping.Go(usual.Shutdown)
		stopping.Go(long.Shutdown)
		stopping.Wait()
	}()
	if err := errors.Join(usual.Start(c.handler(ctx, false)), long.Start(c.handler(ctx, true))); err != nil {
		return err
	}
	for ok := true; ok; ok = bulkhead.Sleep(ctx, fitnessInterval) && c.Fit(ctx) {
		c.Redis.Set(ctx, workerSeenKey, "", workerSeenFor)
	}
	return nil
}

func (c *Consumer) server(long bool, concurrency int) *asynq.Server {
	queues := map[string]int{}
	for priority, weight := range weights {
		queues[queueName(priority, long)] = weight
	}
	return asynq.NewServerFromRedisClient(c.Redis, asynq.Config{
		Concurrency: concurrency, Queues: queues, TaskCheckInterval: pollInterval, ShutdownTimeout: 50 * time.Millisecond, Logger: asynqLog{},
	})
}

func (c *Consumer) handler(ctx context.Context, long bool) asynq.HandlerFunc {
	return func(_ context.Context, task *asynq.Task) error {
		c.Handle(ctx, string(task.Payload()), long)
		return nil
	}
}

// asynqLog drops warnings, which are about asynq's own retries and leases.
type asynqLog struct{}

func (asynqLog) Debug(...any)      {}
func (asynqLog) Info(...any)       {}
func (asynqLog) Warn(...any)       {}
func (asynqLog) Error(args ...any) { slog.Warn("asynq: " + fmt.Sprint(args...)) }
func (asynqLog) Fatal(args ...any) { slog.Error("asynq: " + fmt.Sprint(args...)) }
