package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// It runs alone, because it holds the programs to a promised time.
func TestLongReportsNeverKeepASmallOneWaiting(t *testing.T) {
	// The planner sees that a costly report is long. It cannot see that of a held one.
	d := running(t, setup{datasets: datasetsYAML + `
  costly:
    table: held
    where: (select count(*) from orders a, orders b, orders c where (select false)) = 0
    tenant_column: tenant
    time_column: none
    columns: [{name: n, type: integer}, {name: padding, type: text}]`})
	acme, long := d.tenant("acme"), map[*tenant]string{}
	for i, dataset := range []string{"held", "costly", "held", "held", "costly", "costly", "held", "costly"} {
		c := d.tenant(fmt.Sprint("busy", i))
		testenv.Exec(t, d.source, "insert into holds values ($1, 1)", c.id)
		long[c] = c.submit(`{"type":"` + dataset + `"}`)
	}
	for range 3 {
		id := acme.submit(firstHours)
		testenv.Eventually(t, 3*time.Second, "the small report is done", func() bool { return acme.get(id).Status.Finished() })
		acme.expectFirstHours(id)
	}
	equal(t, "long reports running", d.queries("rep_"), 3)

	testenv.Exec(t, d.source, "update holds set released = true")
	for c, id := range long {
		c.expectFile(id, heldFile(1), 1)
	}
}

func TestABriefReportInTheLastSlotIsNotPushedAsideByOneWaiter(t *testing.T) {
	d := deploy(t, setup{})
	d.startAPI()
	worker := d.startWorker(env{"SPILLWAY_WORKER_CONCURRENCY": "2"})
	acme, birch, busy := d.tenant("acme"), d.tenant("birch"), d.tenant("busy")
	busy.hold(1)
	time.Sleep(500 * time.Millisecond) // until it counts as long
	brief, waiter := acme.hold(1), birch.submit(firstHours)
	time.Sleep(800 * time.Millisecond)
	acme.release()
	acme.expectFile(brief, heldFile(1), 1)
	birch.expectFirstHours(waiter)
	equal(t, "reports moved aside", metric(t, worker, `spillway_attempts_total{verdict="long"}`), 0)
}

func TestHighPriorityGoesFirstWithoutStarvingLow(t *testing.T) {
	t.Parallel()
	const each = 150
	d := deploy(t, setup{plans: "default: {concurrency: 1000, max_queued: 1000, " + roomy + "}, high: {priority: high}, low: {priority: low}"})
	d.startAPI()
	for _, c := range []*tenant{d.tenant("low", "low"), d.tenant("high", "high")} {
		for range each {
			c.submit(firstHours)
		}
	}
	d.startWorker(env{"SPILLWAY_WORKER_CONCURRENCY": "1"})
	testenv.Eventually(t, 2*testenv.Patience, "half have started", func() bool {
		return testenv.Value[int](t, d.control, "select count(started_at) from spillway.reports") >= each
	})
	// One in 17 is expected. Chance gives none of 150, or over 30, about once in 9,000 runs.
	low := testenv.Value[int](t, d.control,
		"select count(*) filter (where tenant_id = 'low') from (select tenant_id from spillway.reports order by started_at limit $1) first", each)
	if low == 0 || low > 30 {
		t.Errorf("%d of the first %d were low", low, each)
	}
}

func TestWorkersHoldOffWhileTheSourceIsInTroubleAndThenResume(t *testing.T) {
	t.Parallel()
	primary := ownPostgres(t, "max_connections=23")
	d := deploy(t, setup{source: primary, datasets: "source: {max_replica_lag: 1s}\n" + datasetsYAML})
	standbyURL := d.startStandby(primary, "max_connections=23")
	standby := testenv.Connect(t, standbyURL)
	d.startAPI()
	worker, acme := d.startWorker(env{"SPILLWAY_SOURCE_URL": standbyURL}), d.tenant("acme")
	expectHeldOffUntil := func(relief func()) {
		t.Helper()
		d.eventually("the worker holds off", func() bool { return metric(t, worker, "spillway_worker_holding_off") == 1 })
		d.eventually("it takes no tasks", func() bool { return d.redis(d.Redis.URL()).Exists(t.Context(), "spillway:worker-seen").Val() == 0 })
		id := acme.submit(firstHours)
		equal(t, "the report", decode[wire.Report](acme.call("GET", "/api/reports/"+id, "", "Prefer: wait=1"), 200).Status, wire.StatusQueued)
		relief()
		acme.expectFirstHours(id)
	}

	time.Sleep(3 * time.Second)
	acme.expectFirstHours(acme.submit(firstHours))
	equal(t, "an idle primary was taken for lag", strings.Contains(worker.Log(), "holding off"), false)

	testenv.Exec(t, standby, "select pg_wal_replay_pause()")
	d.eventually("replay has paused", func() bool {
		return testenv.Value[string](t, standby, "select pg_get_wal_replay_pause_state()") == "paused"
	})
	testenv.Exec(t, d.source, "insert into holds values ('nobody', 1)")
	expectHeldOffUntil(func() { testenv.Exec(t, standby, "select pg_wal_replay_resume()") })

	var crowd []func()
	for range 17 {
		conn := testenv.Connect(t, standbyURL)
		crowd = append(crowd, func() { _ = conn.Close(t.Context()) })
	}
	expectHeldOffUntil(func() {
		for _, leave := range crowd {
			leave()
		}
	})
}

func TestQuotasShowInUsageAndWithholdALink(t *testing.T) {
	t.Parallel()
	size := len(firstHoursOf["acme"])
	d := running(t, setup{plans: fmt.Sprintf("default: {download_bytes_per_day: %d, bytes_per_day: %d}", size, 2*size)})
	acme := d.tenant("acme")
	first := acme.submit(firstHours)
	acme.expectFirstHours(first)
	second := acme.wait(acme.submit(firstHours))
	midnight := time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
	equal(t, "the second link", fmt.Sprint(second.Result.URL, second.Result.URLAvailableAt), fmt.Sprint(midnight))
	acme.expectFirstHours(first)
	acme.post(firstHours).problem(429, wire.CodeQuotaExceeded)

	usage := decode[wire.Usage](acme.call("GET", "/api/usage", ""), 200)
	equal(t, "usage", fmt.Sprint(usage.ReportsPerDay.Used, usage.BytesPerDay.Used, usage.StoredBytes.Used, usage.DownloadBytesPerDay.Used, usage.ComputePerDay.Limit),
		fmt.Sprint(2, 2*size, 2*size, size, 7200))
	equal(t, "compute was charged until midnight", usage.ComputePerDay.Used > 0 && usage.ComputePerDay.ResetsAt.Equal(midnight), true)
	matches(t, d.spillway("tenant", "show", "acme"), fmt.Sprintf(`\ndownload_bytes_per_day +%d B of %[1]d B\n`, size))
}
