package bulkhead

import (
	"sync"
	"time"
)

// The terms of a RetryBudget. Over any span, retries number at most RetryReserve, plus RetryShare
// of the first attempts, plus one for each RetryTrickle.
const (
	RetryShare   = 0.2
	RetryReserve = 10
	// RetryTrickle lets retries go on when there is no other traffic.
	RetryTrickle = 2 * time.Second
)

// RetryBudget keeps retries to a fraction of recent traffic, so that they cannot multiply the load
// on a dependency that is failing. Its zero value is full, and it is safe for concurrent use.
type RetryBudget struct {
	mu      sync.Mutex
	spent   float64
	updated time.Time
}

// Earn records a first attempt.
func (b *RetryBudget) Earn() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(0, b.spent-RetryShare)
}

// Spend reports whether a retry may start now, and counts it if so.
func (b *RetryBudget) Spend(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.After(b.updated) {
		b.spent, b.updated = max(0, b.spent-float64(now.Sub(b.updated))/float64(RetryTrickle)), now
	}
	if b.spent+1 > RetryReserve {
		return false
	}
	b.spent++
	return true
}
