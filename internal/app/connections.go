package app

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

// connectionCap keeps a server to a number of connections. Beyond it, the one that has gone longest
// without a handler at work is closed. So clients that are slow to send, or to read, cannot keep
// newcomers out, and the handler bounds the rest.
type connectionCap struct {
	most int

	mu sync.Mutex
	// open maps each connection to its place in quiet, or to nil while a handler runs for it.
	open  map[net.Conn]*list.Element
	quiet list.List
}

type connKey struct{}

func capConnections(server *http.Server, most int) {
	c, next := &connectionCap{most: most, open: map[net.Conn]*list.Element{}}, server.Handler
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		c.add(conn)
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.forget(conn)
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := r.Context().Value(connKey{}).(net.Conn)
		c.setBusy(conn, true)
		defer c.setBusy(conn, false)
		next.ServeHTTP(w, r)
	})
}

func (c *connectionCap) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[conn] = c.quiet.PushBack(conn); len(c.open) > c.most {
		oldest, _ := c.quiet.Front().Value.(net.Conn)
		c.forget(oldest)
		_ = oldest.Close()
	}
}

func (c *connectionCap) setBusy(conn net.Conn, busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch place, known := c.open[conn]; {
	case known && busy:
		c.quiet.Remove(place)
		c.open[conn] = nil
	case known:
		c.open[conn] = c.quiet.PushBack(conn)
	}
}

func (c *connectionCap) forget(conn net.Conn) {
	if place := c.open[conn]; place != nil {
		c.quiet.Remove(place)
	}
	delete(c.open, conn)
}
