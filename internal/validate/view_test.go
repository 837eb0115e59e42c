package validate_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/internal/validate"
)

const staffYAML = `datasets:
  staff:
    table: staff
    tenant_column: tenant
    time_column: hired_at
    key: [name, bonus]
    other_time_columns: [paid_at]
    columns: [{name: name, type: text, regex: true}, {name: region, type: text, filter: false}, {name: salary, type: decimal, filter: false},
      {name: bonus, type: decimal}, {name: hired_at, type: timestamptz}, {name: paid_at, type: date}, {name: extra, type: json}]
  rates: {table: rates, tenant_column: tenant, time_column: none, columns: [{name: rate, type: float}]}`

func staffRequest(fields string) []byte {
	return []byte(`{"type":"staff","from":"2026-01-01","to":"2026-01-31",` + fields + "}")
}

func expectRefusal(t *testing.T, what string, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("%s: got %v, want %q", what, err, says)
	}
}

func TestAHiddenColumnIsRefusedEverywhereAsIfItDidNotExist(t *testing.T) {
	view := validate.View{Catalog: testenv.Config(t, staffYAML).Catalog, Restrictions: catalog.Restrictions{HiddenColumns: []string{"Bonus", "staff.paid_at"}}}
	for _, fields := range []string{
		`"columns":["@"]`, `"time_field":"@"`, `"filters":[{"field":"@","op":"not_null"}]`, `"filters":[{"any":[{"field":"@","op":"is_null"}]}]`,
		`"group_by":[{"field":"@"}]`, `"aggregates":[{"fn":"max","field":"@"}]`, `"order_by":[{"field":"@"}],"limit":1`,
		`"aggregates":[{"fn":"count"}],"order_by":[{"field":"@"}]`,
	} {
		_, unknown := view.Request(staffRequest(strings.ReplaceAll(fields, "@", "nothing")))
		for _, hidden := range []string{"bonus", "paid_at"} {
			_, err := view.Request(staffRequest(strings.ReplaceAll(fields, "@", hidden)))
			expectRefusal(t, fields, err, strings.ReplaceAll(unknown.Error(), "nothing", hidden))
			if strings.Contains(unknown.Error(), hidden) {
				t.Errorf("%v names %s", unknown, hidden)
			}
		}
	}
	s, err := view.Request(staffRequest(`"name":"all"`))
	testenv.Check(t, err)
	if got := strings.Join(catalog.Names(s.Columns), " "); got != "name region salary hired_at extra" || s.Key != nil {
		t.Errorf("the columns are %s, in order of %v", got, s.Key)
	}
}

func TestRestrictionsCloseDatasets(t *testing.T) {
	datasets := testenv.Config(t, staffYAML).Catalog
	for want, views := range map[string][]validate.View{
		"staff rates": {{}, {Restrictions: catalog.Restrictions{HiddenColumns: []string{"hired_at"}}}},
		"staff":       {{Offered: []string{"staff"}}, {Restrictions: catalog.Restrictions{Filters: []byte(`[{"field":"region","op":"eq","value":"eu"}]`)}}},
		"rates":       {{Restrictions: catalog.Restrictions{Datasets: []string{"rates"}}}, {Restrictions: catalog.Restrictions{HiddenColumns: []string{"hired_at", "paid_at"}}}},
		"": {
			{Restrictions: catalog.Restrictions{Datasets: []string{}}},
			{Offered: []string{"staff"}, Restrictions: catalog.Restrictions{Datasets: []string{"rates"}}},
			{Restrictions: catalog.Restrictions{Filters: []byte(`[{"field":"region","op":"like","value":"eu"}]`)}},
			{Restrictions: catalog.Restrictions{Filters: []byte(`[null]`)}},
			{Restrictions: catalog.Restrictions{Filters: []byte(`[{"field":"region","op":"in","value":[]}]`)}},
		},
	} {
		for _, view := range views {
			view.Catalog = datasets
			var open []string
			for _, dataset := range view.Datasets() {
				open = append(open, dataset.Name)
			}
			_, err := view.Request([]byte(`{"type":"rates"}`))
			if got := strings.Join(open, " "); got != want || (err == nil) != strings.Contains(want, "rates") {
				t.Errorf("%+v: %q are open, and rates gives %v", view, got, err)
			}
		}
	}
}

func TestARequestsZoneDoesNotMoveATokensFilter(t *testing.T) {
	view := validate.View{Catalog: testenv.Config(t, staffYAML).Catalog, Restrictions: catalog.Restrictions{
		Filters: []byte(`[{"field":"hired_at","op":"gte","value":"2026-01-10"}]`), Timezone: "Europe/Berlin",
	}}
	s, err := view.Request(staffRequest(`"timezone":"Pacific/Kiritimati"`))
	testenv.Check(t, err)
	if got := s.Filters[0][0].Values[0].Interval.Start.Instant.Format(time.RFC3339); got != "2026-01-09T23:00:00Z" || s.Request.Filters != nil {
		t.Errorf("the filter starts at %s, and the request shows %v", got, s.Request.Filters)
	}
}

func TestASummaryCanBeSentAgain(t *testing.T) {
	datasets := testenv.Config(t, staffYAML).Catalog
	s, err := testenv.Request(staffRequest(`"group_by":[{"field":"hired_at","by":"Week"},{"field":"region"},{"field":"hired_at","by":"day","as":"day"}],
		"aggregates":[{"fn":"count"},{"fn":"SUM","field":"salary"}],"order_by":[{"field":"sum_salary","desc":"true"}],"limit":"500000"`), datasets)
	testenv.Check(t, err)
	body, _ := json.Marshal(s.Request)
	again, err := testenv.Request(body, datasets)
	if names := strings.Join(catalog.Names(s.Columns), " "); err != nil || !reflect.DeepEqual(s, again) || names != "hired_at region day count sum_salary" {
		t.Errorf("%s gives %v, with the columns %s", body, err, names)
	}
}

func TestAFaultySummaryIsRefusedWithItsCause(t *testing.T) {
	datasets := testenv.Config(t, staffYAML).Catalog
	const count = `"aggregates":[{"fn":"count"}],`
	for fields, says := range map[string]string{
		count + `"filters":[{"field":"name","op":"matches","value":"a"}]`: "body.filters: a summary cannot be combined with matches",
		count + `"columns":["name"]`:                                      "body.columns: does not apply to a summary",
		count + `"order_by":[{"field":"name"}]`:                           "use one of count",
		count + `"limit":0`:                                               "body.limit: must be a whole number",
		`"aggregates":[{"fn":"sum","field":"name"}]`:                      "use one of salary, bonus",
		`"aggregates":[{"fn":"sum"}]`:                                     "body.aggregates[0].field: is required",
		`"aggregates":[{"field":"bonus"}]`:                                "body.aggregates[0].fn: is required",
		`"aggregates":["count"]`:                                          "body.aggregates[0]: must be an object",
		`"aggregates":[{"fn":"count"},{"fn":"count"}]`:                    `a second column called "count"`,
		`"aggregates":[{"fn":"count","as":"a\nb"}]`:                       "body.aggregates[0].as: must be a name",
		`"group_by":[{"field":"tenant"}]`:                                 `"tenant" is not a groupable column`,
		`"group_by":[{"field":"extra"}]`:                                  `"extra" is not a groupable column`,
		`"group_by":[{"field":"paid_at","by":"hour"}]`:                    "use one of day, week, month",
		`"group_by":[{"field":"name","by":"day"}]`:                        "applies only to dates and times",
		`"order_by":[{"field":"name"}]`:                                   "body.limit: must be given",
		`"order_by":[{"field":"name"}],"limit":100001`:                    "at most 100000",
		`"reuse_within":"1h"`:                                             "body.reuse_within: must be a whole number",
	} {
		_, err := testenv.Request(staffRequest(fields), datasets)
		expectRefusal(t, fields, err, says)
	}
}

func TestAFaultyScheduleIsRefusedWithItsCause(t *testing.T) {
	view := validate.View{Catalog: testenv.Config(t, staffYAML).Catalog}
	const daily, staff = `"cron":"0 6 * * *","period":"previous_day",`, `"report":{"type":"staff"}`
	for fields, says := range map[string]string{
		`"period":"previous_day",` + staff:                                           "body.cron: is required",
		`"cron":"*/5 * * * *","period":"previous_day",` + staff:                      "more than once an hour",
		`"cron":"0 6 * * *",` + staff:                                                "body.period: is required",
		`"cron":"0 6 1 * *","period":"previous_quarter",` + staff:                    "can be 92 days",
		daily + `"overlap":"1d",` + staff:                                            "body.overlap",
		daily + `"overlap":"2136h",` + staff:                                         "use at most 2135h",
		daily + `"timezone":"CET",` + staff:                                          "body.timezone",
		daily + `"overlap":"1h"`:                                                     "body.report: is required",
		daily + `"report":{"type":"staff","from":"2026-01-01"}`:                      "body.report.from: does not apply",
		daily + `"report":{"type":"staff","columns":["x"]}`:                          "body.report.columns[0]",
		daily + `"report":{"type":"staff","reuse_within":5}`:                         "body.report.reuse_within",
		daily + `"report":{"type":"rates"}`:                                          "body.period: does not apply",
		daily + `"timezone":"UTC","report":{"type":"staff","timezone":"Asia/Tokyo"}`: "body.report.timezone: must be the schedule's",
	} {
		_, err := view.Schedule([]byte("{" + fields + "}"))
		expectRefusal(t, fields, err, says)
	}
}
