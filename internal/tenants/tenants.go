// Package tenants is who may call: tenants, their keys and tokens, and the plans that limit them.
package tenants

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

const maxNameLength = 200

// ErrNoTenant is an id that no tenant has.
var ErrNoTenant = errors.New("no such tenant")

// Registry is the operator's view of tenants and keys.
type Registry struct{ db *controldb.DB }

// NewRegistry does not take ownership of db.
func NewRegistry(db *controldb.DB) *Registry { return &Registry{db} }

// Create adds a tenant. Its id must be the text of its rows' tenant column.
func (r *Registry) Create(ctx context.Context, id, plan string) error {
	if id == "" || !isPlainName(id) {
		return fmt.Errorf("%q cannot be a tenant's id: use 1 to %d characters, with no control characters and no space at either end", id, maxNameLength)
	}
	return r.changeOne(ctx, fmt.Errorf("tenant %q already exists", id), func(ctx context.Context, q *sqlgen.Queries) (int64, error) {
		return q.CreateTenant(ctx, id, plan)
	})
}

// Locked runs work in a transaction that holds the tenant's row, so that what it counts cannot be overshot.
// It fails with ErrNoTenant if there is none.
func Locked(ctx context.Context, db *controldb.DB, id string, work func(context.Context, *sqlgen.Queries, sqlgen.Tenant) error) error {
	return db.Tx(ctx, func(ctx context.Context, q *sqlgen.Queries) error {
		tenant, err := q.LockTenant(ctx, id)
		if controldb.IsNoRows(err) {
			return noTenant(id)
		} else if err != nil {
			return err
		}
		return work(ctx, q, tenant)
	})
}

// Delete removes a tenant with all that is its. Its files become garbage, and no token brings it back.
func (r *Registry) Delete(ctx context.Context, id string) error {
	// Locks are taken in everyone's order: the tenant, its reports, its usage.
	return Locked(ctx, r.db, id, func(ctx context.Context, q *sqlgen.Queries, _ sqlgen.Tenant) error {
		if err := q.LockRunningReports(ctx, id); err != nil {
			return err
		}
		return q.DeleteTenant(ctx, id)
	})
}

// RemoveUser deletes the schedules and webhooks that a token's subject or a key has made, and counts them.
func (r *Registry) RemoveUser(ctx context.Context, tenantID, userID string) (removed sqlgen.RemoveUserRow, err error) {
	err = Locked(ctx, r.db, tenantID, func(ctx context.Context, q *sqlgen.Queries, _ sqlgen.Tenant) (err error) {
		removed, err = q.RemoveUser(ctx, tenantID, userID)
		return err
	})
	return removed, err
}

// Suspend refuses the tenant's calls and holds its reports in the queue, or with false undoes that.
func (r *Registry) Suspend(ctx context.Context, id string, suspended bool) error {
	return r.changeOne(ctx, noTenant(id), func(ctx context.Context, q *sqlgen.Queries) (int64, error) {
		return q.SuspendTenant(ctx, id, suspended)
	})
}

// Throttle delays each of the tenant's calls, except those that stop its work.
func (r *Registry) Throttle(ctx context.Context, id string, delay time.Duration) error {
	if delay < 0 || delay > LongestHold {
		return fmt.Errorf("the delay must be from 0 to %s", LongestHold)
	}
	return r.changeOne(ctx, noTenant(id), func(ctx context.Context, q *sqlgen.Queries) (int64, error) { return q.ThrottleTenant(ctx, id, delay) })
}

// List gives every tenant, in order of id.
func (r *Registry) List(ctx context.Context) ([]sqlgen.Tenant, error) {
	return controldb.Get(ctx, r.db, func(ctx context.Context, q *sqlgen.Queries) ([]sqlgen.Tenant, error) { return q.ListTenants(ctx) })
}

// Describe gives a tenant's plan and what it is doing today.
func (r *Registry) Describe(ctx context.Context, id string) (sqlgen.DescribeTenantRow, error) {
	tenant, err := controldb.Get(ctx, r.db, func(ctx context.Context, q *sqlgen.Queries) (sqlgen.DescribeTenantRow, error) {
		return q.DescribeTenant(ctx, id)
	})
	if controldb.IsNoRows(err) {
		err = noTenant(id)
	}
	return tenant, err
}

// changeOne fails with ifNone if the statement changes no row.
func (r *Registry) changeOne(ctx context.Context, ifNone error, statement func(context.Context, *sqlgen.Queries) (int64, error)) error {
	changed, err := controldb.Get(ctx, r.db, statement)
	if err == nil && changed == 0 {
		return ifNone
	}
	return err
}

func noTenant(id string) error {
	return fmt.Errorf("%w: %q; see `spillway tenant list`", ErrNoTenant, id)
}

func isPlainName(name string) bool {
	return utf8.ValidString(name) && utf8.RuneCountInString(name) <= maxNameLength &&
		name == strings.TrimSpace(name) && !strings.ContainsFunc(name, unicode.IsControl)
}
