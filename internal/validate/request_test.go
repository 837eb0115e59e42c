package validate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/wire"
)

func datasets(t testenv.TB) *catalog.Catalog {
	return testenv.Config(t, `
datasets:
  orders:
    table: orders
    tenant_column: tenant
    time_column: at
    other_time_columns: [day]
    columns:
      - {name: id, type: integer}
      - {name: at, type: timestamptz}
      - {name: day, type: date}
      - {name: email, type: text, regex: true}
      - {name: city, type: text}
      - {name: note, type: text, filter: false}
      - {name: total, type: decimal}
      - {name: weight, type: float}
      - {name: gift, type: boolean}
      - {name: ref, type: uuid}
      - {name: extra, type: json}
  events: {table: events, tenant_column: tenant, time_column: at, max_span_days: 7, columns: [{name: at, type: timestamptz}]}
  plans: {table: plans, tenant_column: tenant, time_column: none, columns: [{name: id, type: integer}]}
`).Catalog
}

func with(fields string) string {
	return `{"type":"orders","from":"2026-01-01","to":"2026-01-31",` + fields + "}"
}

func where(field, op, value string) string {
	return with(fmt.Sprintf(`"filters":[{"field":%q,"op":%q,"value":%s}]`, field, op, value))
}

func span(dataset, from, to, zone string) string {
	return fmt.Sprintf(`{"type":%q,"from":%q,"to":%q,"timezone":%q}`, dataset, from, to, zone)
}

func repeat(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func accept(t testenv.TB, body string) *spec.Spec {
	t.Helper()
	s, err := testenv.Request([]byte(body), datasets(t))
	testenv.Check(t, err)
	return s
}

func refuse(t testenv.TB, body string) *validate.Error {
	t.Helper()
	_, err := testenv.Request([]byte(body), datasets(t))
	faulty, ok := errors.AsType[*validate.Error](err)
	if !ok {
		t.Fatalf("%.200s: got %v, want faults", body, err)
	}
	return faulty
}

const idIs1 = `{"field":"id","op":"eq","value":1}`

var faultyRequests = []struct{ body, location, says string }{
	{`[]`, "body", "must be an object"},
	{`{"from":"2026-01-01","to":"2026-01-02"}`, "body.type", "orders, events, plans"},
	{span("users", "2026-01-01", "2026-01-02", "UTC"), "body.type", "orders, events, plans"},
	{`{"type":"orders","to":"2026-01-02"}`, "body.from", "is required"},
	{`{"type":"orders","from":20260101,"to":"2026-01-02"}`, "body.from", "in a string"},
	{`{"type":"plans","from":"2026-01-01"}`, "body.from", "no time column"},
	{span("orders", "01/02/2026", "2026-02-02", "UTC"), "body.from", "ambiguous"},
	{span("orders", "2026-02-30", "2026-03-02", "UTC"), "body.from", "not on the calendar"},
	{span("orders", "0000-01-01", "0001-01-02", "UTC"), "body.from", "0001 to 9999"},
	{span("orders", "2026-01-01", "10000-01-02", "UTC"), "body.to", "0001 to 9999"},
	{span("orders", "9999-12-31", "9999-12-31", "UTC"), "body.to", "after the year 9999"},
	{span("orders", "0001-01-01", "0001-01-02", "Asia/Tokyo"), "body.from", "before the year 0001"},
	{span("orders", "2026-01-02", "2026-01-01", "UTC"), "body.to", "must be after from"},
	{span("orders", "2026-01-01T10:00", "2026-01-01T10:00", "UTC"), "body.to", "must be after from"},
	{span("orders", "2026-01-01", "2026-04-01", "Europe/Berlin"), "body.to", "91 days"},
	{span("orders", "2026-01-01", "2026-04-01T00:00:00.000001", "UTC"), "body.to", "91 days"},
	{span("orders", "0001-01-02", "9999-01-01", "UTC"), "body.to", "shorter range"},
	{with(`"timezone":"Mars/Olympus"`), "body.timezone", "Area/City"},
	{with(`"timezone":"CET"`), "body.timezone", "Area/City"},
	{with(`"timezone":"Local"`), "body.timezone", "Area/City"},
	{with(`"timezone":"Europe/../Europe/Berlin"`), "body.timezone", "Area/City"},
	{with(`"timezone":"America/Argentina"`), "body.timezone", "Area/City"},
	{with(`"time_field":"id"`), "body.time_field", "at, day"},
	{with(`"type":"events"`), "body.type", "more than once"},
	{with(`"TYPE":"events"`), "body.TYPE", "is not a field"},
	{with(`"tenant":"other"`), "body.tenant", "is not a field"},
	{with(`"filter":"total > 5"`), "body.filter", `"filters"`},
	{with(`"filters":"total > 5"`), "body.filters", "list of conditions"},
	{with(`"filters":["total > 5"]`), "body.filters[0]", "must be an object"},
	{with(`"columns":["id","id"]`), "body.columns[1]", "twice"},
	{with(`"columns":["tenant"]`), "body.columns[0]", "id, at, day"},
	{with(`"columns":[]`), "body.columns", "is empty"},
	{with(`"columns":"id"`), "body.columns", "must be a list"},
	{with(`"format":"pdf"`), "body.format", "csv"},
	{with(`"compression":"rar"`), "body.compression", "none, gzip, zstd"},
	{with(`"csv":{"delimiter":"."}`), "body.csv.delimiter", `";"`},
	{with(`"csv":{"bom":1}`), "body.csv.bom", "true or false"},
	{with(`"name":"a\r\nSet-Cookie: b"`), "body.name", "control character"},
	{with(`"metadata":{"a":1}`), "body.metadata.a", "must be a string"},
	{with(`"metadata":{"a\u0000":"b"}`), "body.metadata.a\x00", "NUL"},
	{with(`"metadata":[[[[[[[[1]]]]]]]]`), "body.metadata[0][0][0][0][0][0][0]", "8 levels"},
	{where("note", "eq", `"x"`), "body.filters[0].field", "filterable"},
	{where("id", "contains", `"1"`), "body.filters[0].op", "eq, neq, in"},
	{where("city", "matches", `"x"`), "body.filters[0].op", "not allowed"},
	{where("extra", "eq", `"{}"`), "body.filters[0].op", "is_null, not_null"},
	{where("id", "eq", "null"), "body.filters[0].value", "is_null"},
	{where("id", "is_null", "true"), "body.filters[0].value", "leave it out"},
	{where("id", "eq", "[1]"), "body.filters[0].value", "in and not_in"},
	{where("id", "in", "1"), "body.filters[0].value", "must be a list"},
	{where("id", "in", "[]"), "body.filters[0].value", "is empty"},
	{where("id", "in", "[1,null]"), "body.filters[0].value[1]", "is_null"},
	{where("id", "in", repeat("1", 1001)), "body.filters[0].value", "at most 1000"},
	{where("id", "eq", "9223372036854775808"), "body.filters[0].value", "out of range"},
	{where("id", "eq", "1.5"), "body.filters[0].value", "whole number"},
	{where("id", "eq", "true"), "body.filters[0].value", "must be a number"},
	{where("id", "eq", `"0x10"`), "body.filters[0].value", "not a number"},
	{where("total", "eq", `"1,234.50"`), "body.filters[0].value", "no separators"},
	{where("total", "eq", "1e999999999999999999999"), "body.filters[0].value", "out of range"},
	{where("weight", "eq", "1e309"), "body.filters[0].value", "out of range"},
	{where("weight", "eq", "1e-400"), "body.filters[0].value", "out of range"},
	{where("gift", "eq", `"yes"`), "body.filters[0].value", "true or false"},
	{where("ref", "eq", `"123"`), "body.filters[0].value", "not a UUID"},
	{where("day", "eq", `"2026-01-01T10:00"`), "body.filters[0].value", "no time"},
	{where("city", "eq", "5"), "body.filters[0].value", "must be a string"},
	{where("city", "eq", `"a\u0000b"`), "body.filters[0].value", "NUL"},
	{where("city", "eq", `"`+strings.Repeat("é", 1025)+`"`), "body.filters[0].value", "at most 1024"},
	{where("city", "contains", `"`+strings.Repeat("é", 201)+`"`), "body.filters[0].value", "at most 200"},
	{where("email", "matches", `"(a)\\1"`), "body.filters[0].value", "backreferences"},
	{where("email", "matches", `"a[ab]{900}c"`), "body.filters[0].value", "too costly"},
	{where("email", "matches", `"a\\pL{240}z"`), "body.filters[0].value", "too costly"},
	{where("email", "matches", `"(?:`+strings.Repeat("()", 93)+`){0,1000}"`), "body.filters[0].value", "too costly"},
	{with(`"filters":[{"any":[{"field":"email","op":"matches","value":"a"}]}]`), "body.filters[0].any[0].op", "inside any"},
	{with(`"filters":[{"any":[{"any":[]}]}]`), "body.filters[0].any[0].any", "another any"},
	{with(`"filters":[{"any":[]}]`), "body.filters[0].any", "is empty"},
	{with(`"filters":[{"field":"id","any":[` + idIs1 + `]}]`), "body.filters[0]", "both"},
	{with(`"filters":` + repeat(idIs1, 51)), "body.filters", "at most 50"},
	{with(`"filters":` + repeat(`{"any":`+repeat(idIs1, 26)+"}", 2)), "body.filters", "more than 50"},
	{with(`"filters":` + repeat(`{"field":"city","op":"contains","value":"a"}`, 9)), "body.filters", "at most 8"},
}

func TestEachFaultNamesItsFieldAndTheFix(t *testing.T) {
	for _, c := range faultyRequests {
		faults := refuse(t, c.body).Faults
		if len(faults) != 1 || faults[0].Location != c.location || !strings.Contains(faults[0].Message, c.says) {
			t.Errorf("%.200s:\n got %.300v\nwant one fault at %s that says %q", c.body, faults, c.location, c.says)
		}
	}
}

func TestOneAnswerListsEveryFaultUpToABound(t *testing.T) {
	if faults := refuse(t, `{"type":"orders","from":"x","timezone":"y","columns":["z"],"format":1}`).Faults; len(faults) != 5 {
		t.Errorf("got %v, want five faults", faults)
	}
	if faults := refuse(t, where("id", "in", repeat(`"x"`, 1000))).Faults; len(faults) != 100 {
		t.Errorf("got %d faults, want 100", len(faults))
	}
}

func TestRequestsAtTheLimitsPass(t *testing.T) {
	for _, body := range []string{
		where("id", "in", repeat("-9223372036854775808", 1000)),
		where("city", "eq", `"`+strings.Repeat("😀", 1024)+`"`),
		where("at", "lt", `"9999-12-31"`),
		where("email", "matches", `"(x+x+)+y"`),
		with(`"filters":` + repeat(idIs1, 50)),
		with(`"filters":` + repeat(`{"field":"city","op":"contains","value":"`+strings.Repeat("é", 200)+`"}`, 8)),
		`{"type":"plans"}`,
	} {
		accept(t, body)
	}
}

func TestWhatIsNotJSONIsToldWhere(t *testing.T) {
	for body, says := range map[string]string{
		"":                         "empty",
		"{\n  \"type\": orders\n}": "line 2, column 11",
		`{"type":"orders",}`:       "line 1",
		`{"type":"orders"`:         "unexpected EOF",
		`{"type":"orders"} {}`:     "goes on",
		"{\"name\":\"M\xe4rz\"}":   "invalid UTF-8",
		`{"name":"\ud800"}`:        "surrogate",
		"type=orders&from=2026":    "line 1",
	} {
		_, err := testenv.Request([]byte(body), datasets(t))
		if syntax, ok := errors.AsType[*validate.SyntaxError](err); !ok || !strings.Contains(syntax.Message, says) {
			t.Errorf("%q: got %v, want a syntax error that says %q", body, err, says)
		}
	}
}

func TestARequestAsPeopleTypeItEqualsACleanOne(t *testing.T) {
	clean := `{"type":"orders","from":"2026-01-01T08:00:00+01:00","to":"2026-01-31T00:00:00","name":"März",
		"filters":[{"field":"gift","op":"eq","value":true},{"field":"ref","op":"eq","value":"00112233-4455-6677-8899-aabbccddeeff"}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	testenv.Check(t, err)
	for _, typed := range []string{
		"\uFEFF" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n",
		`{"to":" 2026-01-31 00:00","from":"2026-01-01 08:00:00 +0100","type":"orders","name":"März ","format":"CSV","timezone":"utc","columns":null,
		"filters":[{"field":"gift","op":"EQ","value":"true"},{"op":"Eq","field":"ref","value":"{00112233-4455-6677-8899-AABBCCDDEEFF}"}]}`,
	} {
		if got, want := accept(t, typed).Request, accept(t, clean).Request; !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %+v\nwant %+v", typed, got, want)
		}
	}
}

func TestNumbersKeepEveryDigit(t *testing.T) {
	for _, c := range []struct{ field, sent, bound string }{
		{"id", "7000000000000000123", "7000000000000000123"},
		{"id", `"7000000000000000123"`, "7000000000000000123"},
		{"id", `"010"`, "10"},
		{"id", "1.0e2", "100"},
		{"total", "0.1000000000000000000000000001", "0.1000000000000000000000000001"},
	} {
		s := accept(t, where(c.field, "eq", c.sent))
		echoed, err := json.Marshal(s.Request.Filters[0].Value)
		if bound := s.Filters[0][0].Values[0].Text; err != nil || bound != c.bound || string(echoed) != c.sent {
			t.Errorf("%s is bound as %s and echoed as %s (%v)", c.sent, bound, echoed, err)
		}
	}
}

func TestRangesFollowTheZonesCalendar(t *testing.T) {
	for _, c := range [][5]string{
		{"2026-01-01", "2026-03-31", "Europe/Berlin", "2025-12-31T23:00:00Z", "2026-03-31T22:00:00Z"},
		// 90 days and an hour.
		{"2026-08-01", "2026-10-29", "Europe/Berlin", "2026-07-31T22:00:00Z", "2026-10-29T23:00:00Z"},
		// This day has no midnight.
		{"2024-09-08", "2024-09-08", "America/Santiago", "2024-09-08T04:00:00Z", "2024-09-09T03:00:00Z"},
		{"2026-06-01T12:00", "2026-06-02T12:00:00-05:00", "Asia/Tokyo", "2026-06-01T03:00:00Z", "2026-06-02T17:00:00Z"},
		{"2026-06-01T00:00:00.0000001Z", "2026-06-01T23:59:59.999999999Z", "UTC", "2026-06-01T00:00:00.000001Z", "2026-06-02T00:00:00Z"},
	} {
		got := accept(t, span("orders", c[0], c[1], c[2])).WireRange()
		if start, end := got.Start.Format(time.RFC3339Nano), got.End.Format(time.RFC3339Nano); start != c[3] || end != c[4] {
			t.Errorf("%v: got %s to %s", c, start, end)
		}
	}
}

func TestWindowsAreCutAtMonthEnds(t *testing.T) {
	got := refuse(t, span("orders", "2026-01-01", "2026-08-15", "Europe/Berlin")).Windows
	want := []wire.Window{{From: "2026-01-01", To: "2026-03-31"}, {From: "2026-04-01", To: "2026-05-31"}, {From: "2026-06-01", To: "2026-08-15"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWindowsPassAndCoverTheRangeExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dataset := rapid.SampledFrom(datasets(t).Datasets[:2]).Draw(t, "dataset")
		zone := rapid.SampledFrom([]string{"UTC", "America/Santiago", "Pacific/Kiritimati"}).Draw(t, "zone")
		layout := rapid.SampledFrom([]string{time.DateOnly, "2006-01-02T15:04:05", time.RFC3339})
		start := time.Date(2024, 1, 1, rapid.IntRange(0, 9000).Draw(t, "start"), 0, 0, 0, time.UTC)
		end := start.AddDate(0, 0, rapid.IntRange(dataset.MaxSpanDays+3, 20*dataset.MaxSpanDays).Draw(t, "days"))
		from, to := start.Format(layout.Draw(t, "from")), end.Format(layout.Draw(t, "to"))

		windows := refuse(t, span(dataset.Name, from, to, zone)).Windows
		if len(windows) < 2 || windows[0].From != from || windows[len(windows)-1].To != to {
			t.Fatalf("%s to %s gave %v", from, to, windows)
		}
		var reached time.Time
		for i, window := range windows {
			covered := accept(t, span(dataset.Name, window.From, window.To, zone)).WireRange()
			if i > 0 && !covered.Start.Equal(reached) {
				t.Fatalf("window %d of %v does not start at %s", i, windows, reached)
			}
			reached = covered.End
		}
	})
}

func TestFilenamesStayInTheDownloadFolder(t *testing.T) {
	for name, want := range map[string]string{
		`""`: "orders_2026-01-01_2026-01-31.csv.gz", `"Q1 orders"`: "Q1 orders.csv.gz", `"q1.CSV"`: "q1.csv.gz", `"q1.csv.gz"`: "q1.csv.gz",
		`"../a\\b"`: ".._a_b.csv.gz", `"a\u202eexe"`: "a_exe.csv.gz",
	} {
		if got := accept(t, with(`"name":`+name)).Filename(".csv.gz"); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// FuzzRequest holds that a body is refused with a reason, or has a canonical form that means the same.
func FuzzRequest(f *testing.F) {
	for _, c := range faultyRequests {
		if len(c.body) < 500 {
			f.Add([]byte(c.body))
		}
	}
	f.Add([]byte(with(`"timezone":"Asia/Tokyo","csv":{"delimiter":";"},"metadata":{"a":""},"filters":[{"field":"gift","op":"eq","value":false},
		{"field":"email","op":"matches","value":""},{"any":[{"field":"at","op":"in","value":["2026-01-01 10:00Z"]},{"field":"total","op":"lt","value":0}]}]`)))
	known := datasets(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		first, err := testenv.Request(body, known)
		if err != nil {
			_, malformed := errors.AsType[*validate.SyntaxError](err)
			if faulty, ok := errors.AsType[*validate.Error](err); !malformed && (!ok || len(faulty.Faults) == 0) {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		canonical, err := json.Marshal(wire.DryRun{Request: first.Request, Range: first.WireRange()})
		testenv.Check(t, err)
		var stored struct{ Request json.RawMessage }
		testenv.Check(t, json.Unmarshal(canonical, &stored))
		second, err := testenv.Request(stored.Request, known)
		testenv.Check(t, err)
		if first.Zone, second.Zone = nil, nil; !reflect.DeepEqual(first, second) {
			t.Fatalf("%s means %+v, and its canonical form means %+v", body, first, second)
		}
	})
}
