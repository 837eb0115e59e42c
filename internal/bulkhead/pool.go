package bulkhead

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrOverloaded means that a pool had no room in time.
var ErrOverloaded = errors.New("overloaded")

// Rank decides who is served first from a pool's line, and who is turned away first.
type Rank int

// The ranks. Each may join a line only while it is at most that many thirds full.
const (
	Low Rank = iota + 1
	Normal
	High
)

// Client is on whose behalf a pool is used.
type Client struct {
	ID   string
	Rank Rank
}

type clientKey struct{}

// WithClient lets the pools further down know whose work this is.
func WithClient(ctx context.Context, client Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

// ClientOf reports false for the service's own work.
func ClientOf(ctx context.Context) (Client, bool) {
	client, ok := ctx.Value(clientKey{}).(Client)
	return client, ok
}

// Pool shares out a resource so that no one client can take all of it, or all of the line for it.
// It is safe for concurrent use once its exported fields are set. With no Line, nobody waits.
type Pool struct {
	Size, SizePerClient int
	Line, LinePerClient int
	LongestWait         time.Duration

	mu       sync.Mutex
	inUse    int
	byClient map[string]load
	// line is in order of rank, then of arrival. Nobody in it could be served now.
	line []*waiter
}

type load struct{ inUse, waiting int }

type waiter struct {
	Client
	served chan struct{}
}

// Acquire takes one unit, or fails with ErrOverloaded. release may be called more than once.
func (p *Pool) Acquire(ctx context.Context, client Client) (release func(), err error) {
	w, admitted := p.join(client)
	if w != nil {
		select {
		case <-w.served:
		case <-time.After(p.LongestWait):
		case <-ctx.Done():
		}
		admitted = !p.leaveLine(w)
	}
	if !admitted {
		return nil, ErrOverloaded
	}
	return sync.OnceFunc(func() { p.release(client.ID) }), nil
}

func (p *Pool) join(client Client) (w *waiter, served bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hasRoomFor(client.ID) {
		p.count(client.ID, 1, 0)
		return nil, true
	}
	if len(p.line) >= p.Line*int(client.Rank)/int(High) || p.byClient[client.ID].waiting >= p.LinePerClient {
		return nil, false
	}
	w = &waiter{client, make(chan struct{})}
	place := len(p.line)
	for place > 0 && p.line[place-1].Rank < client.Rank {
		place--
	}
	p.line = slices.Insert(p.line, place, w)
	p.count(client.ID, 0, 1)
	return w, false
}

// leaveLine reports false if the waiter had been served.
func (p *Pool) leaveLine(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := slices.Index(p.line, w)
	if place >= 0 {
		p.line = slices.Delete(p.line, place, place+1)
		p.count(w.ID, 0, -1)
	}
	return place >= 0
}

func (p *Pool) release(clientID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(clientID, -1, 0)
	if place := slices.IndexFunc(p.line, func(w *waiter) bool { return p.hasRoomFor(w.ID) }); place >= 0 {
		next := p.line[place]
		p.line = slices.Delete(p.line, place, place+1)
		p.count(next.ID, 1, -1)
		close(next.served)
	}
}

func (p *Pool) hasRoomFor(clientID string) bool {
	return p.inUse < p.Size && p.byClient[clientID].inUse < p.SizePerClient
}

func (p *Pool) count(clientID string, inUse, waiting int) {
	if p.byClient == nil {
		p.byClient = map[string]load{}
	}
	was := p.byClient[clientID]
	p.inUse += inUse
	if p.byClient[clientID] = (load{was.inUse + inUse, was.waiting + waiting}); p.byClient[clientID] == (load{}) {
		delete(p.byClient, clientID)
	}
}
