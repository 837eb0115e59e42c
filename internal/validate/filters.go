package validate

import (
	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

const exampleCondition = `{"field": "total", "op": "gte", "value": 100}`

func (r *request) readFilters(n *node) {
	if n != nil && n.kind != kindArray {
		r.fault(n, "must be a list of conditions, such as [%s], not %s", exampleCondition, kindNames[n.kind])
		return
	}
	filters, _ := r.list(n, maxConditions, "conditions")
	for _, filter := range filters {
		r.readFilter(filter)
	}
	if r.conditions > maxConditions {
		r.fault(n, "has more than %d conditions, counting those inside any; use in for a list of values", maxConditions)
	}
	if r.searches > maxSearches {
		r.fault(n, "has %d contains, not_contains, starts_with or matches conditions; at most %d are allowed", r.searches, maxSearches)
	}
}

func (r *request) readFilter(n *node) {
	fields := r.object(n, "field", "op", "value", "any")
	if fields["any"] == nil {
		condition, canonical := r.condition(n, fields, false)
		if condition != nil {
			r.Filters = append(r.Filters, []spec.Condition{*condition})
		}
		r.Request.Filters = append(r.Request.Filters, canonical)
		return
	}
	if fields["field"] != nil || fields["op"] != nil || fields["value"] != nil {
		r.fault(n, "has both any and a condition of its own; move the condition into any, or into a filter beside it")
	}
	r.readAlternatives(fields["any"])
}

func (r *request) readAlternatives(n *node) {
	alternatives, ok := r.list(n, maxConditions, "conditions")
	if ok && len(alternatives) == 0 {
		r.fault(n, "is empty; give at least one condition")
	}
	var conditions []spec.Condition
	var group wire.Filter
	for _, alternative := range alternatives {
		fields := r.object(alternative, "field", "op", "value", "any")
		if fields["any"] != nil {
			r.fault(fields["any"], "cannot be inside another any; list its conditions in the outer one")
		} else if condition, canonical := r.condition(alternative, fields, true); condition != nil {
			conditions, group.Any = append(conditions, *condition), append(group.Any, canonical)
		}
	}
	r.Filters, r.Request.Filters = append(r.Filters, conditions), append(r.Request.Filters, group)
}

// condition gives nil for a faulty condition, and for a pattern, which it adds to r.Patterns.
func (r *request) condition(n *node, fields map[string]*node, insideAny bool) (*spec.Condition, wire.Filter) {
	if r.conditions++; fields == nil || r.conditions > maxConditions {
		return nil, wire.Filter{}
	}
	filterable := columnsWhere(r.Dataset.Columns, func(c *catalog.Column) bool { return c.Filterable || r.byOperator })
	column := r.requiredColumn(n, fields["field"], filterable, "a filterable column")
	if column == nil {
		return nil, wire.Filter{}
	}
	op, ok := r.operator(n, fields["op"], column)
	if !ok || !r.hasOperand(n, fields["value"], op) {
		return nil, wire.Filter{}
	}
	condition := &spec.Condition{Column: column, Op: op}
	canonical := wire.Filter{Field: column.Name, Op: string(op)}
	switch value := fields["value"]; op.Operand() {
	case catalog.NoValue:
	case catalog.OneValue:
		condition.Values = make([]spec.Value, 1)
		condition.Values[0], canonical.Value = r.value(value, column)
	case catalog.ValueList:
		condition.Values, canonical.Value = r.values(value, column)
	case catalog.Substring:
		text, _ := r.search(value)
		condition.Values, canonical.Value = []spec.Value{{Text: text}}, text
	case catalog.Pattern:
		if insideAny {
			r.fault(fields["op"], "matches cannot be inside any; write the alternatives in one pattern, as in a|b")
		}
		condition, canonical.Value = nil, r.pattern(value, column)
	}
	return condition, canonical
}

func (r *request) operators(column *catalog.Column) []catalog.Op {
	usable := *column
	usable.Filterable = usable.Filterable || r.byOperator
	return usable.Operators()
}

func (r *request) operator(condition, n *node, column *catalog.Column) (catalog.Op, bool) {
	if n == nil {
		r.fault(condition.missing("op"), "is required; use one of %s", join(r.operators(column)))
	}
	return keyword(&r.checker, n, r.operators(column)...)
}

func (r *request) hasOperand(condition, value *node, op catalog.Op) bool {
	switch operand := op.Operand(); {
	case operand == catalog.NoValue && value != nil:
		r.fault(value, "does not apply to %s; leave it out", op)
	case operand != catalog.NoValue && value == nil:
		r.fault(condition.missing("value"), "is required for %s; to test for NULL, use is_null or not_null", op)
	case operand == catalog.OneValue && value.kind == kindArray:
		r.fault(value, "must be one value for %s; in and not_in take a list", op)
	default:
		return true
	}
	return false
}

func (r *request) search(n *node) (string, bool) {
	r.searches++
	return r.text(n, maxSearchLength)
}
