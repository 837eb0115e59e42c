package pgvalue_test

import (
	"context"
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/pgvalue"
	"github.com/spillway-reports/spillway/internal/testenv"
)

func zone(t testenv.TB, name string) *time.Location {
	location, err := time.LoadLocation(name)
	testenv.Check(t, err)
	return location
}

func connect(t *testing.T) *pgx.Conn { return testenv.Connect(t, testenv.Postgres(t).URL("postgres")) }

// decode has PostgreSQL evaluate the expression, and gives our text for its binary value.
func decode(t testenv.TB, conn *pgx.Conn, appendValue pgvalue.Appender, expression string) string {
	t.Helper()
	result := conn.PgConn().ExecParams(context.Background(), "select "+expression, nil, nil, nil, []int16{1}).Read()
	testenv.Check(t, result.Err)
	text, err := appendValue([]byte("before|"), result.Rows[0][0])
	testenv.Check(t, err)
	return string(text[len("before|"):])
}

func TestEdgeValuesAreWrittenExactly(t *testing.T) {
	conn := connect(t)
	for _, c := range []struct {
		as              catalog.Type
		zone, sql, text string
	}{
		{catalog.Integer, "UTC", "7000000000000000123::int8", "7000000000000000123"},
		{catalog.Integer, "UTC", "'-9223372036854775808'::int8", "-9223372036854775808"},
		{catalog.Integer, "UTC", "'-2147483648'::int4", "-2147483648"},
		{catalog.Integer, "UTC", "'-32768'::int2", "-32768"},
		{catalog.Decimal, "UTC", "0.00", "0.00"},
		{catalog.Decimal, "UTC", "1e-25::numeric", "0.0000000000000000000000001"},
		{catalog.Decimal, "UTC", "1e40::numeric", "10000000000000000000000000000000000000000"},
		{catalog.Decimal, "UTC", "'NaN'::numeric", "NaN"},
		{catalog.Decimal, "UTC", "'Infinity'::numeric", "Infinity"},
		{catalog.Decimal, "UTC", "'-Infinity'::numeric", "-Infinity"},
		{catalog.Float, "UTC", "'NaN'::float8", "NaN"},
		{catalog.Float, "UTC", "'Infinity'::float4", "Infinity"},
		{catalog.Float, "UTC", "'-Infinity'::float8", "-Infinity"},
		{catalog.Float, "UTC", "0.1::float4", "0.1"},
		{catalog.Float, "UTC", "0.0001::float4", "0.0001"},
		{catalog.Float, "UTC", "1e15::float8", "1e+15"},
		{catalog.Float, "UTC", "123456789012345::float8", "123456789012345"},
		{catalog.Boolean, "UTC", "true", "true"},
		{catalog.Boolean, "UTC", "false", "false"},
		{catalog.UUID, "UTC", "'00112233-4455-6677-8899-AABBCCDDEEFF'::uuid", "00112233-4455-6677-8899-aabbccddeeff"},
		{catalog.Date, "Asia/Tokyo", "date '1850-06-01'", "1850-06-01"},
		{catalog.Date, "UTC", "date '2000-01-01'", "2000-01-01"},
		{catalog.Date, "UTC", "date '5874897-12-31'", "5874897-12-31"},
		{catalog.Date, "UTC", "date '0044-03-15 BC'", "-0043-03-15"},
		{catalog.Date, "UTC", "date 'infinity'", "infinity"},
		{catalog.Date, "UTC", "date '-infinity'", "-infinity"},
		{catalog.Timestamp, "America/New_York", "timestamp '2024-03-10 02:30'", "2024-03-10T02:30:00"},
		{catalog.Timestamp, "UTC", "timestamp '9999-12-31'", "9999-12-31T00:00:00"},
		{catalog.Timestamp, "UTC", "timestamp '1999-12-31 23:59:59.9'", "1999-12-31T23:59:59.9"},
		{catalog.Timestamp, "UTC", "timestamp '-infinity'", "-infinity"},
		{catalog.Timestamptz, "Asia/Tokyo", "timestamptz '2024-05-01 00:00+09'", "2024-05-01T00:00:00+09:00"},
		{catalog.Timestamptz, "America/St_Johns", "timestamptz '2024-01-01 00:00:00.000100Z'", "2023-12-31T20:30:00.0001-03:30"},
		{catalog.Timestamptz, "UTC", "timestamptz '294276-12-31 23:59:59.999999Z'", "294276-12-31T23:59:59.999999Z"},
		// Berlin was 53 minutes and 28 seconds ahead.
		{catalog.Timestamptz, "Europe/Berlin", "timestamptz '1850-06-01 12:00Z'", "1850-06-01T12:53:00+00:53"},
		{catalog.Timestamptz, "Asia/Tokyo", "timestamptz 'infinity'", "infinity"},
	} {
		if got := decode(t, conn, pgvalue.NewAppender(c.as, zone(t, c.zone)), c.sql); got != c.text {
			t.Errorf("%s in %s: got %s, want %s", c.sql, c.zone, got, c.text)
		}
	}
}

func TestNumericsAreWrittenAsPostgreSQLWritesThem(t *testing.T) {
	conn := connect(t)
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			sql := "'" + rapid.StringMatching(`-?[019]{1,20}(\.[0-9]{0,3}0{0,9}[0-9]{0,9})?(e-?[0-9]{1,2})?`).Draw(t, "number") + "'::numeric"
			want := testenv.Value[string](t, conn, "select "+sql+"::text")
			if got := decode(t, conn, pgvalue.NewAppender(catalog.Decimal, nil), sql); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		})
	}
}

func TestFloatsReadBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "float")
		text, err := pgvalue.NewAppender(catalog.Float, nil)(nil, binary.BigEndian.AppendUint64(nil, math.Float64bits(f)))
		testenv.Check(t, err)
		if back, err := strconv.ParseFloat(string(text), 64); err != nil || back != f {
			t.Fatalf("%v was written as %s", f, text)
		}
	})
}

func TestRememberedDatesAndOffsetsNeverOutliveTheirTime(t *testing.T) {
	epoch := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		location := zone(t, rapid.SampledFrom([]string{"UTC", "Europe/London", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"}).Draw(t, "zone"))
		appendValue := pgvalue.NewAppender(catalog.Timestamptz, location)
		moment := epoch.AddDate(rapid.IntRange(-15, 60).Draw(t, "year"), 0, 0).In(location)
		for range 50 {
			if _, change := moment.ZoneBounds(); !change.IsZero() && rapid.Bool().Draw(t, "go to the next change") {
				moment = change
			}
			moment = moment.Add(rapid.SampledFrom([]time.Duration{0, -time.Microsecond, time.Microsecond, -time.Hour, 23 * time.Hour}).Draw(t, "step"))
			text, err := appendValue(nil, binary.BigEndian.AppendUint64(nil, uint64(moment.UnixMicro()-epoch.UnixMicro())))
			if want := moment.Format(time.RFC3339Nano); err != nil || string(text) != want {
				t.Fatalf("got %s (%v), want %s", text, err, want)
			}
		}
	})
}

func FuzzAppend(f *testing.F) {
	const date, clock = `-?\d{4,}-\d\d-\d\d`, `T\d\d:\d\d:\d\d(\.\d{0,5}[1-9])?`
	shapes := map[catalog.Type]*regexp.Regexp{}
	for as, shape := range map[catalog.Type]string{
		catalog.Integer: `-?\d+`, catalog.Decimal: `-?\d+(\.\d+)?|NaN|-?Infinity`,
		catalog.Float: `-?\d+(\.\d+)?(e[+-]\d+)?|NaN|-?Infinity`, catalog.Boolean: `true|false`,
		catalog.UUID: `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, catalog.Date: date + `|-?infinity`,
		catalog.Timestamp: date + clock + `|-?infinity`, catalog.Timestamptz: date + clock + `(Z|[+-]\d\d:\d\d)|-?infinity`,
	} {
		shapes[as] = regexp.MustCompile("^(" + shape + ")$")
	}
	for _, seed := range []string{
		"", "\x01", "\xff\xfe", "\x80\x00\x00\x01", "\x7f\xff\xff\xff\xff\xff\xff\xfe", "\x80\x00\x00\x00\x00\x00\x00\x01",
		"\x00\x02\x00\x00\x40\x00\x00\x02\x00\x08\x0f\xa0", "\x00\x01\x00\x00\x00\x00\x00\x00\xff\xff", "0123456789abcdef",
	} {
		f.Add([]byte(seed))
	}
	berlin := zone(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, value []byte) {
		for as, shape := range shapes {
			if text, err := pgvalue.NewAppender(as, berlin)(nil, value); err == nil && !shape.Match(text) {
				t.Errorf("%x as %s was written %q", value, as, text)
			}
		}
	})
}
