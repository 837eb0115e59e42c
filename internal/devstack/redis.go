package devstack

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
)

// Redis is a private Redis server that stores nothing on disk.
type Redis struct {
	*Process
	Password string
}

// StartRedis starts an empty server.
func StartRedis(ctx context.Context) (*Redis, error) {
	return startRedis(ctx, rand.Text(), nil, `save ""`, "repl-diskless-sync-delay 0")
}

func startRedis(ctx context.Context, password string, args []string, directives ...string) (*Redis, error) {
	p, err := newProcess("redis-server", nil)
	if err != nil {
		return nil, err
	}
	p.args = append([]string{"redis.conf"}, args...)
	p.ready = p.accepts
	directives = append(directives, "bind 127.0.0.1", "port "+portOf(p.Addr), "requirepass "+password)
	if err := p.launch(ctx, func() error { return p.writeFile("redis.conf", strings.Join(directives, "\n")) }); err != nil {
		return nil, err
	}
	return &Redis{Process: p, Password: password}, nil
}

// URL has the password in it.
func (r *Redis) URL() string { return fmt.Sprintf("redis://:%s@%s/0", r.Password, r.Addr) }

// accepts is the readiness check of a server that listens only once it can answer.
func (p *Process) accepts(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
