// Package validate is the only way from untrusted bytes to a spec.Spec.
package validate

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// MaxBodyBytes is the size of the largest request. Whoever reads the body enforces it.
const MaxBodyBytes = 256 << 10

const (
	maxDepth          = 8
	maxConditions     = 50
	maxListValues     = 1000
	maxValueLength    = 1024
	maxSearches       = 8
	maxSearchLength   = 200
	maxPatternSize    = 300
	maxPatternRanges  = 15_000
	maxNameLength     = 200
	maxMetadata       = 20
	maxMetadataKey    = 64
	maxWindows        = 50
	maxFaults         = 100
	maxNumberExponent = 1000
)

// request is the state of one validation. Until that ends, its Dataset has only the columns that the caller sees.
type request struct {
	checker
	spec.Spec
	view                 View
	conditions, searches int
	// byOperator is for a token's filters, which may use any column. A scheduled request has no range.
	byOperator, scheduled bool
}

// Request gives the Spec that body asks for. Otherwise it fails with a *SyntaxError,
// or with an *Error that lists the faults.
func (v View) Request(body []byte) (*spec.Spec, error) {
	root, err := parseJSON(body)
	if err != nil {
		return nil, err
	}
	r := request{view: v}
	r.read(root)
	if err := r.err(); err != nil {
		return nil, err
	}
	r.Key = r.Dataset.Key
	r.Dataset, r.TenantSetting = v.Catalog.Dataset(r.Dataset.Name), v.Catalog.TenantSetting
	return &r.Spec, nil
}

// read gives the request's fields, which are nil if it is not an object.
func (r *request) read(root *node) map[string]*node {
	fields := r.object(root, "type", "from", "to", "timezone", "time_field", "columns", "filters", "group_by", "aggregates",
		"order_by", "limit", "format", "compression", "csv", "headers", "name", "metadata", "reuse_within")
	if fields == nil {
		return nil
	}
	r.readType(root, fields["type"])
	r.readZone(fields["timezone"])
	r.readRange(root, fields)
	if r.Dataset != nil {
		r.readFilters(fields["filters"])
		isSummary := r.readSummary(fields)
		if !isSummary {
			r.readColumns(fields["columns"])
		}
		r.readOrder(root, fields, isSummary)
	}
	r.readFormat(root, fields)
	r.readName(fields["name"])
	r.readMetadata(fields["metadata"])
	r.Request.ReuseWithin = r.wholeNumber(fields["reuse_within"], 0, math.MaxInt32)
	return fields
}

// requiredColumn is column for the field of a condition, a group or the like.
func (r *request) requiredColumn(parent, n *node, allowed []*catalog.Column, what string) *catalog.Column {
	if n == nil {
		r.fault(parent.missing("field"), "is required; use one of %s", join(catalog.Names(allowed)))
	}
	return r.column(n, allowed, what)
}

// column reads the name of one of the allowed columns.
func (r *request) column(n *node, allowed []*catalog.Column, what string) *catalog.Column {
	name, ok := r.text(n, maxValueLength)
	if !ok {
		return nil
	}
	column := catalog.Find(allowed, name)
	if column == nil && !r.full() {
		r.fault(n, "%s is not %s of %s; use one of %s", quote(name), what, r.Dataset.Name, join(catalog.Names(allowed)))
	}
	return column
}

func (r *request) readColumns(n *node) {
	if n == nil {
		r.Columns = r.Dataset.Columns
	}
	names, ok := r.list(n, max(maxListValues, len(r.Dataset.Columns)), "columns")
	if ok && len(names) == 0 {
		r.fault(n, "is empty; name at least one column, or leave it out to get them all")
	}
	for _, name := range names {
		if column := r.column(name, r.Dataset.Columns, "a column"); slices.Contains(r.Columns, column) {
			r.fault(name, "%s is listed twice; list each column once", quote(column.Name))
		} else if column != nil {
			r.Columns = append(r.Columns, column)
		}
	}
	r.Request.Columns = catalog.Names(r.Columns)
}

func (r *request) readName(n *node) {
	name, _ := r.text(n, maxNameLength)
	if r.Request.Name = strings.TrimSpace(name); strings.ContainsFunc(r.Request.Name, unicode.IsControl) {
		r.fault(n, "contains a line break or another control character, which a file name cannot; remove it")
	}
}

func (r *request) readMetadata(n *node) {
	entries := r.members(n)
	if len(entries) > maxMetadata {
		r.fault(n, "has %d entries; at most %d are allowed", len(entries), maxMetadata)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if value, ok := r.text(entries[key], maxValueLength); ok && r.storable(entries[key], key, maxMetadataKey) {
			if r.Request.Metadata == nil {
				r.Request.Metadata = map[string]string{}
			}
			r.Request.Metadata[key] = value
		}
	}
}
