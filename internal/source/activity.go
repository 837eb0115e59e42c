package source

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const applicationName = "spillway"

// Label is the job's application_name in pg_stat_activity. A report's labels sort in order of attempt.
func (j Job) Label() string { return fmt.Sprintf("%s %s %06d", applicationName, j.ReportID, j.Attempt) }

// A frozen worker's query keeps its snapshot and locks until something ends it.
const evictionSQL = `select bool_and(pg_terminate_backend(pid, 5000)) from pg_stat_activity
	where application_name collate "C" > $1 and application_name collate "C" < $2`

func addEviction(batch *pgconn.Batch, job Job) {
	if job.Attempt > 1 {
		add(batch, evictionSQL, Job{ReportID: job.ReportID}.Label(), job.Label())
	} else {
		add(batch, nothingSQL)
	}
}

const blockersSQL = `select distinct holder.application_name
from pg_locks waiter, unnest(pg_blocking_pids(waiter.pid)) as blocker (pid), pg_stat_activity holder
where not waiter.granted and waiter.waitstart <= clock_timestamp() - $1::interval and holder.pid = blocker.pid`

// Blockers lists the application names, among them jobs' labels, of the connections that another
// has been waiting on for at least that long.
func (s *Source) Blockers(ctx context.Context, atLeast time.Duration) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	rows, _ := s.pool.Query(ctx, blockersSQL, atLeast)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
