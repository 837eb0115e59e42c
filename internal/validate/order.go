package validate

import (
	"math"
	"slices"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

const (
	maxOrders = 8
	// With a limit, PostgreSQL keeps only that many rows while it sorts.
	maxReorderedRows = 100_000
)

func (r *request) readOrder(root *node, fields map[string]*node, isSummary bool) {
	r.Request.Limit = r.wholeNumber(fields["limit"], 1, math.MaxInt64>>1)
	orders, _ := r.list(fields["order_by"], maxOrders, "fields")
	allowed := r.Columns
	if !isSummary {
		allowed = columnsWhere(r.Dataset.Columns, isComparable)
	}
	for _, n := range orders {
		order := r.object(n, "field", "desc")
		if order == nil {
			continue
		}
		column, descending := r.requiredColumn(n, order["field"], allowed, "a sortable column"), r.boolean(order["desc"], false)
		if slices.ContainsFunc(r.Order, func(o spec.Order) bool { return o.Column == column }) {
			r.fault(order["field"], "%s is listed twice; list each field once", quote(column.Name))
		} else if column != nil {
			r.Order = append(r.Order, spec.Order{Column: column, Descending: descending})
			r.Request.OrderBy = append(r.Request.OrderBy, wire.Order{Field: column.Name, Desc: descending})
		}
	}
	if len(orders) > 0 && !isSummary && (fields["limit"] == nil || r.Request.Limit > maxReorderedRows) {
		r.fault(root.missing("limit"), "must be given, and at most %d, for order_by to reorder plain rows; without order_by they come in order of time", maxReorderedRows)
	}
}

func columnsWhere(columns []*catalog.Column, keep func(*catalog.Column) bool) []*catalog.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *catalog.Column) bool { return !keep(c) })
}
