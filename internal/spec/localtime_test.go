package spec_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/testenv"
)

func TestAClockReadingIsTheFirstInstantThatShowsItOrLater(t *testing.T) {
	zones := []string{"Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "Antarctica/Troll"}
	rapid.Check(t, func(t *rapid.T) {
		zone, err := time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone"))
		testenv.Check(t, err)
		shown := func(instant time.Time) time.Time {
			reading, _ := time.Parse(time.DateTime, instant.In(zone).Format(time.DateTime))
			return reading
		}
		change, _ := time.Date(rapid.IntRange(2006, 2060).Draw(t, "year"), rapid.SampledFrom([]time.Month{1, 7}).Draw(t, "month"), 1, 0, 0, 0, 0, zone).ZoneBounds()
		for quarters := -12; quarters <= 12; quarters++ {
			wall := shown(change).Add(time.Duration(quarters) * 15 * time.Minute)
			want := wall.Add(-30 * time.Hour)
			for shown(want).Before(wall) {
				want = want.Add(15 * time.Minute)
			}
			if got := spec.AtWall(wall, zone).Instant; !got.Equal(want) {
				t.Fatalf("%s in %s: got %s, want %s", wall, zone, got, want)
			}
		}
	})
}
