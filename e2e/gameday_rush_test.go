package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// Each tenant on the default plan has five schedules due at once. Some also have five endpoints that never answer.
func TestGamedayRushHour(t *testing.T) {
	if !*fullGameday {
		t.Parallel()
	}
	s := &siege{deployment: deploy(t, setup{schema: siegeSQL, datasets: siegeYAML, plans: "quiet: {" + roomy + "}"})}
	s.startAPI(withTokens, toLoopback)
	s.startWorker(toLoopback)
	s.worker, s.quiet = s.startWorker(toLoopback), s.tenant("quiet", "quiet")
	s.quiet.listen(newReceiver(t, 200))
	const each = 5
	tenants, hanging := scaled(200, 6), newReceiver(t, noAnswer)
	for i := range tenants {
		c := s.holder(fmt.Sprint("t", i), "ann")
		for range each {
			decode[wire.Schedule](c.call("POST", "/api/schedules", `{"cron":"0 0 * * *","period":"previous_day","report":{"type":"events"}}`), 201)
			if i%10 == 0 {
				c.listen(hanging)
			}
		}
	}
	reports := scaled(40, 3)
	idle, started := s.measure(reports, func() {}), time.Now()
	s.passMidnight()
	var took time.Duration
	got := s.measure(reports, func() {
		for done := false; !done && time.Since(started) < 3*testenv.Patience; time.Sleep(100 * time.Millisecond) {
			_ = s.control.QueryRow(t.Context(), "select count(*) >= $1 from spillway.reports where schedule_id is not null and finished_at is not null", tenants*each).Scan(&done)
		}
		took = time.Since(started)
		time.Sleep(scaled(15*time.Second, time.Second)) // past the first attempts' timeouts
	})

	late := testenv.Value[int](t, s.control, "select count(*) from spillway.deliveries where tenant_id = 'quiet' and not delivered and created_at < now() - interval '2 seconds'")
	t.Logf("%d schedules ran in %s, and %d deliveries hung\n  quiet tenant: %d errors in %d reports, p95 %s (idle %s), %d events over 2 s late; peak MB api %d, worker %d",
		tenants*each, took.Round(time.Second), len(hanging.calls), got.errors, got.reports, got.p95.Round(time.Millisecond), idle.p95.Round(time.Millisecond), late, got.apiMB, got.workerMB)
	equal(t, "reports, those that succeeded, and their schedules", testenv.Value[string](t, s.control,
		"select concat_ws(' ', count(*), count(sha256), count(distinct schedule_id)) from spillway.reports where schedule_id is not null"), fmt.Sprint(tenants*each, tenants*each, tenants*each))
	equal(t, "some deliveries hung", len(hanging.calls) >= each, true)
	equal(t, "the quiet tenant's errors", got.errors, 0)
	if *fullGameday {
		equal(t, "all ran within their minute", took < time.Minute, true)
		equal(t, "the quiet tenant's late events", late, 0)
		equal(t, "the quiet tenant's p95 is within its bound", got.p95 < max(3*idle.p95, quietP95Floor), true)
	}
}
