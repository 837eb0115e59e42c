package reports_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/tenants"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func (f *fixture) usage() wire.Usage {
	usage, err := f.Usage(f.t.Context(), "a")
	testenv.Check(f.t, err)
	return usage
}

// ranFor claims a report as if that long ago.
func (f *fixture) ranFor(id, interval string) *reports.Attempt {
	attempt := f.claim(id)
	f.set(id, "claimed_at = claimed_at - interval '"+interval+"'")
	return attempt
}

func (f *fixture) expectRefusal(quota string) (wait time.Duration) {
	f.t.Helper()
	_, err := f.try("a", "")
	refusal, ok := errors.AsType[*reports.Refusal](err)
	if !ok || refusal.Code != wire.CodeQuotaExceeded || !strings.Contains(refusal.Message, quota) {
		f.t.Fatalf("got %v, want a refusal for %s", err, quota)
	}
	return refusal.RetryAfter
}

func TestComputeIsChargedAsItIsUsedUnlessAnOutageWastedIt(t *testing.T) {
	f := newFixture(t, roomy)
	expectHours := func(after string, want int, err error) {
		t.Helper()
		if got := int(f.usage().ComputePerDay.Used / 3600); err != nil || got != want {
			t.Fatalf("after %s, %d hours are charged (%v), want %d", after, got, err, want)
		}
	}
	id, outage := f.admit("a"), &wire.Failure{Code: wire.CodeSourceUnavailable}
	expectHours("a renewal", 1, f.Renew(t.Context(), f.ranFor(id, "1 hour"), wire.Progress{}))
	f.crash(id)
	expectHours("a crash", 1, f.ReturnLapsed(t.Context()))

	attempt := f.ranFor(id, "2 hours")
	expectHours("another renewal", 3, f.Renew(t.Context(), attempt, wire.Progress{}))
	expectHours("an interruption", 1, f.Retry(t.Context(), attempt, outage))
	expectHours("failing for an outage", 0, f.Retry(t.Context(), f.ranFor(id, "1 hour"), outage))

	ids := []string{f.admit("a"), f.admit("a"), f.admit("a"), f.admit("a"), f.admit("a")}
	expectHours("a success", 1, f.publish(f.ranFor(ids[0], "1 hour")))
	expectHours("a timeout", 2, f.Fail(t.Context(), f.ranFor(ids[1], "1 hour"), &wire.Failure{Code: wire.CodeTimeout}))
	_, err := f.Cancel(t.Context(), tenants.Owner{TenantID: "a"}, f.ranFor(ids[2], "1 hour").ReportID)
	expectHours("a cancel", 3, err)
	_, err = f.Delete(t.Context(), tenants.Owner{TenantID: "a"}, f.ranFor(ids[3], "1 hour").ReportID)
	expectHours("a delete", 4, err)

	expectHours("being moved aside", 4, f.HandBack(t.Context(), f.ranFor(ids[4], "1 hour"), reports.Long))
	_, err = f.Cancel(t.Context(), tenants.Owner{TenantID: "a"}, ids[4])
	expectHours("cancelling after that", 5, err)
}

func TestQueuedReportsCannotCarryATenantPastAQuota(t *testing.T) {
	for quota, limit := range map[string]string{"bytes_per_day": "10B", "stored_bytes": "10B", "compute_per_day": "1m"} {
		t.Run(quota, func(t *testing.T) {
			f := newFixture(t, "concurrency: 1, "+quota+": "+limit)
			first, queued := f.admit("a"), []string{f.admit("a"), f.admit("a")}
			testenv.Check(t, f.publish(f.ranFor(first, "1 minute")))
			f.expectRefusal(quota)
			for _, id := range queued {
				_, err := f.Screen(t.Context(), id)
				if report := f.expect(id, wire.StatusFailed, 0); !errors.Is(err, reports.ErrNotFound) || report.Error.Code != wire.CodeQuotaExceeded {
					t.Errorf("got %v and %v", err, report.Error)
				}
			}
			f.admit("b")
		})
	}
}

func TestStoredBytesFallAsFilesGo(t *testing.T) {
	f := newFixture(t, "stored_bytes: 20B, concurrency: 3")
	ids := []string{f.admit("a"), f.admit("a"), f.admit("a")}
	for i, id := range ids {
		testenv.Check(t, f.publish(f.claim(id)))
		f.set(id, fmt.Sprintf("expires_at = now() + interval '%d hours'", i+1))
	}
	if wait := f.expectRefusal("stored_bytes").Round(time.Minute); wait != 2*time.Hour {
		t.Errorf("told to wait %s, and two files must go", wait)
	}
	f.set(ids[0], "expires_at = now()")
	_, expireErr := f.Expire(t.Context())
	_, deleteErr := f.Delete(t.Context(), tenants.Owner{TenantID: "a"}, ids[1])
	if usage := f.usage(); errors.Join(expireErr, deleteErr) != nil || usage.StoredBytes.Used != 10 || usage.BytesPerDay.Used != 30 {
		t.Errorf("got %+v (%v, %v)", usage, expireErr, deleteErr)
	}
	f.admit("a")
}

func TestALinkIsChargedOnceAnHourWhileTheQuotaLasts(t *testing.T) {
	f := newFixture(t, "download_bytes_per_day: 25B")
	id := f.admit("a")
	testenv.Check(t, f.publish(f.claim(id)))
	for _, want := range []struct {
		used    float64
		refused bool
	}{{10, false}, {20, false}, {20, true}} {
		report := f.expect(id, wire.StatusSucceeded, 1)
		atOnce(5, func() {
			if availableAt, err := f.ChargeLink(t.Context(), "a", report); err != nil || availableAt.IsZero() == want.refused {
				t.Errorf("got %v (%v), want %+v", availableAt, err, want)
			}
		})
		if used := f.usage().DownloadBytesPerDay.Used; used != want.used {
			t.Errorf("%v bytes are charged, want %v", used, want.used)
		}
		f.set(id, "download_charged_at = download_charged_at - interval '1 hour'")
	}
}

func TestAKeyGetsOnlyItsShareOfTheReportRates(t *testing.T) {
	for name, plan := range map[string]string{"a minute": "reports_per_minute: 5", "a day": roomy + ", reports_per_day: 5"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "user_share: 0.4, "+plan)
			for i, want := range []int{2, 2, 1} {
				admitted := 0
				for range 5 {
					if _, _, err := f.Admit(t.Context(), reports.Submission{Owner: tenants.Owner{TenantID: "a", UserID: fmt.Sprint(i)}, Spec: f.spec}); err == nil {
						admitted++
					}
				}
				if admitted != want {
					t.Errorf("key %d had %d reports admitted, want %d", i, admitted, want)
				}
			}
		})
	}
}
