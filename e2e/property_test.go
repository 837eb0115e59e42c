package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

const (
	factsSQL = `create table facts (tenant text, id int, at timestamptz, utc timestamp, wall timestamp, day date,
		word text, whole int8, amount numeric, ratio float8, flag boolean, ref uuid, doc jsonb)`
	factsYAML = `datasets:
  facts:
    table: facts
    where: id <> 13
    tenant_column: tenant
    time_column: at
    other_time_columns: [utc, wall, day]
    key: id
    columns: [{name: id, type: integer}, {name: at, type: timestamptz}, {name: utc, type: timestamptz}, {name: wall, type: timestamp},
      {name: day, type: date}, {name: word, type: text, regex: true}, {name: whole, type: integer}, {name: amount, type: decimal},
      {name: ratio, type: float}, {name: flag, type: boolean}, {name: ref, type: uuid}, {name: doc, type: json}]`
)

// Clocks change on these days: in Santiago at midnight, and at Lord Howe by half an hour.
var changeDays = map[string][]string{
	"UTC":                 {"2024-02-28", "2024-02-29", "2024-03-01"},
	"Asia/Kathmandu":      {"2023-12-31", "2024-01-01", "2024-01-02"},
	"Europe/Berlin":       {"2024-10-26", "2024-10-27", "2024-10-28"},
	"America/New_York":    {"2024-03-09", "2024-03-10", "2024-03-11"},
	"America/Santiago":    {"2024-09-07", "2024-09-08", "2024-09-09"},
	"Australia/Lord_Howe": {"2024-04-06", "2024-04-07", "2024-04-08"},
}

var samples = map[string][]string{
	"word":   {"", "eu", "EU", "NULL", "Müller", "MÜLLER", "50%", "a_b", "axb", `back\slash`, `"q", r`, "two\nlines", "=2+2", "-x", "it's", "{a}"},
	"whole":  {"0", "-1", "7000000000000000123", "7000000000000000124", "-9223372036854775808"},
	"amount": {"0", "4", "4.00", "0.0625", "-8.40", "1e-25", "1e40", "0.1000000000000000000001", "0.1"},
	"ratio":  {"0", "0.1", "-2.5", "1e15", "1e-7", "1.7e308"},
	"flag":   {"true", "false"},
	"ref":    {"00112233-4455-6677-8899-aabbccddeeff", "FFFFFFFF-4455-6677-8899-AABBCCDDEEFF"},
	"doc":    {"null", "-1", `{"ref": 8000000000000000011, "s": "a,\"b"}`},
}

var (
	timeFields = []string{"at", "utc", "wall", "day"}
	fields     = slices.Concat(timeFields, slices.Sorted(maps.Keys(samples)))

	// The session's TimeZone is the request's, so PostgreSQL does all the calendar work of these.
	asInstant = map[string]string{"at": "at", "utc": "(utc at time zone 'UTC')"}
	asWritten = map[string]string{
		"at": "replace(to_json(at) #>> '{}', '+00:00', 'Z')", "utc": "replace(to_json(utc at time zone 'UTC') #>> '{}', '+00:00', 'Z')",
		"wall": "to_json(wall) #>> '{}'", "flag": "flag::text",
		"word": "case when left(word, 1) in ('=', '+', '-', '@') then '''' || word else word end",
	}
	sqlOperators = map[string]string{"eq": "=", "neq": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
)

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// world draws rows and conditions from small sets of values, so that they often meet.
type world struct {
	*rapid.T
	days []string
}

func (w world) pick(choices ...string) string { return rapid.SampledFrom(choices).Draw(w.T, "choice") }

func (w world) row(id int) string {
	values := []string{literal(w.pick("a", "a", "a", "A", "a ", "b")), fmt.Sprint(id)}
	for _, field := range fields {
		var value string
		if slices.Contains(timeFields, field) {
			value = fmt.Sprintf("(timestamptz '%s' + interval '%s')", w.pick(w.days...)+w.pick("", " 12:00"), w.pick("0", "-1 microsecond", "1 microsecond", "150 minutes"))
			if field == "utc" {
				value += " at time zone 'UTC'"
			}
		} else {
			value = literal(w.pick(samples[field]...))
		}
		values = append(values, w.pick(value, value, value, value, "null"))
	}
	return "(" + strings.Join(values, ", ") + ")"
}

// compare gives an operand for the field, and SQL that compares the field with it.
func (w world) compare(field, operator string) (operand, sql string) {
	if !slices.Contains(timeFields, field) {
		operand = w.pick(samples[field]...)
		return operand, field + operator + literal(operand)
	}
	column, operand := cmp.Or(asInstant[field], field), w.pick(w.days...)
	clock := w.pick("", "", "T12:00", "T12:00:00.000001", "T11:00:00Z")
	switch {
	case clock == "" || field == "day":
		return operand, column + "::date" + operator + literal(operand)
	case field == "wall":
		return operand + clock, column + operator + literal(operand+clock) + "::timestamptz::timestamp"
	default:
		return operand + clock, column + operator + literal(operand+clock)
	}
}

func (w world) condition() (wire.Filter, string) {
	field := w.pick(fields...)
	ops := []string{"eq", "neq", "in", "not_in", "lt", "lte", "gt", "gte", "is_null", "not_null"}
	switch field {
	case "word":
		ops = slices.Replace(ops, 4, 8, "contains", "not_contains", "starts_with")
	case "flag", "ref":
		ops = slices.Delete(ops, 4, 8)
	case "doc":
		ops = ops[8:]
	}
	filter := wire.Filter{Field: field, Op: w.pick(ops...)}
	var sql string
	switch filter.Op {
	case "is_null":
		sql = field + " is null"
	case "not_null":
		sql = field + " is not null"
	case "in", "not_in":
		first, isFirst := w.compare(field, " = ")
		second, isSecond := w.compare(field, " = ")
		filter.Value, sql = []string{first, second}, isFirst+" or "+isSecond
	case "contains", "not_contains", "starts_with":
		part := w.pick("u", "ül", "MÜ", "%", "_", `\`, "a_", "'", "")
		position := fmt.Sprintf(`strpos(upper(word collate "und-x-icu"), upper(%s collate "und-x-icu"))`, literal(part))
		if filter.Value, sql = part, position+" > 0"; filter.Op == "starts_with" {
			sql = position + " = 1"
		}
	default:
		filter.Value, sql = w.compare(field, " "+sqlOperators[filter.Op]+" ")
	}
	switch filter.Op {
	case "neq":
		sql += " or " + field + " is null"
	case "not_in", "not_contains":
		sql = "not (" + sql + ") or " + field + " is null"
	}
	return filter, "(" + sql + ")"
}

func (w world) filter() (wire.Filter, string) {
	switch first, firstSQL := w.condition(); w.pick("one", "one", "any", "any", "any", "pattern") {
	case "any":
		second, secondSQL := w.condition()
		return wire.Filter{Any: []wire.Filter{first, second}}, "(" + firstSQL + " or " + secondSQL + ")"
	case "pattern":
		pattern := w.pick("^[a-z]+$", "l{2}|[0-9]", "ü")
		return wire.Filter{Field: "word", Op: "matches", Value: pattern}, "word ~ " + literal(pattern)
	default:
		return first, firstSQL
	}
}

// report draws a request, and writes the COPY that gives the same bytes.
func (w world) report(zone string) (wire.Request, string) {
	request := wire.Request{Type: "facts", Timezone: zone, TimeField: w.pick(timeFields...), From: w.pick(w.days[:2]...), To: w.pick(w.days[1:]...)}
	conditions := []string{
		"tenant = 'a'", "id <> 13",
		fmt.Sprintf("%s::date between '%s' and '%s'", cmp.Or(asInstant[request.TimeField], request.TimeField), request.From, request.To),
	}
	for range rapid.IntRange(0, 2).Draw(w.T, "filters") {
		filter, sql := w.filter()
		request.Filters, conditions = append(request.Filters, filter), append(conditions, sql)
	}
	request.Columns = rapid.Permutation(append([]string{"id"}, fields...)).Draw(w.T, "columns")[rapid.IntRange(0, 9).Draw(w.T, "dropped"):]
	var outputs []string
	for _, column := range request.Columns {
		outputs = append(outputs, cmp.Or(asWritten[column], column)+" as "+column)
	}
	return request, fmt.Sprintf("copy (select %s from facts where %s order by facts.%s, id) to stdout (format csv, header)",
		strings.Join(outputs, ", "), strings.Join(conditions, " and "), request.TimeField)
}

func TestAFileEqualsWhatIndependentSQLSelects(t *testing.T) {
	t.Parallel()
	d := running(t, setup{schema: factsSQL, datasets: factsYAML})
	a, rowsSeen := d.tenant("a"), int64(0)
	rapid.Check(t, func(rt *rapid.T) {
		zone := rapid.SampledFrom(slices.Sorted(maps.Keys(changeDays))).Draw(rt, "zone")
		w := world{rt, changeDays[zone]}
		rows := make([]string, 40)
		for i := range rows {
			rows[i] = w.row(len(rows) - i)
		}
		testenv.Exec(rt, d.source, "set timezone = "+literal(zone))
		testenv.Exec(rt, d.source, "delete from facts; insert into facts (tenant, id, "+strings.Join(fields, ", ")+") values "+strings.Join(rows, ", "))

		for range 3 {
			request, sql := w.report(zone)
			var want strings.Builder
			selected, err := d.source.PgConn().CopyTo(t.Context(), &want, sql)
			testenv.Check(rt, err)
			body, err := json.Marshal(request)
			testenv.Check(rt, err)
			report, got := a.download(a.submit(string(body)))
			if got != want.String() || report.Result.Rows != selected.RowsAffected() {
				rt.Fatalf("%s\ngave %d rows:\n%s\nand %s\ngives:\n%s", body, report.Result.Rows, got, sql, want.String())
			}
			rowsSeen += report.Result.Rows
		}
	})
	if rowsSeen < 1000 {
		t.Errorf("only %d rows were compared", rowsSeen)
	}
}
