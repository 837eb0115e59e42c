package devstack

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a private PostgreSQL cluster.
type Postgres struct {
	*Process
	password string
}

// StartPostgres creates a cluster and starts it with the given name=value settings.
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	p, err := newPostgres(rand.Text(), settings)
	if err != nil {
		return nil, err
	}
	err = p.launch(ctx, func() error {
		if err := p.writeFile("password", p.password); err != nil {
			return err
		}
		return p.runTool(ctx, "initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
			"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func newPostgres(password string, settings []string) (*Postgres, error) {
	owner, err := unprivileged()
	if err != nil {
		return nil, err
	}
	process, err := newProcess("postgres", owner)
	if err != nil {
		return nil, err
	}
	p := &Postgres{Process: process, password: password}
	p.args = []string{"-D", "data", "-h", "127.0.0.1", "-p", portOf(p.Addr), "-k", ""}
	for _, setting := range settings {
		p.args = append(p.args, "-c", setting)
	}
	p.stopSignal = syscall.SIGINT // "fast": SIGTERM would wait for clients to leave
	p.ready = func(ctx context.Context) error { return Exec(ctx, p.URL("postgres"), "select") }
	return p, nil
}

// runTool runs a program of the same installation as the server, so that their versions agree.
func (p *Postgres) runTool(ctx context.Context, name string, args ...string) error {
	server, err := filepath.EvalSymlinks(p.path)
	if err != nil {
		return err
	}
	if output, err := p.command(ctx, filepath.Join(filepath.Dir(server), name), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s in %s: %w\n%s", name, p.Dir, err, output)
	}
	return nil
}

// URL connects to a database as the superuser.
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@%s/%s?sslmode=disable", p.password, p.Addr, database)
}

// CreateDatabase returns the URL of a new, empty database.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) (string, error) {
	return p.URL(name), Exec(ctx, p.URL("postgres"), "create database "+pgx.Identifier{name}.Sanitize())
}

// Exec runs a script on a connection of its own.
func Exec(ctx context.Context, url, script string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, script)
	return err
}
