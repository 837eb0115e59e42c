package controldb

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var embedded embed.FS

var errNotMigrated = errors.New("its schema is missing or old; run `spillway migrate`")

// Not goose's default, which the application may be using in the same database.
const migrationLockID = 0x5350494c4c574159

// The table of versions needs the schema before any migration runs. Asking first spares a role
// that was given the schema the right to create one.
const createSchemaSQL = `do $$ begin
	if to_regnamespace('spillway') is null then create schema spillway; end if;
exception when unique_violation or duplicate_schema then null;
end $$`

// Migrate creates or upgrades the schema, and gives the number of steps that took. Several may run at once.
func (db *DB) Migrate(ctx context.Context) (int, error) {
	if _, err := db.pool.Exec(ctx, createSchemaSQL); err != nil {
		return 0, err
	}
	migrations, err := fs.Sub(embedded, "migrations")
	if err != nil {
		return 0, err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockID(migrationLockID), lock.WithLockTimeout(1, 600))
	if err != nil {
		return 0, err
	}
	sqlDB := stdlib.OpenDBFromPool(db.pool)
	defer sqlDB.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, sqlDB, migrations,
		goose.WithTableName("spillway.migrations"), goose.WithSessionLocker(locker))
	if err != nil {
		return 0, err
	}
	applied, err := provider.Up(ctx)
	return len(applied), err
}

// Ready fails unless the database answers and has had every migration, which are numbered from 1.
func (db *DB) Ready(ctx context.Context) error {
	migrations, err := embedded.ReadDir("migrations")
	if err != nil {
		return err
	}
	return db.withConn(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		var version int
		err := conn.QueryRow(ctx, "select coalesce(max(version_id), 0) from spillway.migrations").Scan(&version)
		if err == nil && version < len(migrations) {
			return fmt.Errorf("%w: %w", ErrUnavailable, errNotMigrated)
		}
		return err
	})
}

const firstUnwritableSQL = `select coalesce(min(oid::regclass::text), '') from pg_class, unnest('{select, insert, update, delete}'::text[]) needed
	where relnamespace = 'spillway'::regnamespace and relkind = 'r' and (pg_is_in_recovery() or not has_table_privilege(oid, needed))`

// CheckWritable fails on a standby, and for a role that lacks a right to any table. It changes nothing.
func (db *DB) CheckWritable(ctx context.Context) error {
	var table string
	err := db.withConn(ctx, func(ctx context.Context, conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, firstUnwritableSQL).Scan(&table)
	})
	if err == nil && table != "" {
		return fmt.Errorf("the table %s cannot be written", table)
	}
	return err
}
