package ratelimit

import (
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	// A caller that obeys is refused about once a second at most, since Retry-After is at least 1.
	refusalsInABadSecond = 3
	// Many threads that share a key, and each obey, look like one that does not. Telling them to
	// wait longer sets the two apart, because only the second keeps calling.
	badSecondsToWarn = 3
	warningWait      = 10 * time.Second
	badSecondsToLock = 6

	firstLockout   = 10 * time.Second
	longestLockout = 15 * time.Minute
	// The eighth is the longest. Counting further would only put off forgiveness.
	mostLockoutsCounted = 8
	// Each such span after a lockout forgives one doubling.
	forgiveness = 5 * time.Minute
)

// Conduct is how a caller has answered being told to wait. Its zero value is a clean record.
// It goes by time and not by count, so a single burst of any size does no harm.
type Conduct struct {
	second     time.Time
	refusals   int
	badSeconds int

	lockouts    int
	lockedUntil time.Time
}

// LockedFor is zero unless the caller is locked out.
func (c *Conduct) LockedFor(now time.Time) time.Duration { return max(0, c.lockedUntil.Sub(now)) }

// Refuse records a refusal that asks for a wait, and gives the wait to ask for.
func (c *Conduct) Refuse(now time.Time, wait time.Duration) time.Duration {
	if elapsed := now.Sub(c.second); elapsed >= time.Second {
		if elapsed >= 2*time.Second || c.refusals < refusalsInABadSecond {
			c.badSeconds = 0
		}
		c.second, c.refusals = now, 0
	}
	if c.refusals++; c.refusals == refusalsInABadSecond {
		c.badSeconds++
	}

	switch {
	case c.LockedFor(now) > 0:
	case c.badSeconds >= badSecondsToLock && c.refusals >= refusalsInABadSecond:
		c.lockouts = min(1+max(0, c.lockouts-int(now.Sub(c.lockedUntil)/forgiveness)), mostLockoutsCounted)
		c.lockedUntil = now.Add(bulkhead.Backoff(c.lockouts, firstLockout, longestLockout))
	case c.badSeconds >= badSecondsToWarn:
		wait = max(wait, warningWait)
	}
	return max(wait, c.LockedFor(now))
}
