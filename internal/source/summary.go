package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// widestDecimal is the most digits that other systems' decimals have.
const widestDecimal = 38

func (q *query) summarize(s *spec.Spec, rows string) string {
	var inputs, outputs, groups, order []string
	fence := ""
	for i, d := range s.Summary {
		name := fmt.Sprint("c", i)
		switch {
		case d.By != "":
			// The planner expects as many buckets as times, and would sort every row. Behind an OFFSET it guesses few, and hashes them.
			inputs, fence = append(inputs, q.bucket(d, s)+" as "+name), " offset 0"
		case d.Of != nil:
			inputs = append(inputs, q.columns[d.Of].sql+" as "+name)
		}
		if outputs = append(outputs, aggregate(d, name)); d.Fn == "" {
			groups = append(groups, strconv.Itoa(i+1))
		}
	}
	for _, o := range s.Order {
		order = append(order, strconv.Itoa(1+slices.Index(s.Columns, o.Column))+directions[o.Descending])
	}
	return "select " + strings.Join(outputs, ", ") + " from (select " + strings.Join(inputs, ", ") + rows + fence + ") as input" +
		clause(" group by ", groups) + clause(" order by ", append(order, groups...))
}

func aggregate(d spec.Derived, value string) string {
	switch {
	case d.Of == nil:
		return "count(*)"
	case d.Fn == "":
		return value
	case d.Fn == catalog.CountDistinct:
		return "count(distinct " + value + ")"
	case d.Fn != catalog.Sum && d.Fn != catalog.Avg:
		return string(d.Fn) + "(" + value + ")"
	case d.Of.Type == catalog.Float: // a sum of float4 drifts
		return string(d.Fn) + "(" + value + "::float8)"
	}
	sum := "sum(" + value + ")::numeric"
	if d.Fn == catalog.Sum {
		return sum
	}
	// avg() keeps only some 16 digits, and a quotient has as many places as its dividend.
	const guardPlaces = 20
	places := fmt.Sprintf("coalesce(scale(%s), 0) + %d", sum, catalog.AveragePlaces)
	return fmt.Sprintf("round(round(%s, %s + %d) / count(%s), %[2]s)", sum, places, guardPlaces, value)
}

// bucket makes two of an hour that the clocks repeat, each with its own offset.
func (q *query) bucket(d spec.Derived, s *spec.Spec) string {
	value := q.columns[d.Of].sql
	switch zoned := d.Of.Type == catalog.Timestamptz; {
	case zoned && d.By == catalog.Hour:
		return "date_trunc('hour', " + value + "::timestamptz, " + q.parameter(s.Zone.String()) + "::text)"
	case zoned && d.Of == s.TimeColumn:
		value = q.dayInRange(s)
	case zoned:
		value = "(" + value + "::timestamptz at time zone " + q.parameter(s.Zone.String()) + "::text)"
	}
	switch d.By {
	case catalog.Hour:
		return "date_trunc('hour', " + value + ")"
	case catalog.Day:
		return value + "::date"
	default:
		return "date_trunc('" + string(d.By) + "', " + value + "::timestamp)::date"
	}
}

// dayInRange searches the starts of the range's days, in half the time that it takes to convert a time to a zone.
func (q *query) dayInRange(s *spec.Spec) string {
	first := spec.Moment{Wall: s.Range.Start.Wall.Truncate(24 * time.Hour)}
	var starts []string
	for day := first.Wall.AddDate(0, 0, 1); !day.After(s.Range.End.Wall.AddDate(0, 0, 1)); day = day.AddDate(0, 0, 1) {
		starts = append(starts, timeText(s.TimeColumn, spec.AtWall(day, s.Zone)))
	}
	return "(" + q.parameter(timeText(&catalog.Column{Type: catalog.Date}, first)) + "::date + width_bucket(" +
		q.columns[s.TimeColumn].sql + "::timestamptz, " + q.parameter("{"+strings.Join(starts, ",")+"}") + "::timestamptz[]))"
}

// outputs gives the Spec's columns, with each decimal's precision and scale where they are bounded.
func (b *binding) outputs(s *spec.Spec) []*catalog.Column {
	columns := make([]*catalog.Column, len(s.Columns))
	for i, column := range s.Columns {
		derived, described := spec.Derived{Of: column}, *column
		if s.Summary != nil {
			derived = s.Summary[i]
		}
		if column.Type == catalog.Decimal {
			described.Precision, described.Scale = b.digits(derived)
		}
		columns[i] = &described
	}
	return columns
}

func (b *binding) digits(d spec.Derived) (precision, scale *int) {
	if precision, scale = digitsOf(d.Of, b.columns[d.Of].source); precision == nil {
		return nil, nil
	}
	switch d.Fn {
	case catalog.Sum:
		return new(max(*precision, widestDecimal)), scale
	case catalog.Avg:
		return new(*precision + catalog.AveragePlaces), new(*scale + catalog.AveragePlaces)
	default:
		return precision, scale
	}
}
