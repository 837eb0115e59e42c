package ratelimit

import (
	"context"
	_ "embed"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	// redisTimeout leaves a call room to be answered within 100 ms of asking a hung Redis.
	redisTimeout = 80 * time.Millisecond
	// Without Redis each process counts alone, so calls that cause work get a fraction of their rate.
	fallbackDivisor = 4
)

var (
	//go:embed take.lua
	takeSource string
	takeScript = redis.NewScript(takeSource)

	fallbacks = promauto.NewCounter(prometheus.CounterOpts{
		Name: "spillway_limiter_fallback_total", Help: "Calls counted in this process alone, because Redis did not answer.",
	})
)

// buckets keeps token buckets in Redis, and in this process while Redis does not answer.
type buckets struct {
	redis   *redis.Client
	breaker *bulkhead.Breaker

	mu    sync.Mutex
	local *otter.Cache[string, time.Time]
}

// taking is the outcome of asking for a token from each of a call's buckets.
type taking struct {
	taken     bool
	lockedFor time.Duration
	buckets   []Bucket
	at        time.Time
}

func (b *buckets) take(ctx context.Context, call Call) taking {
	keys, all := call.buckets()
	var spans []any
	for _, bucket := range all {
		spans = append(spans, bucket.Interval().Microseconds(), bucket.Interval().Microseconds()*int64(bucket.PerMinute))
	}
	var answer []int64
	err := b.call(ctx, func(ctx context.Context) (err error) {
		answer, err = takeScript.Run(ctx, b.redis, append([]string{call.lockoutKey()}, keys...), spans...).Int64Slice()
		return err
	})
	if err != nil {
		fallbacks.Inc()
		return b.takeLocally(call, keys, all)
	}
	now := time.Now()
	for i := range all {
		all[i].FullAt = now.Add(time.Duration(answer[2+i]) * time.Microsecond)
	}
	return taking{answer[0] == 1, time.Duration(answer[1]) * time.Millisecond, all, now}
}

func (b *buckets) takeLocally(call Call, keys []string, all []Bucket) taking {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := taking{taken: true, buckets: all, at: time.Now()}
	for i, key := range keys {
		if all[i].FullAt, _ = b.local.GetIfPresent(key); call.Class == Submissions {
			all[i].PerMinute = max(1, all[i].PerMinute/fallbackDivisor)
		}
		t.taken = t.taken && all[i].At(t.at).Remaining > 0
	}
	for i := 0; i < len(keys) && t.taken; i++ {
		all[i] = all[i].Take(t.at)
		b.local.Set(keys[i], all[i].FullAt)
	}
	return t
}

// shareLockout tells the other processes. If that fails, each finds out for itself.
func (b *buckets) shareLockout(call Call, duration time.Duration) {
	_ = b.call(context.Background(), func(ctx context.Context) error { return b.redis.Set(ctx, call.lockoutKey(), "", duration).Err() })
}

func (b *buckets) call(ctx context.Context, command func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	return b.breaker.Do(func() error { return command(ctx) })
}
