// Package bulkhead keeps the failure of one dependency from spreading: breakers, the retry budget, and backoff.
package bulkhead

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is first for a count of 1 or less and doubles with each count after that, up to limit.
// Both durations must be positive.
func Backoff(count int, first, limit time.Duration) time.Duration {
	delay := min(first, limit)
	for ; count > 1; count-- {
		if delay > limit/2 { // checked before doubling, which could overflow
			return limit
		}
		delay *= 2
	}
	return delay
}

// Jitter is from half of d to all of it, so that those who failed together do not retry together.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d/2+1) }

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
