package bulkhead_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/testenv"
)

func TestOneClientCanFillNeitherAPoolNorItsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := bulkhead.Pool{Size: 3, SizePerClient: 2, Line: 30, LinePerClient: 4, LongestWait: time.Second}
		outcomes := make(chan error, 100)
		for range 100 {
			go func() {
				_, err := pool.Acquire(t.Context(), bulkhead.Client{ID: "greedy", Rank: bulkhead.High})
				outcomes <- err
			}()
		}
		if synctest.Wait(); len(outcomes) != 96 {
			t.Fatalf("%d calls are waiting, want 4", 100-len(outcomes))
		}
		start := time.Now()
		if _, err := pool.Acquire(t.Context(), bulkhead.Client{ID: "quiet", Rank: bulkhead.Low}); err != nil || time.Since(start) > 0 {
			t.Errorf("another client got %v after %s", err, time.Since(start))
		}
		refused := 0
		for range 100 {
			if errors.Is(<-outcomes, bulkhead.ErrOverloaded) {
				refused++
			}
		}
		if refused != 98 || time.Since(start) != time.Second {
			t.Errorf("%d were refused, the last after %s", refused, time.Since(start))
		}
	})
}

func TestLowRanksAreShedFirstAndServedLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := bulkhead.Pool{Size: 1, SizePerClient: 1, Line: 3, LinePerClient: 1, LongestWait: time.Second}
		release, err := pool.Acquire(t.Context(), bulkhead.Client{ID: "first"})
		testenv.Check(t, err)
		events := make(chan string, 6)
		for i, rank := range []bulkhead.Rank{bulkhead.Low, bulkhead.Low, bulkhead.Normal, bulkhead.Normal, bulkhead.High, bulkhead.High} {
			go func() {
				id := fmt.Sprint(i)
				if release, err := pool.Acquire(t.Context(), bulkhead.Client{ID: id, Rank: rank}); err != nil {
					events <- "shed " + id
				} else {
					events <- id
					release()
				}
			}()
			synctest.Wait()
		}
		release()
		release()
		var got []string
		for range 6 {
			got = append(got, <-events)
		}
		if want := []string{"shed 1", "shed 3", "shed 5", "4", "2", "0"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
