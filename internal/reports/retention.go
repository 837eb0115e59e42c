package reports

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
	"github.com/spillway-reports/spillway/internal/tenants"
)

const (
	// A report stays listed for this long after it fails, is cancelled or expires.
	keepEnded      = 30 * day
	keepUsage      = 400 * day
	keepDeliveries = 7 * day

	garbageBatch  = 8
	garbageAtOnce = 4
	garbageHold   = 30 * time.Second
)

// nextPass is the wait before a key is removed again, by the number of passes left after this one.
var nextPass = map[int32]time.Duration{2: 20 * time.Second, 1: time.Hour}

// Expire ends one batch of the reports whose retention is over. Their files become garbage.
func (s *Service) Expire(ctx context.Context) (more bool, err error) {
	owners, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) ([]string, error) {
		return q.ListExpiringTenants(ctx, batchSize)
	})
	for _, tenantID := range owners {
		err := s.withTenant(ctx, tenantID, func(ctx context.Context, c *change) error { return c.ExpireReports(ctx, tenantID, batchSize) })
		if err != nil && !errors.Is(err, tenants.ErrNoTenant) {
			return false, err
		}
	}
	return len(owners) > 0, err
}

// Prune deletes one batch of each kind of old row.
func (s *Service) Prune(ctx context.Context) (more bool, err error) {
	for _, kind := range []struct {
		prune func(*sqlgen.Queries, context.Context, time.Duration, int32) (int64, error)
		age   time.Duration
	}{
		{(*sqlgen.Queries).PruneReports, keepEnded},
		{(*sqlgen.Queries).PruneIdempotencyKeys, idempotencyLifetime},
		{(*sqlgen.Queries).PruneUsage, keepUsage},
		{(*sqlgen.Queries).PruneDeliveries, keepDeliveries},
		{(*sqlgen.Queries).PruneRefusals, day},
	} {
		pruned, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) (int64, error) {
			return kind.prune(q, ctx, kind.age, batchSize)
		})
		if err != nil {
			return false, err
		}
		more = more || pruned == batchSize
	}
	return more, nil
}

// CollectGarbage passes remove one batch of the keys that no report names any more.
func (s *Service) CollectGarbage(ctx context.Context, remove func(ctx context.Context, key string) error) (more bool, err error) {
	taken, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) ([]sqlgen.TakeGarbageRow, error) {
		return q.TakeGarbage(ctx, garbageHold, garbageBatch)
	})
	// Each key goes by itself, so that one the store will not delete holds up no other.
	var removing errgroup.Group
	removing.SetLimit(garbageAtOnce)
	for _, garbage := range taken {
		removing.Go(func() error {
			if err := remove(ctx, garbage.ObjectKey); err != nil {
				return err
			}
			return s.db.Do(ctx, func(ctx context.Context, q *sqlgen.Queries) error { return recordPass(ctx, q, garbage) })
		})
	}
	return len(taken) == garbageBatch, errors.Join(err, removing.Wait())
}

func recordPass(ctx context.Context, q *sqlgen.Queries, garbage sqlgen.TakeGarbageRow) error {
	left := garbage.PassesLeft - 1
	if left == 0 {
		return q.ForgetGarbage(ctx, garbage.ObjectKey, garbage.DueAt)
	}
	return q.DeferGarbage(ctx, sqlgen.DeferGarbageParams{ObjectKey: garbage.ObjectKey, TakenDueAt: garbage.DueAt, PassesLeft: left, Delay: nextPass[left]})
}

// GarbageOf lists the keys that a tenant's reports have left behind, also once the tenant is deleted.
func GarbageOf(ctx context.Context, db *controldb.DB, tenantID string) ([]string, error) {
	return controldb.Get(ctx, db, func(ctx context.Context, q *sqlgen.Queries) ([]string, error) {
		return q.ListTenantGarbage(ctx, tenantID)
	})
}
