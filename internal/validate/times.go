package validate

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

var (
	// Abbreviations such as CET are left out: they do not say whether summer time applies.
	zoneName = regexp.MustCompile(`^(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US)(/[\w+-]+){1,2}$`)
	// The groups are the date, hours and minutes, seconds, and the offset's Z, hours and minutes.
	isoTime       = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(?:([Zz]|UTC)|([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)?)?$`)
	ambiguousDate = regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d{2,4}\b`)
)

func (r *request) readZone(n *node) {
	r.Zone = cmp.Or(loadZone(r.view.Timezone), time.UTC)
	if name, ok := r.text(n, maxValueLength); ok {
		if zone := loadZone(strings.TrimSpace(name)); zone != nil {
			r.Zone = zone
		} else {
			r.fault(n, "%s is not a time zone; use UTC or an Area/City name such as Europe/Berlin or America/New_York", quote(name))
		}
	}
	r.Request.Timezone = r.Zone.String()
}

// IsZone reports whether a request can have that timezone.
func IsZone(name string) bool { return loadZone(name) != nil }

func loadZone(name string) *time.Location {
	if strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	if !zoneName.MatchString(name) {
		return nil
	}
	zone, _ := time.LoadLocation(name)
	return zone
}

// when is a date or a time as a request gave it.
type when struct {
	// Interval is the whole day, or the one microsecond.
	spec.Interval
	isDate    bool
	canonical string
}

func (r *request) when(n *node) (when, bool) {
	if n.kind != kindString {
		r.fault(n, `must be a date in a string, such as "2026-01-31", not %s`, kindNames[n.kind])
		return when{}, false
	}
	text := strings.TrimSpace(n.text)
	parts := isoTime.FindStringSubmatch(text)
	switch {
	case parts != nil:
		if w, ok := parseWhen(parts, r.Zone); ok {
			return w, true
		}
		r.fault(n, "%s is not on the calendar; check the month, the day and the time, and use a year from 0001 to 9999", quote(text))
	case ambiguousDate.MatchString(text):
		r.fault(n, "%s is ambiguous, since day and month can come in either order; write YYYY-MM-DD, such as 2026-01-31", quote(text))
	default:
		r.fault(n, "%s is not a date or a time; write 2026-01-31, 2026-01-31T14:30:00 or 2026-01-31T14:30:00+01:00, with a year from 0001 to 9999", quote(text))
	}
	return when{}, false
}

func parseWhen(parts []string, zone *time.Location) (when, bool) {
	date, clock, seconds, utc, offsetHours, offsetMinutes := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	local := date + "T" + cmp.Or(clock, "00:00") + cmp.Or(seconds, ":00")
	offset := "Z"
	if offsetHours != "" {
		offset = offsetHours + ":" + cmp.Or(offsetMinutes, "00")
	}
	t, err := time.Parse(time.RFC3339Nano, local+offset)
	switch {
	case err != nil || t.Year() == 0:
		return when{}, false
	case clock == "":
		return when{spec.Day(t, zone), true, date}, true
	case utc == "" && offsetHours == "":
		return when{spec.Point(spec.AtWall(t, zone)), false, local}, true
	default:
		return when{spec.Point(spec.AtInstant(t, zone)), false, local + offset}, true
	}
}

func (r *request) readRange(root *node, fields map[string]*node) {
	if r.Dataset != nil && len(r.Dataset.TimeColumns) == 0 {
		r.refuseForNoTimeColumn(fields, "from", "to", "time_field")
		return
	}
	if r.readTimeField(fields["time_field"]); r.scheduled {
		if given := cmp.Or(fields["from"], fields["to"]); given != nil {
			r.fault(given, "does not apply, because the schedule's period gives the range; leave out from and to")
		}
		return
	}
	from, fromOK := r.bound(root, "from", fields["from"])
	to, toOK := r.bound(root, "to", fields["to"])
	if !fromOK || !toOK {
		return
	}
	r.Request.From, r.Request.To = from.canonical, to.canonical
	if r.Range = (spec.Interval{Start: from.Start, End: to.Start}); to.isDate {
		r.Range.End = to.End
	}
	switch {
	case r.Range.Start.Instant.Year() < 1:
		r.fault(fields["from"], "is before the year 0001 in UTC; use a later date")
	case r.Range.End.Instant.Year() > 9999:
		r.fault(fields["to"], "ends after the year 9999 in UTC; use an earlier date")
	case !r.Range.End.Instant.After(r.Range.Start.Instant):
		r.fault(fields["to"], "must be after from (%s); a date as to includes that day, and a time is excluded", from.canonical)
	case r.Dataset != nil && !r.Range.Within(r.Dataset.MaxSpanDays):
		r.refuseSpan(fields["to"])
	}
}

func (r *request) refuseForNoTimeColumn(fields map[string]*node, names ...string) {
	for _, name := range names {
		if fields[name] != nil {
			r.fault(fields[name], "does not apply, because %s has no time column; leave it out", r.Dataset.Name)
		}
	}
}

func (r *request) readTimeField(n *node) {
	if r.Dataset != nil {
		r.TimeColumn = cmp.Or(r.column(n, r.Dataset.TimeColumns, "a time field"), r.Dataset.TimeColumns[0])
		r.Request.TimeField = r.TimeColumn.Name
	}
}

func (r *request) bound(root *node, name string, n *node) (when, bool) {
	if n == nil {
		r.fault(root.missing(name), "is required; give a date such as 2026-01-31")
		return when{}, false
	}
	return r.when(n)
}

func (r *request) refuseSpan(at *node) {
	const secondsPerDay = 24 * 60 * 60
	days := (r.Range.End.Wall.Add(-time.Microsecond).Unix()-r.Range.Start.Wall.Unix())/secondsPerDay + 1
	fix := "ask for each of the windows listed instead"
	if cuts, ok := r.Range.Cuts(r.Dataset.MaxSpanDays, maxWindows); ok {
		r.found.Windows = windows(r.Request.From, cuts, r.Request.To)
	} else {
		fix = fmt.Sprintf("ask for a shorter range, since this one would take over %d reports", maxWindows)
	}
	r.fault(at, "makes a range of %d days, and %s allows at most %d days (max_span_days); %s",
		max(days, int64(r.Dataset.MaxSpanDays)+1), r.Dataset.Name, r.Dataset.MaxSpanDays, fix)
}

func windows(from string, cuts []time.Time, to string) []wire.Window {
	var all []wire.Window
	for _, cut := range cuts {
		all = append(all, wire.Window{From: from, To: cut.AddDate(0, 0, -1).Format(time.DateOnly)})
		from = cut.Format(time.DateOnly)
	}
	return append(all, wire.Window{From: from, To: to})
}
