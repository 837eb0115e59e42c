// Package devstack runs private PostgreSQL, Redis and S3 servers on loopback,
// for `spillway dev`, the tests and the benchmarks.
package devstack

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Stack is one of each server that Spillway needs.
type Stack struct {
	Postgres *Postgres
	Redis    *Redis
	S3       *S3
}

// Start returns once all three servers answer. On an error it leaves nothing running.
func Start(ctx context.Context, postgresSettings ...string) (*Stack, error) {
	var s Stack
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { s.Postgres, err = StartPostgres(ctx, postgresSettings...); return err })
	group.Go(func() (err error) { s.Redis, err = StartRedis(ctx); return err })
	group.Go(func() (err error) { s.S3, err = StartS3(ctx); return err })
	if err := group.Wait(); err != nil {
		s.Close()
		return nil, err
	}
	return &s, nil
}

// Close stops the servers and deletes their data.
func (s *Stack) Close() {
	if s.S3 != nil {
		s.S3.Close()
	}
	if s.Redis != nil {
		s.Redis.Close()
	}
	if s.Postgres != nil {
		s.Postgres.Close()
	}
}

// Env is the environment that points Spillway's programs at this stack.
func (s *Stack) Env(controlURL, sourceURL, configPath string) map[string]string {
	return map[string]string{
		"SPILLWAY_CONFIG":       configPath,
		"SPILLWAY_DATABASE_URL": controlURL,
		"SPILLWAY_SOURCE_URL":   sourceURL,
		"SPILLWAY_REDIS_URL":    s.Redis.URL(),
		"SPILLWAY_S3_ENDPOINT":  s.S3.URL(),
		"SPILLWAY_S3_BUCKET":    Bucket,
		"AWS_ACCESS_KEY_ID":     s.S3.AccessKey,
		"AWS_SECRET_ACCESS_KEY": s.S3.SecretKey,
	}
}
