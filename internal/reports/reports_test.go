package reports_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/queue"
	"github.com/spillway-reports/spillway/internal/redisconn"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// fixture is a service with the tenants a and b, and no worker.
type fixture struct {
	*reports.Service
	t        *testing.T
	admin    *pgx.Conn
	registry *tenants.Registry
	spec     *spec.Spec
}

func newFixture(t *testing.T, plan string) *fixture {
	t.Parallel()
	url := testenv.Database(t, testenv.Postgres(t), "")
	db, err := controldb.Open(url)
	testenv.Check(t, err)
	t.Cleanup(db.Close)
	_, err = db.Migrate(t.Context())
	testenv.Check(t, err)
	client, err := redisconn.Open(testenv.Redis(t).URL(), queue.RedisTimeout)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })

	file := testenv.Config(t, "plans: {default: {"+plan+"}}\ndatasets: {d: {table: t, tenant_column: a, time_column: none, columns: [{name: id, type: integer}]}}")
	f := &fixture{Service: reports.New(db, queue.New(client, bulkhead.NewBreaker("redis")), file.Plans), t: t, admin: testenv.Connect(t, url), registry: tenants.NewRegistry(db)}
	f.spec, err = testenv.Request([]byte(`{"type":"d"}`), file.Catalog)
	testenv.Check(t, errors.Join(err, f.registry.Create(t.Context(), "a", "default"), f.registry.Create(t.Context(), "b", "default")))
	return f
}

func (f *fixture) try(tenant, key string) (*reports.Report, error) {
	report, _, err := f.Admit(f.t.Context(), reports.Submission{Owner: tenants.Owner{TenantID: tenant}, Spec: f.spec, IdempotencyKey: key})
	return report, err
}

func (f *fixture) admit(tenant string) string {
	f.t.Helper()
	report, err := f.try(tenant, "")
	testenv.Check(f.t, err)
	return report.ID
}

func (f *fixture) claim(id string) *reports.Attempt {
	f.t.Helper()
	attempt, err := f.Claim(f.t.Context(), id, "prefix/")
	testenv.Check(f.t, err)
	return attempt
}

func (f *fixture) publish(a *reports.Attempt) error {
	return f.Publish(f.t.Context(), a, reports.Outcome{Progress: wire.Progress{Rows: 1, Bytes: 10}, SHA256: []byte{1}, SnapshotAt: time.Now()})
}

func (f *fixture) expect(id string, status wire.Status, attempts int) *reports.Report {
	f.t.Helper()
	report, err := f.Get(f.t.Context(), tenants.Owner{TenantID: "a"}, id)
	testenv.Check(f.t, err)
	if report.Status != status || report.Attempts != attempts {
		f.t.Fatalf("the report is %s after %d attempts, want %s after %d", report.Status, report.Attempts, status, attempts)
	}
	return report
}

func (f *fixture) set(id, assignments string) {
	f.t.Helper()
	testenv.Exec(f.t, f.admin, "update spillway.reports set "+assignments+" where id = $1", id)
}

// crash ends the lease as a dead worker's would, once the server is old enough to have granted it.
func (f *fixture) crash(id string) {
	f.t.Helper()
	testenv.Eventually(f.t, testenv.Patience, "the server is a lease old", func() bool {
		return testenv.Value[bool](f.t, f.admin, "select now() - pg_postmaster_start_time() > $1", reports.Lease)
	})
	f.set(id, "lease_until = now()")
}

func (f *fixture) expectGarbage(want ...string) {
	f.t.Helper()
	var got []string
	var mu sync.Mutex
	_, err := f.CollectGarbage(f.t.Context(), func(_ context.Context, key string) error {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, key)
		return nil
	})
	if slices.Sort(got); err != nil || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Fatalf("removed %v (%v), want %v", got, err, want)
	}
}

func (f *fixture) charged() int {
	return testenv.Value[int](f.t, f.admin, "select coalesce(sum(reports), 0) from spillway.usage where tenant_id = 'a'")
}

func atOnce(n int, run func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(run)
	}
	all.Wait()
}

const roomy = "reports_per_minute: 1000"

func TestRacingSubmissionsNeverOvershootALimit(t *testing.T) {
	for code, plan := range map[wire.Code]string{
		wire.CodeRateLimited: "reports_per_minute: 3", wire.CodeQuotaExceeded: roomy + ", reports_per_day: 3", wire.CodeQueueFull: roomy + ", max_queued: 3",
	} {
		t.Run(string(code), func(t *testing.T) {
			f := newFixture(t, plan)
			var admitted atomic.Int32
			atOnce(20, func() {
				_, err := f.try("a", "")
				if refusal, ok := errors.AsType[*reports.Refusal](err); err == nil {
					admitted.Add(1)
				} else if !ok || refusal.Code != code || refusal.RetryAfter <= 0 {
					t.Errorf("refused with %+v", err)
				}
			})
			if admitted.Load() != 3 || f.charged() != 3 {
				t.Errorf("admitted %d and charged %d, want 3", admitted.Load(), f.charged())
			}
			f.admit("b")
		})
	}
}

func TestTheDailyQuotaEndsAtMidnightUTC(t *testing.T) {
	f := newFixture(t, roomy+", reports_per_day: 1")
	id := f.admit("a")
	_, err := f.Delete(t.Context(), tenants.Owner{TenantID: "a"}, id)
	testenv.Check(t, err)
	_, err = f.try("a", "")
	refusal, ok := errors.AsType[*reports.Refusal](err)
	if !ok {
		t.Fatalf("deleting a report refunded it: %v", err)
	}
	if retryAt := time.Now().Add(refusal.RetryAfter).UTC(); retryAt.Hour()+retryAt.Minute() != 0 {
		t.Errorf("told to retry at %s", retryAt)
	}
	testenv.Exec(t, f.admin, "update spillway.usage set day = day - 1")
	f.admit("a")
}

func TestRacingCopiesOfOneRequestMakeOneReportForADay(t *testing.T) {
	f := newFixture(t, "reports_per_minute: 2")
	var ids sync.Map
	record := func() {
		if report, err := f.try("a", "key"); err != nil {
			t.Error(err)
		} else {
			ids.Store(report.ID, true)
		}
	}
	count := func() (n int) {
		for range ids.Range {
			n++
		}
		return n
	}
	if atOnce(20, record); count() != 1 || f.charged() != 1 {
		t.Fatalf("%d reports were made and %d charged", count(), f.charged())
	}
	testenv.Exec(t, f.admin, "update spillway.idempotency_keys set created_at = now() - interval '24 hours'")
	if atOnce(20, record); count() != 2 {
		t.Errorf("a day later there are %d reports, want 2", count())
	}
}

func TestATenantHoldsOnlyItsSlotsAndEachEndFreesOne(t *testing.T) {
	f := newFixture(t, roomy+", concurrency: 2")
	var ids []string
	for range 7 {
		ids = append(ids, f.admit("a"))
	}
	expectReleased := func(want ...string) {
		t.Helper()
		got := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, err := f.Screen(t.Context(), id); return err != nil })
		if !slices.Equal(got, want) {
			t.Fatalf("%v can be claimed, want %v", got, want)
		}
	}
	expectReleased(ids[0], ids[1])
	f.claim(f.admit("b"))

	testenv.Check(t, f.publish(f.claim(ids[0])))
	testenv.Check(t, f.Fail(t.Context(), f.claim(ids[1]), &wire.Failure{Code: wire.CodeTimeout}))
	expectReleased(ids[2], ids[3])

	_, cancelErr := f.Cancel(t.Context(), tenants.Owner{TenantID: "a"}, ids[2])
	_, deleteErr := f.Delete(t.Context(), tenants.Owner{TenantID: "a"}, ids[3])
	testenv.Check(t, errors.Join(cancelErr, deleteErr, f.HandBack(t.Context(), f.claim(ids[4]), reports.Stopped)))
	expectReleased(ids[4], ids[5])
}

func TestOnlyOneOfManyClaimsSucceeds(t *testing.T) {
	f := newFixture(t, "")
	id := f.admit("a")
	var claims atomic.Int32
	atOnce(10, func() {
		if _, err := f.Claim(t.Context(), id, ""); !errors.Is(err, reports.ErrNotFound) {
			claims.Add(1)
		}
	})
	if f.expect(id, wire.StatusRunning, 1); claims.Load() != 1 {
		t.Errorf("%d claims succeeded", claims.Load())
	}
}

func TestReportsMadeInOneInstantAreListedOnceEach(t *testing.T) {
	f := newFixture(t, roomy)
	var want, got []string
	for range 10 {
		want = slices.Insert(want, 0, f.admit("a"))
	}
	testenv.Exec(t, f.admin, "update spillway.reports set created_at = now()")
	for page := (reports.Page{Limit: 5, Status: wire.StatusQueued}); ; {
		list, err := f.List(t.Context(), tenants.Owner{TenantID: "a"}, page)
		testenv.Check(t, err)
		for _, report := range list.Reports {
			got = append(got, report.ID)
		}
		if f.admit("a"); list.NextCursor == nil {
			break
		}
		page.Cursor = *list.NextCursor
	}
	if !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func TestAPageOfLargeRequestsEndsEarly(t *testing.T) {
	f := newFixture(t, "")
	f.spec.Request.Name = strings.Repeat("<", 150_000)
	for range 3 {
		f.admit("a")
	}
	first, err := f.List(t.Context(), tenants.Owner{TenantID: "a"}, reports.Page{Limit: 100})
	if err != nil || len(first.Reports) != 2 || first.NextCursor == nil {
		t.Fatalf("the first page has %d reports (%v), want 2 and a cursor", len(first.Reports), err)
	}
	if last, err := f.List(t.Context(), tenants.Owner{TenantID: "a"}, reports.Page{Limit: 100, Cursor: *first.NextCursor}); err != nil || len(last.Reports) != 1 || last.NextCursor != nil {
		t.Errorf("the last page has %d reports (%v), want 1 and no cursor", len(last.Reports), err)
	}
}
