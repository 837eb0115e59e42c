package source

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// query is a SELECT being built. Its text comes only from the catalog and from this file:
// all that a tenant wrote, and its id, are among the parameters.
type query struct {
	*binding
	parameters [][]byte
}

// selectRows gives the Spec's columns, followed by the column of each of its patterns.
func (b *binding) selectRows(s *spec.Spec, tenant string) (sql string, parameters [][]byte) {
	q := &query{binding: b}
	var outputs, order []string
	for _, column := range s.Columns {
		outputs = append(outputs, b.columns[column].sql)
	}
	for _, pattern := range s.Patterns {
		outputs = append(outputs, b.columns[pattern.Column].sql)
	}

	conditions := []string{q.ownedBy(tenant)}
	if b.Where != "" {
		conditions = append(conditions, b.Where+"\n")
	}
	if s.TimeColumn != nil {
		conditions = append(conditions, q.compareTime(s.TimeColumn, catalog.Eq, s.Range))
		order = append(order, b.columns[s.TimeColumn].sql)
	}
	for _, filter := range s.Filters {
		conditions = append(conditions, q.anyOf(filter))
	}
	for _, name := range b.Key {
		if column := b.Column(name); column != nil {
			order = append(order, b.expression(column))
		} else {
			order = append(order, b.field(name))
		}
	}

	// With no names of their own, the outputs cannot be mistaken for source columns in ORDER BY.
	sql = "select " + strings.Join(outputs, ` as "?", `) + ` as "?" from ` + b.from() + " where (" + strings.Join(conditions, ") and (") + ")"
	if len(order) > 0 {
		sql += " order by " + strings.Join(order, ", ")
	}
	return sql, q.parameters
}

func (q *query) parameter(text string) string {
	q.parameters = append(q.parameters, []byte(text))
	return "$" + strconv.Itoa(len(q.parameters))
}

// IdentifiesTenants reports whether a tenant column can have the type.
func (t Type) IdentifiesTenants() bool {
	return t.Natural() == catalog.Integer || t.is(pgtype.UUIDOID, pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID) || t.OID >= firstUserOID
}

// ownedBy is the tenant predicate. The id must be the column's text byte for byte: otherwise the
// tenant 007 would see the rows of 7, and ACME those of acme.
func (q *query) ownedBy(tenant string) string {
	column := q.field(q.TenantColumn)
	switch q.tenantType.Natural() {
	case catalog.Integer:
		if id, err := strconv.ParseInt(tenant, 10, 64); err != nil || strconv.FormatInt(id, 10) != tenant {
			return "false"
		}
		return column + " = " + q.parameter(tenant) + "::int8"
	case catalog.UUID:
		if id, err := uuid.Parse(tenant); err != nil || id.String() != tenant {
			return "false"
		}
		return column + " = " + q.parameter(tenant) + "::uuid"
	}
	equal := column + " = " + q.parameter(tenant)
	if q.tenantType.is(pgtype.TextOID, pgtype.VarcharOID) && !q.inexactText {
		return equal
	}
	// The first test can use an index. NULLIF keeps the planner from counting the second as selective too.
	return equal + " and nullif(" + column + `::text collate "C" = ` + q.parameter(tenant) + "::text, false) is not null"
}

var (
	comparisons = map[catalog.Op]string{catalog.Eq: " = ", catalog.Lt: " < ", catalog.Lte: " <= ", catalog.Gt: " > ", catalog.Gte: " >= "}
	opposites   = map[catalog.Op]catalog.Op{catalog.Neq: catalog.Eq, catalog.NotIn: catalog.In, catalog.NotContains: catalog.Contains}
	operandType = map[catalog.Type]string{
		catalog.Text: "text", catalog.Integer: "int8", catalog.Decimal: "numeric", catalog.Float: "float8",
		catalog.Boolean: "boolean", catalog.Date: "date", catalog.UUID: "uuid",
	}

	escapeLike    = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace
	escapeElement = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
)

func (q *query) anyOf(conditions []spec.Condition) string {
	alternatives := make([]string, len(conditions))
	for i, c := range conditions {
		alternatives[i] = "(" + q.condition(c) + ")"
	}
	return strings.Join(alternatives, " or ")
}

func (q *query) condition(c spec.Condition) string {
	if opposite, negative := opposites[c.Op]; negative {
		c.Op = opposite
		return "(" + q.condition(c) + ") is not true" // unlike NOT, this keeps NULLs
	}
	column := q.columns[c.Column]
	isTimestamp := c.Column.Type == catalog.Timestamp || c.Column.Type == catalog.Timestamptz
	switch {
	case c.Op == catalog.IsNull:
		return column.sql + " is null"
	case c.Op == catalog.NotNull:
		return column.sql + " is not null"
	case c.Op == catalog.Contains:
		return q.like(column, "%"+escapeLike(c.Values[0].Text)+"%")
	case c.Op == catalog.StartsWith:
		return q.like(column, escapeLike(c.Values[0].Text)+"%")
	case c.Op == catalog.In && isTimestamp:
		return q.inIntervals(c.Column, c.Values)
	case c.Op == catalog.In:
		elements := make([]string, len(c.Values))
		for i, value := range c.Values {
			elements[i] = `"` + escapeElement(column.operand(c.Column, value)) + `"`
		}
		return column.sql + " = any(" + q.parameter("{"+strings.Join(elements, ",")+"}") + "::" + operandType[c.Column.Type] + "[])"
	case isTimestamp:
		return q.compareTime(c.Column, c.Op, c.Values[0].Interval)
	default:
		return column.sql + comparisons[c.Op] + q.parameter(column.operand(c.Column, c.Values[0])) + "::" + operandType[c.Column.Type]
	}
}

// operand rounds to a float4 column's precision, so that the 0.1 seen in a file finds its row.
func (b boundColumn) operand(column *catalog.Column, value spec.Value) string {
	if column.Type == catalog.Float && b.source.is(pgtype.Float4OID) {
		if rounded, _ := strconv.ParseFloat(value.Text, 32); rounded != 0 && !math.IsInf(rounded, 0) {
			return strconv.FormatFloat(rounded, 'g', -1, 64)
		}
	}
	return value.Text
}

func (q *query) like(column boundColumn, pattern string) string {
	return column.sql + " collate " + pgx.Identifier{q.foldingCollation}.Sanitize() + " ilike " + q.parameter(pattern) + "::text"
}

// compareTime takes the column to equal an interval if it lies within it.
func (q *query) compareTime(column *catalog.Column, op catalog.Op, interval spec.Interval) string {
	bound := q.columns[column]
	compare := func(operator string, m spec.Moment) string {
		if bound.source.is(pgtype.TimestamptzOID) {
			return bound.sql + operator + q.parameter(timeText(column, m)) + "::timestamptz"
		}
		return bound.sql + operator + q.parameter(timeText(column, m)) + "::timestamp"
	}
	switch op {
	case catalog.Lt:
		return compare(" < ", interval.Start)
	case catalog.Lte:
		return compare(" < ", interval.End)
	case catalog.Gt:
		return compare(" >= ", interval.End)
	case catalog.Gte:
		return compare(" >= ", interval.Start)
	default:
		return compare(" >= ", interval.Start) + " and " + compare(" < ", interval.End)
	}
}

func (q *query) inIntervals(column *catalog.Column, values []spec.Value) string {
	ranges := make([]string, len(values))
	for i, value := range values {
		ranges[i] = `["` + timeText(column, value.Interval.Start) + `","` + timeText(column, value.Interval.End) + `")`
	}
	bound, multirange := q.columns[column], "::tsmultirange"
	if bound.source.is(pgtype.TimestamptzOID) {
		multirange = "::tstzmultirange"
	}
	return bound.sql + " <@ " + q.parameter("{"+strings.Join(ranges, ",")+"}") + multirange
}

// timeText is read correctly as either type of timestamp: the one without a zone ignores the offset.
func timeText(column *catalog.Column, m spec.Moment) string {
	const layout = time.DateTime + ".999999+00"
	t := m.Wall
	if column.Type == catalog.Timestamptz {
		t = m.Instant
	}
	if t.Year() == 0 { // an offset can reach back from the year 1, and PostgreSQL has no year 0
		return "0001" + t.Format(layout)[4:] + " BC"
	}
	return t.Format(layout)
}
