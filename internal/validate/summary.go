package validate

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

const (
	maxGroups     = 8
	maxAggregates = 30
	// Each sorts every row, and the planner does not count that in a query's cost.
	maxDistinctCounts = 4
	maxAliasLength    = 64
)

var functionLabels = map[catalog.Function]string{
	catalog.Count: "Count of ", catalog.CountDistinct: "Distinct ", catalog.Sum: "Sum of ",
	catalog.Avg: "Average ", catalog.Min: "Lowest ", catalog.Max: "Highest ",
}

// readSummary reports false for a request for plain rows.
func (r *request) readSummary(fields map[string]*node) bool {
	groups, _ := r.list(fields["group_by"], maxGroups, "groups")
	aggregates, _ := r.list(fields["aggregates"], maxAggregates, "aggregates")
	if len(groups)+len(aggregates) == 0 {
		return false
	}
	for _, group := range groups {
		r.readGroup(group)
	}
	distinct := 0
	for _, aggregate := range aggregates {
		if r.readAggregate(aggregate) == catalog.CountDistinct {
			distinct++
		}
	}
	if distinct > maxDistinctCounts {
		r.fault(fields["aggregates"], "has %d count_distinct; at most %d are allowed", distinct, maxDistinctCounts)
	}
	if fields["columns"] != nil {
		r.fault(fields["columns"], "does not apply to a summary, whose columns are its group_by and its aggregates; leave it out")
	}
	if len(r.Patterns) > 0 {
		r.fault(cmp.Or(fields["filters"], fields["aggregates"], fields["group_by"]),
			"a summary cannot be combined with matches, because the database makes the summary and a pattern never runs there; use contains or starts_with")
	}
	return true
}

func (r *request) readGroup(n *node) {
	fields := r.object(n, "field", "by", "as")
	if fields == nil {
		return
	}
	column := r.requiredColumn(n, fields["field"], columnsWhere(r.Dataset.Columns, isComparable), "a groupable column")
	if column == nil {
		return
	}
	output, derived := *column, spec.Derived{Of: column}
	if buckets := column.Type.Buckets(); fields["by"] != nil && buckets == nil {
		r.fault(fields["by"], "applies only to dates and times, and %s is %s; leave it out", column.Name, column.Type)
	} else if fields["by"] != nil {
		derived.By, _ = keyword(&r.checker, fields["by"], buckets...)
		output.Type = derived.By.Result(column.Type)
	}
	alias := r.addOutput(n, fields["as"], output, derived)
	r.Request.GroupBy = append(r.Request.GroupBy, wire.Group{Field: column.Name, By: string(derived.By), As: alias})
}

func (r *request) readAggregate(n *node) catalog.Function {
	fields := r.object(n, "fn", "field", "as")
	if fields != nil && fields["fn"] == nil {
		r.fault(n.missing("fn"), "is required; use one of %s", join(catalog.Functions))
	}
	fn, ok := keyword(&r.checker, fields["fn"], catalog.Functions...)
	if !ok {
		return ""
	}
	output, derived, canonical := catalog.Column{Name: "count", Label: "Count", Type: catalog.Integer}, spec.Derived{Fn: fn}, wire.Aggregate{Fn: string(fn)}
	if fn != catalog.Count || fields["field"] != nil {
		allowed := columnsWhere(r.Dataset.Columns, func(c *catalog.Column) bool { return slices.Contains(c.Type.Functions(), fn) })
		column := r.requiredColumn(n, fields["field"], allowed, "a column for "+string(fn))
		if column == nil {
			return ""
		}
		derived.Of, canonical.Field = column, column.Name
		output = catalog.Column{Name: string(fn) + "_" + column.Name, Label: functionLabels[fn] + column.Label, Type: fn.Result(column.Type)}
	}
	canonical.As = r.addOutput(n, fields["as"], output, derived)
	r.Request.Aggregates = append(r.Request.Aggregates, canonical)
	return fn
}

// addOutput gives the column's alias, if it has one.
func (r *request) addOutput(n, as *node, output catalog.Column, derived spec.Derived) string {
	alias, ok := r.text(as, maxAliasLength)
	if alias = strings.TrimSpace(alias); ok && (alias == "" || strings.ContainsFunc(alias, unicode.IsControl)) {
		r.fault(as, "must be a name with no line break or other control character")
	} else if ok {
		output.Name, output.Label = alias, alias
	}
	if catalog.Find(r.Columns, output.Name) != nil {
		r.fault(cmp.Or(as, n), "makes a second column called %s; give it another name with as", quote(output.Name))
	}
	r.Columns, r.Summary = append(r.Columns, &output), append(r.Summary, derived)
	return alias
}

func isComparable(c *catalog.Column) bool { return c.Type.IsComparable() }
