package tenants

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

const (
	// ChangeDelay is the longest that an API acts on old keys and terms.
	ChangeDelay = 2 * time.Second

	refreshEvery = time.Second
	// However many calls want a refresh, they share one in each such span.
	refreshGap = 100 * time.Millisecond
)

// ErrBadKey is a key that is unknown or revoked.
var ErrBadKey = errors.New("unknown or revoked key")

// Directory holds every key's hash in memory, so that a wrong key costs the database nothing.
type Directory struct {
	db      *controldb.DB
	plans   Plans
	current atomic.Pointer[listing]
	wanted  chan struct{}

	mu   sync.Mutex
	next *refresh
}

type listing struct {
	version int64
	readAt  time.Time
	callers map[secretHash]*Caller
}

// refresh is one that has not started when it is handed out.
type refresh struct {
	done chan struct{}
	err  error
}

// NewDirectory does not take ownership of db. It knows no key unless Run is running.
func NewDirectory(db *controldb.DB, plans Plans) *Directory {
	d := &Directory{db: db, plans: plans, wanted: make(chan struct{}, 1), next: &refresh{done: make(chan struct{})}}
	d.current.Store(&listing{})
	return d
}

// Authenticate fails with ErrBadKey, or with controldb.ErrUnavailable if it cannot know.
func (d *Directory) Authenticate(ctx context.Context, secret string) (*Caller, error) {
	madeAt, ok := creationTime(secret)
	if !ok {
		return nil, ErrBadKey
	}
	hash, known := hashSecret(secret), d.current.Load()
	caller := known.callers[hash]
	mayBeNew := caller == nil && known.readAt.Sub(madeAt).Abs() < 10*time.Second
	if mayBeNew || time.Since(known.readAt) > ChangeDelay {
		if err := d.awaitRefresh(ctx); err != nil {
			return nil, err
		}
		caller = d.current.Load().callers[hash]
	}
	if caller == nil {
		return nil, ErrBadKey
	}
	return caller, nil
}

func (d *Directory) awaitRefresh(ctx context.Context) error {
	d.mu.Lock()
	next := d.next
	d.mu.Unlock()
	select {
	case d.wanted <- struct{}{}:
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, controldb.CallTimeout)
	defer cancel()
	select {
	case <-next.done:
		return next.err
	case <-ctx.Done():
		return fmt.Errorf("%w: reading the keys: %w", controldb.ErrUnavailable, ctx.Err())
	}
}

// Run keeps the directory current until ctx ends.
func (d *Directory) Run(ctx context.Context) {
	for {
		d.mu.Lock()
		starting := d.next
		d.next = &refresh{done: make(chan struct{})}
		d.mu.Unlock()
		starting.err = d.db.Do(ctx, d.read)
		close(starting.done)

		if !bulkhead.Sleep(ctx, refreshGap) {
			return
		}
		select {
		case <-d.wanted:
		case <-time.After(refreshEvery - refreshGap):
		case <-ctx.Done():
		}
	}
}

func (d *Directory) read(ctx context.Context, q *sqlgen.Queries) (err error) {
	old := d.current.Load()
	fresh := &listing{readAt: time.Now(), callers: old.callers}
	if fresh.version, err = q.KeyVersion(ctx); err != nil {
		return err
	}
	if fresh.version != old.version {
		keys, err := q.ListCallers(ctx)
		if err != nil {
			return err
		}
		fresh.callers = make(map[secretHash]*Caller, len(keys))
		for _, key := range keys {
			fresh.callers[secretHash(key.SHA256)] = &Caller{
				Owner: Owner{TenantID: key.TenantID, UserID: key.ID}, Plan: d.plans.Named(key.Plan), Suspended: key.Suspended, Throttle: key.Throttle,
			}
		}
	}
	d.current.Store(fresh)
	return nil
}
