package spec

import "time"

// Period is the span of the calendar before an occurrence that its report covers.
type Period string

// The periods. A week starts on Monday.
const (
	PreviousDay     Period = "previous_day"
	PreviousWeek    Period = "previous_week"
	PreviousMonth   Period = "previous_month"
	PreviousQuarter Period = "previous_quarter"
)

// Periods lists every Period.
var Periods = []Period{PreviousDay, PreviousWeek, PreviousMonth, PreviousQuarter}

// MostDays is the length of the longest such period.
func (p Period) MostDays() int {
	return map[Period]int{PreviousDay: 1, PreviousWeek: 7, PreviousMonth: 31, PreviousQuarter: 92}[p]
}

// before gives the midnights that bound the last whole period before a clock reading. With no period, both are zero.
func (p Period) before(wall time.Time) (start, end time.Time) {
	year, month, day := wall.Date()
	midnight := func(month time.Month, day int) time.Time { return time.Date(year, month, day, 0, 0, 0, 0, time.UTC) }
	switch p {
	case PreviousDay:
		return midnight(month, day-1), midnight(month, day)
	case PreviousWeek:
		monday := day - (int(wall.Weekday())+6)%7
		return midnight(month, monday-7), midnight(month, monday)
	case PreviousMonth:
		return midnight(month-1, 1), midnight(month, 1)
	case PreviousQuarter:
		first := month - (month-1)%3
		return midnight(first-3, 1), midnight(first, 1)
	default:
		return start, end
	}
}

// Timetable is when a schedule runs, and what each run covers.
type Timetable struct {
	Cron Cron
	Zone *time.Location
	// Period is empty for a dataset without a time column.
	Period  Period
	Overlap time.Duration
}

// First is the first occurrence after an instant.
func (t Timetable) First(after time.Time) Moment {
	occurrence := t.Next(AtInstant(after, t.Zone))
	for !occurrence.Instant.After(after) { // in an hour that the clocks repeat, it has had its turn
		occurrence = t.Next(occurrence)
	}
	return occurrence
}

// Next is the occurrence that follows another.
func (t Timetable) Next(occurrence Moment) Moment {
	return AtWall(t.Cron.after(occurrence.Wall), t.Zone)
}

// CatchUp gives the occurrence to run now, when first is the oldest that has not run. Of those that are
// due for one period it takes only the last, and it skips all but the latest most periods.
func (t Timetable) CatchUp(first Moment, now time.Time, most int) (occurrence Moment, skipped int) {
	due := []Moment{first}
	for next := t.Next(first); !next.Instant.After(now); next = t.Next(next) {
		if last := &due[len(due)-1]; t.End(*last).Equal(t.End(next)) {
			*last = next
		} else {
			due = append(due, next)
		}
	}
	skipped = max(0, len(due)-most)
	return due[skipped], skipped
}

// End is the instant at which the occurrence's period was over.
func (t Timetable) End(occurrence Moment) time.Time {
	_, end := t.Period.before(occurrence.Wall)
	return AtWall(end, t.Zone).Instant
}

// Range is the from and to of the occurrence's request.
func (t Timetable) Range(occurrence Moment) (from, to string) {
	if t.Period == "" {
		return "", ""
	}
	start, end := t.Period.before(occurrence.Wall)
	if from = start.Format(time.DateOnly); t.Overlap > 0 {
		from = AtWall(start, t.Zone).Instant.Add(-t.Overlap).In(t.Zone).Format(time.RFC3339)
	}
	return from, end.AddDate(0, 0, -1).Format(time.DateOnly)
}
