package ratelimit

import (
	"context"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	redisTimeout    = 100 * time.Millisecond
	maxLocalBuckets = 100_000
)

var fallbacks = promauto.NewCounter(prometheus.CounterOpts{
	Name: "spillway_limiter_fallback_total", Help: "Calls counted in this process alone, because Redis did not answer.",
})

// Limiter is safe for concurrent use.
type Limiter struct {
	shared  *redis_rate.Limiter
	breaker *bulkhead.Breaker
	local   *otter.Cache[string, Bucket]
}

// New does not take ownership of client.
func New(client *redis.Client, breaker *bulkhead.Breaker) *Limiter {
	return &Limiter{redis_rate.NewLimiter(client), breaker, otter.Must(&otter.Options[string, Bucket]{
		MaximumSize: maxLocalBuckets, ExpiryCalculator: otter.ExpiryWriting[string, Bucket](time.Minute),
	})}
}

// Allow counts one call in the tenant's bucket of that name, unless the bucket is empty.
func (l *Limiter) Allow(ctx context.Context, tenantID, name string, perMinute int) (Limit, bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	key := "spillway:" + name + ":" + tenantID
	var result *redis_rate.Result
	err := l.breaker.Do(func() (err error) {
		result, err = l.shared.Allow(ctx, key, redis_rate.PerMinute(perMinute))
		return err
	})
	now := time.Now()
	if err != nil {
		fallbacks.Inc()
		return l.allowLocally(key, Bucket{Name: name, PerMinute: perMinute}, now)
	}
	limit := Bucket{name, perMinute, now.Add(result.ResetAfter)}.At(now)
	if limit.Remaining = result.Remaining; result.Allowed == 0 {
		limit.Reset = result.RetryAfter
	}
	return limit, result.Allowed > 0
}

func (l *Limiter) allowLocally(key string, bucket Bucket, now time.Time) (limit Limit, allowed bool) {
	l.local.Compute(key, func(stored Bucket, _ bool) (Bucket, otter.ComputeOp) {
		bucket.FullAt = stored.FullAt
		if allowed = bucket.At(now).Remaining > 0; allowed {
			bucket = bucket.Take(now)
		}
		return bucket, otter.WriteOp
	})
	return bucket.At(now), allowed
}
