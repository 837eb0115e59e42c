// Package spec is a request that is known to be valid, and the arithmetic of local time.
// Only package validate makes a Spec from untrusted bytes.
package spec

import (
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/wire"
)

// Spec is all that is needed to make a report, except whose it is.
type Spec struct {
	// Request is the canonical form: defaults filled in, spelling made uniform.
	// Validating it gives this Spec again.
	Request wire.Request

	Dataset *catalog.Dataset
	Zone    *time.Location
	// TimeColumn is nil, and Range unset, for a dataset without one.
	TimeColumn *catalog.Column
	Range      Interval
	Columns    []*catalog.Column
	// A row is selected if it meets at least one condition of each filter, and every pattern.
	Filters  [][]Condition
	Patterns []Pattern
}

// Condition is a test that the database runs.
type Condition struct {
	Column *catalog.Column
	Op     catalog.Op
	Values []Value
}

// Value is an operand: an Interval for timestamp and timestamptz columns, otherwise Text that
// PostgreSQL reads as the column's type.
type Value struct {
	Text     string
	Interval Interval
}

// Pattern is a `matches` filter, which the worker runs.
type Pattern struct {
	Column *catalog.Column
	Regexp string
	// Size stands for the instructions in the compiled program, which bound its work per byte.
	Size int
}

// WireRange is nil for a dataset without a time column.
func (s *Spec) WireRange() *wire.Range {
	if s.TimeColumn == nil {
		return nil
	}
	return &wire.Range{Start: s.Range.Start.Instant, End: s.Range.End.Instant}
}

// Filename is what a browser saves the report as, given its extension (".csv.gz").
func (s *Spec) Filename(extension string) string {
	name := s.Request.Name
	if name == "" {
		name = s.Dataset.Name
		if s.TimeColumn != nil {
			name += "_" + s.Request.From[:len(time.DateOnly)] + "_" + s.Request.To[:len(time.DateOnly)]
		}
	}
	// People type the extension too, or its first half.
	for _, typed := range []string{extension, strings.TrimSuffix(extension, path.Ext(extension))} {
		if cut := len(name) - len(typed); cut > 0 && strings.EqualFold(name[cut:], typed) {
			name = name[:cut]
		}
	}
	return strings.Map(filenameRune, name) + extension
}

// filenameRune replaces what would leave the download folder, or disguise the extension.
func filenameRune(r rune) rune {
	if r == '/' || r == '\\' || unicode.Is(unicode.Bidi_Control, r) {
		return '_'
	}
	return r
}
