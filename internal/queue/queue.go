// Package queue carries tasks to workers, and news of changed reports to whoever waits on them.
// Both go through Redis and both may be lost: the control database is the record.
package queue

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/tenants"
)

const (
	// RedisTimeout suits the clients that this package is given.
	RedisTimeout = time.Second

	taskType = "spillway:report"
	// Longer than any plan's timeout, or asynq would abandon a running report.
	taskTimeout = 25 * time.Hour
	outboxSize  = 4096
)

// ErrNoWorker means that tasks would wait with nobody to take them.
var ErrNoWorker = errors.New("no worker is taking reports")

// Task tells a worker to claim a report. Its payload is the report's id and nothing else.
type Task struct {
	ReportID string
	// Dispatch numbers the tasks sent for one report.
	Dispatch int32
	Priority tenants.Priority
	// Long reports wait in queues of their own.
	Long bool
}

func (t Task) id() string { return t.ReportID + ":" + strconv.Itoa(int(t.Dispatch)) }

const longPrefix = "spillway-long-"

// queuePrefix also names the announcement of a task in any of those queues.
func queuePrefix(long bool) string {
	if long {
		return longPrefix
	}
	return "spillway-"
}

func queueName(priority tenants.Priority, long bool) string {
	return queuePrefix(long) + string(priority)
}

// redisKey follows asynq's layout. Its Inspector takes several round trips a task, and after a flush denies that a queue exists.
func (t Task) redisKey(suffix string) string {
	return "asynq:{" + queueName(t.Priority, t.Long) + "}:" + suffix
}

// Queue is safe for concurrent use. Its zero value sends nothing, and so leaves that to a sweeper.
type Queue struct {
	redis   *redis.Client
	tasks   *asynq.Client
	breaker *bulkhead.Breaker
	// outbox keeps callers from waiting on Redis.
	outbox   chan func() error
	watchers watchers
}

// New does not take ownership of client. Nothing is sent or heard unless Run is running.
func New(client *redis.Client, breaker *bulkhead.Breaker) *Queue {
	return &Queue{redis: client, tasks: asynq.NewClientFromRedisClient(client), breaker: breaker, outbox: make(chan func() error, outboxSize)}
}

// Run sends and listens until ctx ends, and then sends what is left if Redis takes it.
func (q *Queue) Run(ctx context.Context) {
	defer q.listen(ctx)()
	for {
		select {
		case send := <-q.outbox:
			q.deliver(send)
		case <-ctx.Done():
			for sent := true; sent && len(q.outbox) > 0; {
				sent = q.deliver(<-q.outbox)
			}
			return
		}
	}
}

func (q *Queue) deliver(send func() error) bool {
	err := q.breaker.Do(send)
	if err != nil {
		slog.Debug("message not sent", "error", err)
	}
	return err == nil
}

func (q *Queue) post(send func() error) {
	select {
	case q.outbox <- send:
	default:
	}
}

// Send returns at once. If the task is lost, a sweeper finds it missing and sends another.
func (q *Queue) Send(t Task) {
	q.post(func() error {
		_, err := q.tasks.Enqueue(asynq.NewTask(taskType, []byte(t.ReportID)),
			asynq.Queue(queueName(t.Priority, t.Long)), asynq.TaskID(t.id()), asynq.MaxRetry(0), asynq.Timeout(taskTimeout))
		if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) {
			return err
		}
		return q.publish(queuePrefix(t.Long))
	})
}

// Missing gives those of the tasks that are not waiting in Redis: lost, or taken by a worker.
// It fails if waiting would be of no use, because Redis is down or no worker is up.
func (q *Queue) Missing(ctx context.Context, tasks []Task) ([]Task, error) {
	pipeline := q.redis.Pipeline()
	workers := pipeline.Exists(ctx, workerSeenKey)
	states, lists := make([]*redis.SliceCmd, len(tasks)), make([]*redis.IntCmd, len(tasks))
	for i, t := range tasks {
		// Eviction can take the list and leave the task.
		states[i], lists[i] = pipeline.HMGet(ctx, t.redisKey("t:"+t.id()), "state"), pipeline.Exists(ctx, t.redisKey("pending"))
	}
	if err := q.breaker.Do(func() error { _, err := pipeline.Exec(ctx); return err }); err != nil {
		return nil, err
	}
	if workers.Val() == 0 {
		return nil, ErrNoWorker
	}
	var missing []Task
	for i, state := range states {
		if state.Val()[0] != asynq.TaskStatePending.String() || lists[i].Val() == 0 {
			missing = append(missing, tasks[i])
		}
	}
	return missing, nil
}

// HasBacklog reports whether a report that is not known to be long is waiting for a worker.
func (q *Queue) HasBacklog(ctx context.Context) bool {
	var lists []string
	for priority := range weights {
		lists = append(lists, Task{Priority: priority}.redisKey("pending"))
	}
	var found int64
	err := q.breaker.Do(func() (err error) { found, err = q.redis.Exists(ctx, lists...).Result(); return err })
	return err == nil && found > 0
}
