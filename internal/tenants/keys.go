package tenants

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

const (
	// The prefix lets secret scanners recognise a leaked key.
	secretPrefix = "spw_"
	// RevocationDelay is how long an API may go on honouring a revoked key.
	RevocationDelay = 2 * time.Second
	maxCachedKeys   = 100_000
)

// ErrBadKey is a key that is unknown or revoked.
var ErrBadKey = errors.New("unknown or revoked key")

// A secret is too random to guess, so a fast hash with no salt protects it.
type secretHash [sha256.Size]byte

func hashSecret(secret string) secretHash { return sha256.Sum256([]byte(secret)) }

// CreateKey gives the new key's id, and its secret, which is not stored.
func (r *Registry) CreateKey(ctx context.Context, tenantID, name string) (id, secret string, err error) {
	if !isPlainName(name) {
		return "", "", fmt.Errorf("%q cannot be a key's name: use up to %d characters, with no control characters", name, maxNameLength)
	}
	id, secret = "key_"+strings.ToLower(rand.Text()[:16]), secretPrefix+strings.ToLower(rand.Text()+rand.Text())
	hash := hashSecret(secret)
	return id, secret, r.changeOne(ctx, noTenant(tenantID), func(ctx context.Context, q *sqlgen.Queries) (int64, error) {
		return q.CreateKey(ctx, sqlgen.CreateKeyParams{ID: id, TenantID: tenantID, Name: name, SHA256: hash[:]})
	})
}

// Keys lists one tenant's keys, or everyone's if tenantID is empty.
func (r *Registry) Keys(ctx context.Context, tenantID string) ([]sqlgen.ListKeysRow, error) {
	if tenantID != "" {
		if _, err := r.Describe(ctx, tenantID); err != nil {
			return nil, err
		}
	}
	return controldb.Get(ctx, r.db, func(ctx context.Context, q *sqlgen.Queries) ([]sqlgen.ListKeysRow, error) {
		return q.ListKeys(ctx, tenantID)
	})
}

// RevokeKey takes a key's id or, for one that was found lying about, its secret.
func (r *Registry) RevokeKey(ctx context.Context, idOrSecret string) error {
	id, hash := idOrSecret, hashSecret(idOrSecret)
	if strings.HasPrefix(id, secretPrefix) {
		id = "" // keeps the secret out of the database's log
	}
	return r.changeOne(ctx, errors.New("no such key; see `spillway key list`"), func(ctx context.Context, q *sqlgen.Queries) (int64, error) {
		return q.RevokeKey(ctx, id, hash[:])
	})
}

// Caller is whoever presented a valid key.
type Caller struct {
	TenantID string
	KeyID    string
	Plan     Plan
}

// Authenticator turns keys into callers. It remembers valid keys for RevocationDelay.
type Authenticator struct {
	db     *controldb.DB
	plans  Plans
	recent *otter.Cache[secretHash, Caller]
}

// NewAuthenticator does not take ownership of db.
func NewAuthenticator(db *controldb.DB, plans Plans) *Authenticator {
	return &Authenticator{db, plans, otter.Must(&otter.Options[secretHash, Caller]{
		MaximumSize: maxCachedKeys, ExpiryCalculator: otter.ExpiryWriting[secretHash, Caller](RevocationDelay),
	})}
}

// Authenticate fails with ErrBadKey, or with the database's error.
func (a *Authenticator) Authenticate(ctx context.Context, secret string) (Caller, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return Caller{}, ErrBadKey
	}
	// Concurrent calls share one lookup, which must outlive the first of them.
	return a.recent.Get(context.WithoutCancel(ctx), hashSecret(secret), otter.LoaderFunc[secretHash, Caller](a.lookUp))
}

func (a *Authenticator) lookUp(ctx context.Context, hash secretHash) (Caller, error) {
	key, err := controldb.Get(ctx, a.db, func(ctx context.Context, q *sqlgen.Queries) (sqlgen.FindCallerRow, error) {
		return q.FindCaller(ctx, hash[:])
	})
	if controldb.IsNoRows(err) {
		err = ErrBadKey
	}
	return Caller{TenantID: key.TenantID, KeyID: key.ID, Plan: a.plans.Named(key.Plan)}, err
}
