package validate

import (
	"cmp"
	"strings"
	"time"

	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

const maxCronLength = 200

// Schedule gives the canonical form of the schedule that body asks for. It fails as View.Request does.
func (v View) Schedule(body []byte) (wire.ScheduleRequest, error) {
	root, err := parseJSON(body)
	if err != nil {
		return wire.ScheduleRequest{}, err
	}
	r := request{view: v, scheduled: true}
	fields := r.object(root, "cron", "timezone", "period", "overlap", "report")
	if fields == nil {
		return wire.ScheduleRequest{}, r.err()
	}
	schedule := wire.ScheduleRequest{Cron: r.cron(root, fields["cron"])}
	r.readZone(fields["timezone"])
	r.view.Timezone = r.Request.Timezone
	if fields["report"] == nil {
		r.fault(root.missing("report"), `is required; give a request without from and to, such as {"type": "orders"}`)
	}
	if report := r.read(fields["report"]); fields["timezone"] != nil && r.Request.Timezone != r.view.Timezone {
		r.fault(report["timezone"], "must be the schedule's timezone, whose days the period counts; leave it out")
	} else if report["reuse_within"] != nil {
		r.fault(report["reuse_within"], "does not apply to a schedule; leave it out")
	}
	if r.Dataset != nil {
		schedule.Period, schedule.Overlap = r.period(root, fields)
	}
	schedule.Timezone, schedule.Report = r.Request.Timezone, r.Request
	return schedule, r.err()
}

func (r *request) cron(root, n *node) string {
	if n == nil {
		r.fault(root.missing("cron"), "is required; 0 6 * * 1 is every Monday at 06:00")
	}
	text, ok := r.text(n, maxCronLength)
	if _, err := spec.ParseCron(text); ok && err != nil {
		r.fault(n, "%s %v", quote(text), err)
	}
	return strings.Join(strings.Fields(text), " ")
}

func (r *request) period(root *node, fields map[string]*node) (period, overlap string) {
	if len(r.Dataset.TimeColumns) == 0 {
		r.refuseForNoTimeColumn(fields, "period", "overlap")
		return "", ""
	}
	if fields["period"] == nil {
		r.fault(root.missing("period"), "is required; use one of %s", join(spec.Periods))
	}
	chosen, _ := keyword(&r.checker, fields["period"], spec.Periods...)
	most := time.Duration(r.Dataset.MaxSpanDays-chosen.MostDays()) * 24 * time.Hour
	if most < 0 {
		r.fault(fields["period"], "can be %d days, and %s allows at most %d (max_span_days); use a shorter period", chosen.MostDays(), r.Dataset.Name, r.Dataset.MaxSpanDays)
	}
	overlap, ok := r.text(fields["overlap"], maxValueLength)
	overlap = strings.ToLower(strings.ReplaceAll(overlap, " ", ""))
	switch length, err := time.ParseDuration(cmp.Or(overlap, "0")); {
	case !ok:
	case err != nil || length < 0 || length%time.Second != 0:
		r.fault(fields["overlap"], "%s is not a duration in whole seconds, such as 15m, 1h or 48h", quote(overlap))
	case most >= 0 && length > max(0, most-time.Hour): // the clocks may change within it
		r.fault(fields["overlap"], "could make a range of more than %d days (max_span_days); use at most %s", r.Dataset.MaxSpanDays, max(0, most-time.Hour))
	}
	return string(chosen), overlap
}

// Timetable reads a canonical schedule.
func Timetable(s wire.ScheduleRequest) (t spec.Timetable, err error) {
	if t.Cron, err = spec.ParseCron(s.Cron); err != nil {
		return t, err
	}
	if t.Zone, err = time.LoadLocation(s.Timezone); err != nil {
		return t, err
	}
	t.Period = spec.Period(s.Period)
	t.Overlap, err = time.ParseDuration(cmp.Or(s.Overlap, "0"))
	return t, err
}
