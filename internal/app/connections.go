package app

import (
	"container/list"
	"net"
	"net/http"
	"sync"
)

// connectionCap keeps a server to a number of connections. Beyond it, the one that has gone longest
// without a whole request is closed, so that slow or idle clients cannot keep newcomers out.
type connectionCap struct {
	most int

	mu sync.Mutex
	// open maps each connection to its place in quiet, or to nil while a request on it is served.
	open  map[net.Conn]*list.Element
	quiet list.List
}

func (c *connectionCap) observe(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if place != nil {
		c.quiet.Remove(place)
	}
	switch {
	case state == http.StateNew, known && state == http.StateIdle:
		c.open[conn] = c.quiet.PushBack(conn)
	case known && state == http.StateActive:
		c.open[conn] = nil
	default:
		delete(c.open, conn)
	}
	if len(c.open) > c.most {
		oldest, _ := c.quiet.Remove(c.quiet.Front()).(net.Conn)
		delete(c.open, oldest)
		_ = oldest.Close()
	}
}
