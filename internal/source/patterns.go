package source

import (
	"context"
	"fmt"
	"time"

	"github.com/wasilibs/go-re2"

	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

// A match takes at most about 50 ns for each instruction of the pattern and byte of the value.
const (
	matchBudget = 50 * time.Millisecond
	// Up to this much work fits the budget, so it is not timed, and a pause of the machine cannot fail it.
	safeWork = 1_000_000
	// A match cannot be interrupted, so one that could take over a second is not started.
	maxWork = 20 * safeWork
)

// patterns run here on RE2, and never in PostgreSQL, whose engine backtracks.
type patterns []pattern

type pattern struct {
	spec.Pattern
	compiled *re2.Regexp
}

func compilePatterns(s *spec.Spec) (patterns, error) {
	var all patterns
	for _, p := range s.Patterns {
		compiled, err := re2.Compile(p.Regexp)
		if err != nil {
			return nil, &wire.Failure{Code: wire.CodeRegexBudget, Message: fmt.Sprintf("The pattern on %s cannot be compiled. Simplify it.", p.Column.Name)}
		}
		all = append(all, pattern{p, compiled})
	}
	return all, nil
}

// match takes one value for each pattern. NULL matches nothing.
func (all patterns) match(ctx context.Context, values [][]byte) (bool, error) {
	for i, p := range all {
		if values[i] == nil || ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if matched, err := p.match(values[i]); !matched {
			return false, err
		}
	}
	return true, nil
}

func (p pattern) match(value []byte) (bool, error) {
	work := p.Size * len(value)
	if work <= safeWork {
		return p.compiled.Match(value), nil
	}
	if work <= maxWork {
		start := time.Now()
		if matched := p.compiled.Match(value); time.Since(start) <= matchBudget {
			return matched, nil
		}
	}
	return false, &wire.Failure{Code: wire.CodeRegexBudget, Message: fmt.Sprintf(
		"The pattern on %s is too slow for a value of %d bytes. Simplify it, or use contains.", p.Column.Name, len(value))}
}
