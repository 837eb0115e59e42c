package worker

import (
	"slices"
	"sync"

	"github.com/spillway-reports/spillway/internal/reports"
)

// quarantine keeps a report on its last attempt apart from any that has been in a crash.
// So a report that kills its worker every time cannot take a neighbour with it.
type quarantine struct {
	mu      sync.Mutex
	present []reports.History
}

func (q *quarantine) enter(newcomer reports.History) (leave func(), admitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	endangers := func(a, b reports.History) bool { return a.Crashes > 0 && b.Attempts+1 >= reports.MaxAttempts }
	if slices.ContainsFunc(q.present, func(h reports.History) bool { return endangers(h, newcomer) || endangers(newcomer, h) }) {
		return nil, false
	}
	q.present = append(q.present, newcomer)
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		i := slices.Index(q.present, newcomer)
		q.present = slices.Delete(q.present, i, i+1)
	}, true
}
