package ratelimit_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/ratelimit"
	"github.com/spillway-reports/spillway/internal/redisconn"
	"github.com/spillway-reports/spillway/internal/testenv"
)

func TestABucketAdmitsItsRateAndSaysExactlyWhen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := time.Unix(1e9, 0)
		now, bucket, admitted := start, ratelimit.Bucket{PerMinute: rapid.IntRange(1, 20).Draw(t, "rate")}, 0
		for range 100 {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, 0, 0, time.Millisecond, time.Second}).Draw(t, "pause"))
			if limit := bucket.At(now); limit.Remaining == 0 {
				if admitted < bucket.PerMinute {
					t.Fatalf("refused after %d of %d", admitted, bucket.PerMinute)
				}
				if now = now.Add(limit.Reset); bucket.At(now.Add(-1)).Remaining != 0 || bucket.At(now).Remaining != 1 {
					t.Fatalf("a token does not come after exactly %s", limit.Reset)
				}
			}
			bucket, admitted = bucket.Take(now), admitted+1
			if most := float64(bucket.PerMinute)*(1+now.Sub(start).Minutes()) + 0.001; float64(admitted) > most {
				t.Fatalf("admitted %d, and the most is %f", admitted, most)
			}
		}
	})
}

func TestCallsAreCountedAcrossProcessesAndLocallyWithoutRedis(t *testing.T) {
	server := testenv.Redis(t)
	var limiters [2]*ratelimit.Limiter
	for i := range limiters {
		client, err := redisconn.Open(server.URL(), time.Second)
		testenv.Check(t, err)
		defer client.Close()
		testenv.Check(t, client.Ping(t.Context()).Err())
		limiters[i] = ratelimit.New(client, bulkhead.NewBreaker("redis"))
	}
	admitted := func(tenant string, limiters ...*ratelimit.Limiter) (n int) {
		for i := range 10 {
			limit, allowed := limiters[i%len(limiters)].Allow(t.Context(), tenant, "reads", 3)
			if allowed {
				n++
			} else if limit.Remaining != 0 || limit.Reset <= 0 || limit.Reset > 20*time.Second {
				t.Errorf("refused with %+v", limit)
			}
		}
		return n
	}
	if a, b := admitted("a", limiters[:]...), admitted("b", limiters[:]...); a != 3 || b != 3 {
		t.Errorf("two processes admitted %d and %d calls of two tenants, want 3 each", a, b)
	}
	server.Kill()
	if n := admitted("c", limiters[0]); n != 3 {
		t.Errorf("without Redis %d calls were admitted, want 3", n)
	}
}
