package catalog

import (
	"encoding/json"
	"slices"
	"strings"
)

// Restrictions narrow what a token's holder may ask for. They are stored with all that it makes.
// The zero value allows everything.
type Restrictions struct {
	// Datasets is nil for all of them, and empty for none.
	Datasets      []string `json:"datasets,omitzero"`
	HiddenColumns []string `json:"hidden_columns,omitempty"`
	// Filters is a list in a request's form. Its dates are in Timezone, which a request cannot move.
	Filters  json.RawMessage `json:"filters,omitempty"`
	Timezone string          `json:"timezone,omitempty"`
}

// Narrow gives the dataset without its hidden columns, or nil if it is closed. It does not look at Filters.
func (r Restrictions) Narrow(d *Dataset) *Dataset {
	if r.Datasets != nil && !slices.Contains(r.Datasets, d.Name) {
		return nil
	}
	// A name that could mean the column hides it, since a near miss would show it to everyone.
	hidden := func(c *Column) bool {
		return slices.ContainsFunc(r.HiddenColumns, func(name string) bool {
			name = strings.TrimSpace(name)
			return strings.EqualFold(name, c.Name) || strings.EqualFold(name, d.Name+"."+c.Name)
		})
	}
	narrowed := *d
	narrowed.Columns = slices.DeleteFunc(slices.Clone(d.Columns), hidden)
	narrowed.TimeColumns = slices.DeleteFunc(slices.Clone(d.TimeColumns), hidden)
	if slices.ContainsFunc(d.Key, func(name string) bool { return hidden(&Column{Name: name}) }) {
		narrowed.Key = nil // the order of rows would show it
	}
	// A range is a filter on a time column.
	if len(narrowed.Columns) == 0 || len(narrowed.TimeColumns) == 0 && len(d.TimeColumns) > 0 {
		return nil
	}
	return &narrowed
}
