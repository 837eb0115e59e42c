// Package ratelimit counts calls, in Redis where it can and in this process where it cannot.
package ratelimit

import "time"

// Limit is where a caller stands against one limit.
type Limit struct {
	Name      string
	Quota     int
	Window    time.Duration
	Remaining int
	// Reset is the time until Remaining goes up.
	Reset time.Duration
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
		missing := min(int((owed+b.interval()-1)/b.interval()), b.PerMinute)
		limit.Remaining, limit.Reset = b.PerMinute-missing, owed-time.Duration(missing-1)*b.interval()
	}
	return limit
}

// Take gives the bucket less one token. The caller has seen that one remains.
func (b Bucket) Take(now time.Time) Bucket {
	if b.FullAt.Before(now) {
		b.FullAt = now
	}
	b.FullAt = b.FullAt.Add(b.interval())
	return b
}

// interval is in whole microseconds, so that FullAt survives being stored in PostgreSQL.
func (b Bucket) interval() time.Duration {
	return max(time.Minute/time.Duration(b.PerMinute), time.Microsecond).Truncate(time.Microsecond)
}
