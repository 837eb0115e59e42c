package ratelimit_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/devstack"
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

func twoProcesses(t *testing.T) (*devstack.Redis, []*ratelimit.Limiter) {
	server, limiters := testenv.Redis(t), make([]*ratelimit.Limiter, 2)
	for i := range limiters {
		client, err := redisconn.Open(server.URL(), time.Second)
		testenv.Check(t, err)
		t.Cleanup(func() { _ = client.Close() })
		testenv.Check(t, client.Ping(t.Context()).Err())
		limiters[i] = ratelimit.New(client, bulkhead.NewBreaker("redis"))
	}
	return server, limiters
}

func expectAdmitted(t *testing.T, want int, call ratelimit.Call, limiters ...*ratelimit.Limiter) {
	t.Helper()
	admitted := 0
	for i := range 20 {
		if verdict := limiters[i%len(limiters)].Allow(t.Context(), call); verdict.Wait == 0 {
			admitted++
		} else if tightest := ratelimit.Tightest(verdict.Limits); tightest.Remaining != 0 || verdict.Wait > time.Minute/time.Duration(tightest.Quota) {
			t.Errorf("refused with %+v", verdict)
		}
	}
	if admitted != want {
		t.Errorf("%+v: %d calls were admitted, want %d", call, admitted, want)
	}
}

func TestATenantsAndItsUsersCallsAreCountedExactlyAcrossProcesses(t *testing.T) {
	_, limiters := twoProcesses(t)
	for _, c := range []struct {
		tenant, user string
		admitted     int
	}{{"a", "greedy", 3}, {"a", "second", 3}, {"a", "third", 1}, {"b", "greedy", 3}} {
		expectAdmitted(t, c.admitted, ratelimit.Call{Class: ratelimit.Reads, Owner: c.tenant, User: c.user, PerMinute: 7, UserPerMinute: 3}, limiters...)
	}
}

func TestWithoutRedisReadsKeepTheirRateAndSubmissionsGetAQuarter(t *testing.T) {
	server, limiters := twoProcesses(t)
	server.Kill()
	expectAdmitted(t, 8, ratelimit.Call{Class: ratelimit.Reads, Owner: "a", PerMinute: 8}, limiters[0])
	expectAdmitted(t, 2, ratelimit.Call{Class: ratelimit.Submissions, Owner: "a", PerMinute: 8}, limiters[0])
}

func TestCallersWhoObeyAreNotLockedOutThoughTheyShareAKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start, wait := time.Unix(1e9, 0), time.Duration(rapid.IntRange(1, 12).Draw(t, "wait"))*time.Second
		burst := time.Duration(rapid.IntRange(1, 2000).Draw(t, "burst")) * time.Millisecond
		next := make([]time.Time, rapid.IntRange(1, 100).Draw(t, "threads"))
		if rapid.Bool().Draw(t, "staggered") {
			burst, next = 10*burst, next[:min(len(next), 30)]
		}
		for i := range next {
			next[i] = start.Add(burst * time.Duration(i) / time.Duration(len(next)))
		}
		var conduct ratelimit.Conduct
		for range 2000 {
			now := slices.MinFunc(next, time.Time.Compare)
			next[slices.IndexFunc(next, now.Equal)] = now.Add((conduct.Refuse(now, wait) + time.Second - 1).Truncate(time.Second))
			if conduct.LockedFor(now) > 0 {
				t.Fatalf("locked out after %s", now.Sub(start))
			}
		}
	})
}

func TestALockoutDoublesUpToFifteenMinutesAndIsForgiven(t *testing.T) {
	var conduct ratelimit.Conduct
	now := time.Unix(1e9, 0)
	hammerUntilLocked := func() time.Duration {
		for range 200 {
			now = now.Add(50 * time.Millisecond)
			if told := conduct.Refuse(now, time.Second); conduct.LockedFor(now) > 0 {
				now = now.Add(told)
				return told
			}
		}
		return 0
	}
	for range 100_000 {
		conduct.Refuse(now, time.Second)
	}
	if conduct.LockedFor(now) > 0 {
		t.Fatal("one burst was locked out")
	}
	for _, seconds := range []int{10, 20, 40, 80, 160, 320, 640, 900, 900, 900} {
		if got := hammerUntilLocked(); got != time.Duration(seconds)*time.Second {
			t.Fatalf("locked out for %s, want %d s", got, seconds)
		}
	}
	for _, c := range [][2]time.Duration{{15 * time.Minute, 320 * time.Second}, {time.Hour, 10 * time.Second}} {
		if now = now.Add(c[0]); hammerUntilLocked() != c[1] {
			t.Errorf("after %s of good behaviour the lockout is not %s", c[0], c[1])
		}
	}
}

func TestPausesBetweenFloodsDoNotAvoidALockout(t *testing.T) {
	var conduct ratelimit.Conduct
	now := time.Unix(1e9, 0)
	for range 3 {
		for range 400 {
			now = now.Add(10 * time.Millisecond)
			conduct.Refuse(now, time.Second)
		}
		now = now.Add(2 * time.Second)
	}
	if conduct.LockedFor(now) == 0 {
		t.Error("it is not locked out")
	}
}
