package schedules_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/queue"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/schedules"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/wire"
)

var owner = tenants.Owner{TenantID: "a", UserID: "ann"}

type fixture struct {
	*schedules.Service
	t     *testing.T
	admin *pgx.Conn
}

func newFixture(t *testing.T, plan string) *fixture {
	t.Parallel()
	url := testenv.Database(t, testenv.Postgres(t), "")
	db, err := controldb.Open(url)
	testenv.Check(t, err)
	t.Cleanup(db.Close)
	_, err = db.Migrate(t.Context())
	testenv.Check(t, errors.Join(err, tenants.NewRegistry(db).Create(t.Context(), "a", "default")))
	file := testenv.Config(t, "plans: {default: {"+plan+"}}\ndatasets: {d: {table: t, tenant_column: a, time_column: at, columns: [{name: at, type: date}]}}")
	return &fixture{&schedules.Service{DB: db, Reports: reports.New(db, new(queue.Queue), file.Plans), Catalog: file.Catalog, Plans: file.Plans}, t, testenv.Connect(t, url)}
}

func (f *fixture) create(who tenants.Owner, cron string) (wire.Schedule, error) {
	request, err := validate.View{Catalog: f.Catalog}.Schedule([]byte(`{"cron":"` + cron + `","period":"previous_day","report":{"type":"d"}}`))
	testenv.Check(f.t, err)
	return f.Create(f.t.Context(), who, request)
}

// behind makes a schedule for every midnight, of which that many have passed.
func (f *fixture) behind(days int) string {
	schedule, err := f.create(owner, "0 0 * * *")
	testenv.Check(f.t, err)
	testenv.Exec(f.t, f.admin, "update spillway.schedules set next_wall = next_wall - make_interval(days => $1), due_at = now()", days)
	return schedule.ID
}

func (f *fixture) fire(rounds int, replayed bool) {
	for range rounds {
		if err := f.FireDue(f.t.Context(), func(context.Context, time.Time) (bool, error) { return replayed, nil }); err != nil {
			f.t.Error(err)
		}
	}
}

func (f *fixture) skipWait() {
	testenv.Exec(f.t, f.admin, "update spillway.schedules set due_at = now()")
}

// expect takes how many days ago each report's day was, and the code of the refusal on show.
func (f *fixture) expect(id, daysAgo string, code wire.Code) {
	f.t.Helper()
	got := testenv.Value[string](f.t, f.admin,
		"select coalesce(string_agg(((now() at time zone 'UTC')::date - (request->>'from')::date)::text, ' ' order by number), '') from spillway.reports where schedule_id = $1", id)
	schedule, err := f.Get(f.t.Context(), owner, id)
	if refusal := schedule.LastRefusal; err != nil || got != daysAgo || (refusal == nil) != (code == "") || refusal != nil && refusal.Code != code {
		f.t.Fatalf("the reports are for %q days ago, want %q; the refusal is %+v, want %q; %v", got, daysAgo, refusal, code, err)
	}
}

func TestWorkersThatAllTakeAnOccurrenceRunItOnce(t *testing.T) {
	f := newFixture(t, "")
	id := f.behind(1)
	var workers sync.WaitGroup
	taken, release := make(chan struct{}), make(chan struct{})
	for range 4 {
		f.skipWait()
		workers.Go(func() {
			if err := f.FireDue(t.Context(), func(context.Context, time.Time) (bool, error) { taken <- struct{}{}; <-release; return true, nil }); err != nil {
				t.Error(err)
			}
		})
		<-taken
	}
	close(release)
	workers.Wait()
	f.fire(2, true)
	f.expect(id, "1", "")
	if charged := testenv.Value[int](t, f.admin, "select reports from spillway.usage"); charged != 1 {
		t.Errorf("%d reports were charged", charged)
	}
}

func TestMissedPeriodsAreMadeUpInOrderToTheLimit(t *testing.T) {
	f := newFixture(t, "reports_per_minute: 100, max_queued: 100")
	id := f.behind(40)
	f.fire(50, true)
	var want []string
	for days := 31; days > 0; days-- {
		want = append(want, fmt.Sprint(days))
	}
	f.expect(id, strings.Join(want, " "), wire.CodeNotStarted)
}

func TestAnOccurrenceOverTheRateWaitsItsTurn(t *testing.T) {
	f := newFixture(t, "reports_per_minute: 2")
	id := f.behind(3)
	f.fire(5, true)
	f.expect(id, "3 2", "")
	if wait := testenv.Value[time.Duration](t, f.admin, "select due_at - now() from spillway.schedules"); wait < 10*time.Second || wait > 30*time.Second {
		t.Errorf("it is tried again in %s", wait)
	}
	testenv.Exec(t, f.admin, "update spillway.tenants set bucket_full_at = now()")
	f.skipWait()
	f.fire(3, true)
	f.expect(id, "3 2 1", "")
}

func TestAnOccurrenceOverAQuotaShowsWhyAndRunsLater(t *testing.T) {
	f := newFixture(t, "reports_per_day: 1")
	id := f.behind(2)
	f.fire(3, true)
	f.expect(id, "2", wire.CodeQuotaExceeded)
	testenv.Exec(t, f.admin, "delete from spillway.usage")
	f.skipWait()
	f.fire(1, true)
	f.expect(id, "2 1", "")
}

func TestAnOccurrenceWaitsForItsSourceAndItsTenantAndIsSkippedIfNoLongerAllowed(t *testing.T) {
	f := newFixture(t, "")
	id := f.behind(2)
	f.fire(1, false)
	registry := tenants.NewRegistry(f.DB)
	testenv.Check(t, registry.Suspend(t.Context(), "a", true))
	f.skipWait()
	f.fire(1, true)
	f.expect(id, "", "")

	testenv.Check(t, registry.Suspend(t.Context(), "a", false))
	f.skipWait()
	f.fire(1, true)
	f.Plans = tenants.Plans{"default": {Datasets: []string{}}}
	f.fire(2, true)
	f.expect(id, "2", wire.CodeInvalidRequest)
}

func TestSchedulesThatCouldNeverFitAreRefused(t *testing.T) {
	f := newFixture(t, "reports_per_day: 60, user_share: 0.5")
	expect := func(user, cron, says string) {
		t.Helper()
		if _, err := f.create(tenants.Owner{TenantID: "a", UserID: user}, cron); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%s for %s: got %v, want %s", cron, user, err, says)
		}
	}
	expect("ann", "0 * * * 1", "<nil>")
	expect("ann", "0 * * * 2", "<nil>")
	expect("ann", "0 * * * *", "48 reports on their busiest day, and the plan allows 30")
	expect("bob", "0 * * * *", "<nil>")
	expect("cat", "0 * * * *", "72 reports on their busiest day, and the plan allows 60")
	for i := range 17 {
		expect([]string{"cat", "ann"}[i/10], "0 6 * * 5", "<nil>")
		if i == 9 {
			expect("cat", "0 6 * * 5", "each user may have 10")
		}
	}
	expect("dan", "0 6 * * 5", "may have 20 schedules")
}
