package source

import (
	"context"
	"fmt"
	"time"
)

// Reports stop starting when the source has this share of its connections in use.
const crowded = 0.9

// Our own idle connections are left out, or they could keep a worker waiting for itself.
const healthSQL = `select
	(select sum(numbackends) from pg_stat_database)
		- (select count(*) from pg_stat_activity where application_name = '` + applicationName + `' and state = 'idle'),
	current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
	case when pg_is_in_recovery() then coalesce(pg_last_wal_receive_lsn() - '0/0', 0) else 0 end::int8,
	case when pg_is_in_recovery() then pg_last_wal_replay_lsn() - '0/0' else 0 end::int8,
	case when pg_is_in_recovery() then exists (select from pg_stat_wal_receiver) else true end,
	extract(epoch from clock_timestamp() - ` + snapshotTimeSQL + `)::float8`

// Health is one reading of how the source is coping.
type Health struct {
	connections, maxConnections int
	// received and replayed are positions in a standby's log.
	received, replayed int64
	receiving          bool
	// ageSeconds is that of the last commit that a report would see.
	ageSeconds float64
}

// Health takes a reading.
func (s *Source) Health(ctx context.Context) (h Health, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = s.lookout.QueryRow(ctx, healthSQL).Scan(&h.connections, &h.maxConnections, &h.received, &h.replayed, &h.receiving, &h.ageSeconds)
	return h, err
}

// A standby of an idle primary replays nothing new, so it also counts if it is connected and has replayed all that it was sent.
// Only a role with pg_read_all_stats can see when its primary last spoke.
const replayedSQL = `select not pg_is_in_recovery() or ` + snapshotTimeSQL + ` >= $1::timestamptz
	or coalesce(pg_last_wal_replay_lsn() >= pg_last_wal_receive_lsn(), false)
		and exists (select from pg_stat_wal_receiver where coalesce(status = 'streaming' and last_msg_send_time >= $1::timestamptz, true))`

// Replayed reports whether a report would see all that was committed by then.
func (s *Source) Replayed(ctx context.Context, until time.Time) (replayed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err = s.lookout.QueryRow(ctx, replayedSQL, until).Scan(&replayed)
	return replayed, err
}

// Trouble says why no report should start, or is nil. The last commit of an idle primary is old
// too, so a standby lags only if it has also not replayed what it had at the previous reading,
// or was cut off from its primary at both.
func (h Health) Trouble(previous Health, maxLag time.Duration) error {
	behind := h.replayed < previous.received && h.received > 0 || previous.received > 0 && !previous.receiving && !h.receiving
	switch {
	case h.maxConnections > 0 && float64(h.connections) >= crowded*float64(h.maxConnections):
		return fmt.Errorf("the source has %d of its %d connections in use", h.connections, h.maxConnections)
	case behind && h.ageSeconds > maxLag.Seconds():
		return fmt.Errorf("the source is a standby that is %.0f s behind, and max_replica_lag is %s", h.ageSeconds, maxLag)
	default:
		return nil
	}
}
