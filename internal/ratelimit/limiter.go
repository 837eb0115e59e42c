package ratelimit

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const maxRemembered = 100_000

// Class is a kind of call. Each has buckets and lockouts of its own.
type Class string

// The classes.
const (
	Submissions Class = "submissions"
	Reads       Class = "reads"
	// Cancels are never locked out, so that a tenant can always stop its work.
	Cancels         Class = "cancels"
	Unauthenticated Class = "unauthenticated"
	Pages           Class = "pages"
)

// Call is one caller's calls of one class, with the rates that apply to them.
type Call struct {
	Class Class
	// Owner is a tenant or, for a call without a key, an address. User may be empty.
	Owner, User              string
	PerMinute, UserPerMinute int
}

func (c Call) buckets() (keys []string, all []Bucket) {
	keys, all = []string{"spillway:" + string(c.Class) + ":" + c.Owner}, []Bucket{{Name: string(c.Class), PerMinute: c.PerMinute}}
	if c.User != "" && c.UserPerMinute < c.PerMinute {
		keys, all = append(keys, c.userKey("user")), append(all, Bucket{Name: "user-" + string(c.Class), PerMinute: c.UserPerMinute})
	}
	return keys, all
}

func (c Call) lockoutKey() string { return c.userKey("lockout") }

// userKey quotes the owner, so that no two pairs of owner and user make the same key.
func (c Call) userKey(kind string) string {
	return "spillway:" + kind + ":" + string(c.Class) + ":" + strconv.Quote(c.Owner) + c.User
}

// Verdict is the answer to one call.
type Verdict struct {
	Limits []Limit
	// Wait is zero for a call that may go ahead.
	Wait      time.Duration
	LockedOut bool
}

// Limiter is safe for concurrent use.
type Limiter struct {
	buckets buckets
	// The key includes the rates, so a change of plan starts afresh.
	callers *otter.Cache[Call, *caller]
}

// caller is what this process knows of one that it has refused.
type caller struct {
	mu        sync.Mutex
	overUntil time.Time
	buckets   []Bucket
	conduct   Conduct
}

// New does not take ownership of client.
func New(client *redis.Client, breaker *bulkhead.Breaker) *Limiter {
	return &Limiter{
		buckets: buckets{redis: client, breaker: breaker, local: otter.Must(&otter.Options[string, time.Time]{MaximumSize: maxRemembered})},
		callers: otter.Must(&otter.Options[Call, *caller]{MaximumSize: maxRemembered}),
	}
}

// Allow counts the call, unless it must wait. A caller that is known to be over its limit costs no call to Redis.
func (l *Limiter) Allow(ctx context.Context, call Call) Verdict {
	if known, ok := l.callers.GetIfPresent(call); ok {
		if verdict := known.verdict(time.Now()); verdict.Wait > 0 {
			return verdict
		}
	}
	t := l.buckets.take(ctx, call)
	limits := limitsAt(t.at, t.buckets)
	if t.taken {
		return Verdict{Limits: limits}
	}
	c := l.remember(call)
	c.mu.Lock()
	c.buckets, c.overUntil = t.buckets, t.at.Add(Tightest(limits).Wait())
	if t.lockedFor > 0 {
		c.conduct.lockedUntil = t.at.Add(t.lockedFor)
	}
	c.mu.Unlock()
	return c.verdict(t.at)
}

// Refused notes that the caller is being told to wait, by any limit. It gives what to tell it instead,
// which is the same unless the caller keeps ignoring that.
func (l *Limiter) Refused(call Call, wait time.Duration) (_ time.Duration, lockedOut bool) {
	if call.Class == Cancels {
		return wait, false
	}
	c, now := l.remember(call), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	lockedBefore := c.conduct.LockedFor(now)
	wait = c.conduct.Refuse(now, wait)
	lockedFor := c.conduct.LockedFor(now)
	if lockedBefore == 0 && lockedFor > 0 {
		go l.buckets.shareLockout(call, lockedFor)
	}
	return wait, lockedFor > 0
}

func (l *Limiter) remember(call Call) *caller {
	c, ok := l.callers.GetIfPresent(call)
	if !ok {
		c, _ = l.callers.SetIfAbsent(call, &caller{})
	}
	return c
}

func (c *caller) verdict(now time.Time) Verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	lockedFor := c.conduct.LockedFor(now)
	wait := max(c.overUntil.Sub(now), lockedFor)
	if wait == 0 {
		return Verdict{}
	}
	return Verdict{Limits: limitsAt(now, c.buckets), Wait: wait, LockedOut: lockedFor > 0}
}

func limitsAt(now time.Time, all []Bucket) []Limit {
	limits := make([]Limit, len(all))
	for i, bucket := range all {
		limits[i] = bucket.At(now)
	}
	return limits
}
