package spec_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/testenv"
)

func timetable(t *testing.T, cron, zone string, period spec.Period) (table spec.Timetable) {
	var err error
	table.Period = period
	table.Cron, err = spec.ParseCron(cron)
	testenv.Check(t, err)
	table.Zone, err = time.LoadLocation(zone)
	testenv.Check(t, err)
	return table
}

func at(t *testing.T, text string) time.Time {
	instant, err := time.Parse("2006-01-02T15:04Z07:00", text)
	testenv.Check(t, err)
	return instant
}

func TestEachOccurrenceComesOnceAcrossAChangeOfTheClocks(t *testing.T) {
	for _, c := range [][4]string{
		{"30 2 * * *", "Europe/Berlin", "2026-03-28T00:00Z", "03-28T01:30 03-29T01:00 03-30T00:30"},
		{"30 2 * * *", "Europe/Berlin", "2026-10-24T00:00Z", "10-24T00:30 10-25T00:30 10-26T01:30"},
		{"30 2 * * *", "Europe/Berlin", "2026-10-25T01:10Z", "10-26T01:30"},
		{"0 0 * * *", "America/Santiago", "2024-09-07T12:00Z", "09-08T04:00 09-09T03:00"},
		{"0 6 * * 7", "UTC", "2026-01-01T00:00Z", "01-04T06:00 01-11T06:00"},
		{"0 6 * * 6-7", "UTC", "2026-01-01T00:00Z", "01-03T06:00 01-04T06:00 01-10T06:00"},
		{"0 6 * * SAT-SUN", "UTC", "2026-01-01T00:00Z", "01-03T06:00 01-04T06:00 01-10T06:00"},
		{"0 6 * * Thursday,3-7/2", "UTC", "2026-01-01T00:00Z", "01-01T06:00 01-02T06:00 01-04T06:00 01-07T06:00"},
		{" 0  6 * * Mon ", "Asia/Tokyo", "2026-01-01T00:00Z", "01-04T21:00"},
	} {
		table := timetable(t, c[0], c[1], spec.PreviousDay)
		occurrence := table.First(at(t, c[2]))
		for want := range strings.FieldsSeq(c[3]) {
			if got := occurrence.Instant.Format("01-02T15:04"); got != want {
				t.Errorf("%v: got %s in place of %s", c, got, want)
			}
			occurrence = table.Next(occurrence)
		}
	}
}

func TestABadCronIsRefusedWithItsCause(t *testing.T) {
	for cron, says := range map[string]string{
		"* * * * *": "more than once an hour", "0,30 6 * * *": "more than once an hour", "0 0 31 2 *": "never", "0 , * * *": "never",
		"0 0 6 * * 1": "five fields", "@daily": "five fields", "TZ=UTC 0 6 * *": "five fields", "": "five fields", "0 24 * * *": "above maximum",
	} {
		if _, err := spec.ParseCron(cron); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v", cron, err)
		}
	}
}

func TestAPeriodIsTheLastWholeOneBeforeItsOccurrence(t *testing.T) {
	for _, c := range []struct {
		period     spec.Period
		overlap    time.Duration
		wall, want string
	}{
		{spec.PreviousDay, 0, "2026-03-01T00:00Z", "2026-02-28 2026-02-28"},
		{spec.PreviousWeek, 0, "2026-01-05T06:00Z", "2025-12-29 2026-01-04"},
		{spec.PreviousWeek, 0, "2026-01-04T23:00Z", "2025-12-22 2025-12-28"},
		{spec.PreviousMonth, 0, "2026-01-31T06:00Z", "2025-12-01 2025-12-31"},
		{spec.PreviousQuarter, 0, "2026-03-31T06:00Z", "2025-10-01 2025-12-31"},
		{spec.PreviousQuarter, 0, "2026-10-01T00:00Z", "2026-07-01 2026-09-30"},
		{spec.PreviousDay, 24 * time.Hour, "2026-03-31T06:00Z", "2026-03-28T23:00:00+01:00 2026-03-30"},
	} {
		table := timetable(t, "0 6 * * *", "Europe/Berlin", c.period)
		table.Overlap = c.overlap
		if from, to := table.Range(spec.AtWall(at(t, c.wall), table.Zone)); from+" "+to != c.want {
			t.Errorf("%+v: got %s %s", c, from, to)
		}
	}
}

func TestMissedPeriodsAreMadeUpOnceEachAndOnlySoMany(t *testing.T) {
	hourly := timetable(t, "0 * * * *", "UTC", spec.PreviousDay)
	for now, want := range map[string]string{
		"2026-01-01T10:59Z": "01-01T10 0", "2026-01-01T15:00Z": "01-01T15 0", "2026-01-03T01:00Z": "01-01T23 0", "2026-01-09T01:00Z": "01-07T23 6",
	} {
		occurrence, skipped := hourly.CatchUp(spec.AtWall(at(t, "2026-01-01T10:00Z"), time.UTC), at(t, now), 3)
		if got := fmt.Sprint(occurrence.Wall.Format("01-02T15 "), skipped); got != want {
			t.Errorf("at %s: got %s, want %s", now, got, want)
		}
	}
}
