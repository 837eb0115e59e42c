package validate

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// The groups are the digits and the exponent.
var decimalNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?$`)

func (r *request) values(n *node, column *catalog.Column) ([]spec.Value, []any) {
	items, ok := r.list(n, maxListValues, "values")
	if ok && len(items) == 0 {
		r.fault(n, "is empty; give at least one value, or leave the condition out")
	}
	values, canonical := make([]spec.Value, len(items)), make([]any, len(items))
	for i, item := range items {
		if item.kind == kindNull {
			r.fault(item, "cannot be null; to match NULL as well, put this condition and is_null inside an any")
		} else {
			values[i], canonical[i] = r.value(item, column)
		}
	}
	return values, canonical
}

// value reads an operand of the column's type, and also gives its form in the canonical request.
func (r *request) value(n *node, column *catalog.Column) (spec.Value, any) {
	switch column.Type {
	case catalog.Integer, catalog.Decimal, catalog.Float:
		if n.kind == kindNumber {
			return spec.Value{Text: r.number(n, column.Type)}, json.Number(n.text)
		}
		// It stays a string, or a JavaScript client that sends the request again would lose digits.
		return spec.Value{Text: r.number(n, column.Type)}, strings.TrimSpace(n.text)
	case catalog.Boolean:
		value := r.boolean(n, false)
		return spec.Value{Text: strconv.FormatBool(value)}, value
	case catalog.Date, catalog.Timestamp, catalog.Timestamptz:
		w, ok := r.when(n)
		if ok && column.Type == catalog.Date && !w.isDate {
			r.fault(n, "must be a date with no time, such as 2026-01-31, because %s is a date", column.Name)
		}
		return spec.Value{Text: w.canonical, Interval: w.Interval}, w.canonical
	case catalog.UUID:
		text := r.uuid(n)
		return spec.Value{Text: text}, text
	default:
		text, _ := r.text(n, maxValueLength)
		return spec.Value{Text: text}, text
	}
}

func (r *request) uuid(n *node) string {
	text, ok := r.text(n, maxValueLength)
	text = strings.TrimSpace(text)
	if ok && uuid.Validate(text) != nil {
		r.fault(n, "%s is not a UUID such as 123e4567-e89b-12d3-a456-426614174000", quote(text))
	}
	id, _ := uuid.Parse(text)
	return id.String()
}

func (r *request) number(n *node, as catalog.Type) string {
	if r.full() || !r.is(n, kindNumber, kindString) || !r.storable(n, n.text, maxValueLength) {
		return ""
	}
	text := strings.TrimSpace(n.text)
	parts := decimalNumber.FindStringSubmatch(text)
	if parts == nil {
		r.fault(n, "%s is not a number; write digits with a point for decimals and no separators, such as 1234.5", quote(text))
		return ""
	}
	if exponent, err := strconv.Atoi(parts[2]); parts[2] != "" && (err != nil || exponent > maxNumberExponent || exponent < -maxNumberExponent) {
		r.fault(n, "%s is out of range; the exponent must be from -%d to %[2]d", quote(text), maxNumberExponent)
		return ""
	}
	switch as {
	case catalog.Integer:
		exact, _ := new(big.Rat).SetString(text)
		if !exact.IsInt() {
			r.fault(n, "%s is not a whole number, and the column is an integer", quote(text))
		} else if !exact.Num().IsInt64() {
			r.fault(n, "%s is out of range; use a whole number from -9223372036854775808 to 9223372036854775807", quote(text))
		}
		return exact.Num().String()
	case catalog.Float:
		value, err := strconv.ParseFloat(text, 64)
		if underflow := value == 0 && strings.Trim(parts[1], "0.") != ""; err != nil || underflow {
			r.fault(n, "%s is out of range for a float; use 0, or a magnitude from 5e-324 to 1.7e308", quote(text))
		}
		return strconv.FormatFloat(value, 'g', -1, 64)
	default:
		return text
	}
}
