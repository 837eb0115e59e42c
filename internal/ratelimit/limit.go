// Package ratelimit counts calls, in Redis where it can and in this process where it cannot.
package ratelimit

import (
	"cmp"
	"slices"
	"time"
)

// Limit is where a caller stands against one limit.
type Limit struct {
	Name      string
	Quota     int
	Window    time.Duration
	Remaining int
	// Reset is the time until Remaining goes up.
	Reset time.Duration
}

// Wait is zero unless nothing remains.
func (l Limit) Wait() time.Duration {
	if l.Remaining > 0 {
		return 0
	}
	return l.Reset
}

// Tightest is the limit nearest to running out or, of several that have, the last to come back.
func Tightest(limits []Limit) Limit {
	return slices.MinFunc(limits, func(a, b Limit) int {
		return cmp.Or(cmp.Compare(a.Remaining, b.Remaining), cmp.Compare(b.Reset, a.Reset))
	})
}

// Bucket is a token bucket that holds a minute's tokens. Its state is the time at which it is full again.
type Bucket struct {
	Name      string
	PerMinute int
	FullAt    time.Time
}

// At gives the bucket's standing at a time.
func (b Bucket) At(now time.Time) Limit {
	limit := Limit{Name: b.Name, Quota: b.PerMinute, Window: time.Minute, Remaining: b.PerMinute}
	if owed := b.FullAt.Sub(now); owed > 0 {
		missing := min(int((owed+b.Interval()-1)/b.Interval()), b.PerMinute)
		limit.Remaining, limit.Reset = b.PerMinute-missing, owed-time.Duration(missing-1)*b.Interval()
	}
	return limit
}

// Take gives the bucket less one token. The caller has seen that one remains.
func (b Bucket) Take(now time.Time) Bucket {
	if b.FullAt.Before(now) {
		b.FullAt = now
	}
	b.FullAt = b.FullAt.Add(b.Interval())
	return b
}

// Interval is the time from one token to the next, in whole microseconds, so that FullAt survives being stored in PostgreSQL.
func (b Bucket) Interval() time.Duration {
	return max(time.Minute/time.Duration(b.PerMinute), time.Microsecond).Truncate(time.Microsecond)
}
