package ratelimit

import (
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

const (
	// A caller that obeys is refused about once a second at most, since Retry-After is at least 1.
	// Each refusal in a second beyond these is a strike, but only so many count: a burst is not a habit.
	freeRefusals         = 2
	mostStrikesPerSecond = 10
	forgivenPerSecond    = 5

	// Many threads that share a key, and each obey, look like one that does not. Telling them all to
	// come back at the same moment sets the two apart, because only the second calls in between.
	strikesToWarn = 25
	warningBeat   = 10 * time.Second
	strikesToLock = 60

	firstLockout   = 10 * time.Second
	longestLockout = 15 * time.Minute
	// The eighth is the longest. Counting further would only put off forgiveness.
	mostLockoutsCounted = 8
	// Each such span after a lockout forgives one doubling.
	forgiveness = 5 * time.Minute
)

// Conduct is how a caller has answered being told to wait. Its zero value is a clean record.
type Conduct struct {
	second   time.Time
	refusals int
	strikes  int

	lockouts    int
	lockedUntil time.Time
}

// LockedFor is zero unless the caller is locked out.
func (c *Conduct) LockedFor(now time.Time) time.Duration { return max(0, c.lockedUntil.Sub(now)) }

// Refuse records a refusal that asks for a wait, and gives the wait to ask for.
func (c *Conduct) Refuse(now time.Time, wait time.Duration) time.Duration {
	c.count(now)
	switch {
	case c.LockedFor(now) > 0:
	case c.strikes == strikesToLock && c.refusals > freeRefusals:
		c.lockouts = min(1+max(0, c.lockouts-int(now.Sub(c.lockedUntil)/forgiveness)), mostLockoutsCounted)
		c.lockedUntil = now.Add(bulkhead.Backoff(c.lockouts, firstLockout, longestLockout))
	case c.strikes >= strikesToWarn:
		wait = now.Add(max(wait, warningBeat/2) + warningBeat).Truncate(warningBeat).Sub(now)
	}
	return max(wait, c.LockedFor(now))
}

func (c *Conduct) count(now time.Time) {
	if goodSeconds := int(min(now.Sub(c.second), time.Hour) / time.Second); goodSeconds > 0 {
		if c.refusals > freeRefusals {
			goodSeconds--
		}
		c.second, c.refusals, c.strikes = now, 0, max(0, c.strikes-forgivenPerSecond*goodSeconds)
	}
	if c.refusals++; c.refusals > freeRefusals && c.refusals <= freeRefusals+mostStrikesPerSecond {
		c.strikes = min(c.strikes+1, strikesToLock)
	}
}
