package bulkhead_test

import (
	"context"
	"errors"
	"math"
	"math/big"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/bulkhead"
)

func TestBackoffDoublesUpToItsCapAndNeverOverflows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		duration := rapid.OneOf(rapid.Int64Range(1, math.MaxInt64), rapid.Just[int64](math.MaxInt64))
		first, limit := duration.Draw(t, "first"), duration.Draw(t, "limit")
		for _, count := range []int{1, 2, 62, 63, 64, 65, rapid.IntRange(1, 70).Draw(t, "small"), rapid.IntMin(1).Draw(t, "any"), math.MaxInt} {
			want := new(big.Int).Lsh(big.NewInt(first), uint(min(count-1, 100)))
			if want.Cmp(big.NewInt(limit)) > 0 {
				want.SetInt64(limit)
			}
			got := bulkhead.Backoff(count, time.Duration(first), time.Duration(limit))
			if jittered := bulkhead.Jitter(got); int64(got) != want.Int64() || jittered <= 0 || jittered < got/2 || jittered > got {
				t.Fatalf("count %d: got %d, jittered to %d; want %d", count, got, jittered, want)
			}
		}
	})
}

func TestRetriesAreAFractionOfTraffic(t *testing.T) {
	var budget bulkhead.RetryBudget
	now := time.Now()
	retries := func() (n int) {
		for budget.Spend(now) {
			n++
		}
		return n
	}
	if n := retries(); n != 10 {
		t.Errorf("the reserve is %d retries, want 10", n)
	}
	for range 26 {
		budget.Earn()
	}
	if n := retries(); n != 5 {
		t.Errorf("26 first attempts earned %d retries, want 5", n)
	}
	if now = now.Add(6 * time.Second); retries() != 3 {
		t.Error("six idle seconds did not earn 3 retries")
	}
	if now = now.Add(time.Hour); retries() != 10 {
		t.Error("an idle hour did not earn exactly the reserve")
	}
}

func TestAGateOpensCoolsDownProbesAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probes, outage := 0, error(nil)
		gate := bulkhead.NewGate("test", func(context.Context) error { probes++; return outage })
		expect := func(when string, wantUp bool, wantProbes int) {
			probes = 0
			for range 20 {
				if err := gate.Check(t.Context()); (err == nil) != wantUp {
					t.Fatalf("%s: Check gave %v", when, err)
				}
			}
			if probes != wantProbes {
				t.Fatalf("%s: %d probes, want %d", when, probes, wantProbes)
			}
		}
		expect("at the start", true, 1)
		for range 10 {
			gate.Doubt()
			expect("after one tenant's failure", true, 1)
		}
		outage = errors.New("down")
		gate.Doubt()
		expect("in an outage", false, 3)
		time.Sleep(bulkhead.CoolDown + time.Millisecond)
		expect("after a cool-down", false, 1)
		outage = nil
		expect("while cooling down", false, 0)
		time.Sleep(bulkhead.CoolDown + time.Millisecond)
		expect("after the outage", true, 1)
	})
}
