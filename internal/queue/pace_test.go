package queue_test

import (
	"context"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/queue"
	"github.com/spillway-reports/spillway/internal/redisconn"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/internal/testenv"
)

// The pacer knows asynq's polls by their keys. If an upgrade changed those, a worker would spin.
func TestAnIdleConsumerHardlyPollsAndTakesATaskFromAnyQueue(t *testing.T) {
	server := testenv.Redis(t)
	connect := func() *redis.Client {
		client, err := redisconn.Open(server.URL(), testenv.Patience)
		testenv.Check(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	admin, taken := connect(), make(chan string)
	q := queue.New(connect(), bulkhead.NewBreaker("redis"))
	consumer := queue.Consumer{
		Queue: q, Redis: connect(), Concurrency: 1, LongConcurrency: 1,
		Fit: func(context.Context) bool { return true }, Handle: func(_ context.Context, id string, _ bool) { taken <- id },
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { q.Run(ctx) })
	running.Go(func() { _ = consumer.Run(ctx) })
	defer running.Wait()
	defer stop()

	for _, long := range []bool{false, true} {
		for _, priority := range []tenants.Priority{tenants.High, tenants.Normal, tenants.Low} {
			q.Send(queue.Task{ReportID: string(priority), Priority: priority, Long: long})
			if id := <-taken; id != string(priority) {
				t.Errorf("took %s for %s", id, priority)
			}
		}
	}
	testenv.Check(t, admin.ConfigResetStat(ctx).Err())
	start := time.Now()
	time.Sleep(time.Second)
	polls, _ := strconv.ParseFloat(regexp.MustCompile(`evalsha:calls=(\d+)`).FindStringSubmatch(admin.Info(ctx, "commandstats").Val())[1], 64)
	if rate := polls / time.Since(start).Seconds(); rate > 100 {
		t.Errorf("an idle consumer ran %.0f scripts a second", rate)
	}
}
