package spec

import (
	"time"
	_ "time/tzdata" // zones must resolve in a container that has no zoneinfo
)

// Moment is one point in time, seen two ways, to PostgreSQL's precision of a microsecond.
type Moment struct {
	// Instant is in UTC, and is what timestamptz columns are compared with.
	Instant time.Time
	// Wall is the clock reading in the request's zone, held as if it were UTC.
	// Timestamp and date columns are compared with it.
	Wall time.Time
}

// Interval includes its Start and excludes its End.
type Interval struct{ Start, End Moment }

// AtWall is the moment that clocks in zone first read wall or later. So a reading that occurs
// twice means its first occurrence, and one that is skipped means the change of the clocks.
func AtWall(wall time.Time, zone *time.Location) Moment {
	const beyondAnyOffset = 26 * time.Hour
	var first time.Time
	found := false
	for _, around := range []time.Duration{-beyondAnyOffset, 0, beyondAnyOffset} {
		candidate := wall.Add(-offsetAt(wall.Add(around), zone))
		if AtInstant(candidate, zone).Wall.Equal(wall) && (!found || candidate.Before(first)) {
			first, found = candidate, true
		}
	}
	if !found {
		afterGap := wall.Add(-offsetAt(wall.Add(-beyondAnyOffset), zone))
		first, _ = afterGap.In(zone).ZoneBounds()
	}
	return Moment{Instant: first.UTC(), Wall: wall}
}

// AtInstant is the moment of an absolute time.
func AtInstant(instant time.Time, zone *time.Location) Moment {
	return Moment{Instant: instant.UTC(), Wall: instant.UTC().Add(offsetAt(instant, zone))}
}

// Day is a whole calendar day in zone. midnight is its first clock reading.
func Day(midnight time.Time, zone *time.Location) Interval {
	return Interval{AtWall(midnight, zone), AtWall(midnight.AddDate(0, 0, 1), zone)}
}

// Point holds the stored times that equal m: one, or none if m falls between two microseconds.
func Point(m Moment) Interval {
	return Interval{m.floorAfter(time.Microsecond - 1), m.floorAfter(time.Microsecond)}
}

func (m Moment) floorAfter(d time.Duration) Moment {
	return Moment{m.Instant.Add(d).Truncate(time.Microsecond), m.Wall.Add(d).Truncate(time.Microsecond)}
}

func offsetAt(instant time.Time, zone *time.Location) time.Duration {
	_, seconds := instant.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Within reports whether the interval spans at most that many calendar days.
func (i Interval) Within(days int) bool {
	return !i.End.Wall.After(i.Start.Wall.AddDate(0, 0, days))
}

// Cuts lists the midnights that divide the interval into parts of at most that many days, each as
// long as it can be while ending with a month. It reports false if that takes over maxParts parts.
func (i Interval) Cuts(days, maxParts int) ([]time.Time, bool) {
	var cuts []time.Time
	for rest := i; !rest.Within(days); {
		if len(cuts)+1 == maxParts {
			return nil, false
		}
		year, month, day := rest.Start.Wall.AddDate(0, 0, days).Date()
		cut := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
		if !cut.After(rest.Start.Wall) { // no month ends within reach
			cut = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		}
		cuts, rest.Start.Wall = append(cuts, cut), cut
	}
	return cuts, true
}
