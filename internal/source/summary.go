package source

import (
	"fmt"
	"time"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// widestDecimal is the most digits that other systems' decimals have.
const widestDecimal = 38

func (q *query) derive(d spec.Derived, zone *time.Location) string {
	if d.Of == nil {
		return "count(*)"
	}
	value := q.columns[d.Of].sql
	switch {
	case d.By != "":
		return q.bucket(d, value, zone)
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
func (q *query) bucket(d spec.Derived, value string, zone *time.Location) string {
	switch zoned := d.Of.Type == catalog.Timestamptz; {
	case zoned && d.By == catalog.Hour:
		return "date_trunc('hour', " + value + "::timestamptz, " + q.parameter(zone.String()) + "::text)"
	case zoned && zone != time.UTC: // which is the transaction's own zone
		value = "(" + value + "::timestamptz at time zone " + q.parameter(zone.String()) + "::text)"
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
