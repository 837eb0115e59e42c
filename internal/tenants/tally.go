package tenants

import (
	"context"
	"sync"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

// Tally counts each tenant's refused calls in memory, so that a flood costs the database one write now and then.
type Tally struct {
	DB *controldb.DB

	mu    sync.Mutex
	calls map[string]int64
}

// Add counts one call.
func (t *Tally) Add(tenantID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.calls == nil {
		t.calls = map[string]int64{}
	}
	t.calls[tenantID]++
}

// Flush adds the counts to the day's. They are only for the operator to look at, so an error loses them.
func (t *Tally) Flush(ctx context.Context) error {
	t.mu.Lock()
	counted := t.calls
	t.calls = nil
	t.mu.Unlock()
	if counted == nil {
		return nil
	}
	var ids []string
	var calls []int64
	for id, count := range counted {
		ids, calls = append(ids, id), append(calls, count)
	}
	return t.DB.Do(ctx, func(ctx context.Context, q *sqlgen.Queries) error { return q.CountRefusals(ctx, ids, calls) })
}
