package validate

import (
	"errors"
	"regexp/syntax"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// pattern refuses by compiled size, because a short pattern such as a[ab]{900}c is slow even on RE2.
func (r *request) pattern(n *node, column *catalog.Column) string {
	text, ok := r.search(n)
	if !ok || r.searches > maxSearches {
		return text
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		r.fault(n, "is not an RE2 pattern (there are no backreferences or lookarounds): %s: %s", fault.Code, quote(fault.Expr))
		return text
	}
	instructions, ranges := compiledSize(parsed)
	if instructions > maxPatternSize || ranges > maxPatternRanges {
		r.fault(n, "is too costly to run; use smaller counts in {n,m}, or + and * in their place")
	}
	// One \pL is hundreds of ranges, which RE2 spells out byte by byte.
	r.Patterns = append(r.Patterns, spec.Pattern{Column: column, Regexp: text, Size: instructions + ranges/20})
	return text
}

// compiledSize counts without compiling, which could itself take tens of megabytes.
// The parser keeps the product of nested counts within 1,000.
func compiledSize(pattern *syntax.Regexp) (instructions, ranges int) {
	for _, part := range pattern.Sub {
		partInstructions, partRanges := compiledSize(part)
		instructions, ranges = instructions+partInstructions, ranges+partRanges
	}
	switch pattern.Op {
	case syntax.OpLiteral:
		return len(pattern.Rune), 0
	case syntax.OpCharClass:
		return 1, len(pattern.Rune) / 2
	case syntax.OpConcat:
		return instructions, ranges
	case syntax.OpRepeat:
		copies := max(pattern.Min, pattern.Max, 1)
		return copies*instructions + copies - pattern.Min, copies * ranges
	default:
		return instructions + max(1, len(pattern.Sub)), ranges
	}
}
