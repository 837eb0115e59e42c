package reportcmd

import (
	"regexp"
	"strings"

	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/wire"
)

// These read the short forms of filters, groups, aggregates and orders. The server checks what they name.

const quoted = `"[^"]*"|'[^']*'`

var (
	symbols = map[string]string{"=": "eq", "==": "eq", "!=": "neq", "<>": "neq", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}

	// The groups are the field, the operator as a symbol or in words, and the value.
	condition = regexp.MustCompile(`(?is)^\s*(` + quoted + `|[^\s<>=!"']+)(?:\s*([<>=!]+)|\s+((?:is[ _]+)?(?:not[ _]+)?(?:starts[ _]with|[a-z]+))\b)\s*(.*?)\s*$`)
	listItem  = regexp.MustCompile(`\s*(` + quoted + `|[^,]*?)\s*(?:,|$)`)
	isQuoted  = regexp.MustCompile(`^(?:` + quoted + `)$`)
	// Unquoted, these are far likelier to be SQL than a value.
	looksLikeSQL = regexp.MustCompile(`(?i)^null$|^["'“„‘]|\s(and|or|&&|\|\|)\s.*([<>=]|\s(in|is|contains)\s)`)
	// After = or !=, these are far likelier to divide values or conditions than to be in one.
	looksLikeSeveral = regexp.MustCompile(`(?i),|&&|\|\||\sor\s`)

	aggregateTerm = regexp.MustCompile(`(?i)^\s*(\w+)\s*(?:\(\s*(.*?)\s*\)|:(\S+))?(?:\s+as\s+(.+?))?\s*$`)
	orderTerm     = regexp.MustCompile(`(?i)^\s*(.*?)(?:[\s:]+(asc|desc))?\s*$`)
)

func unquote(text string) string {
	if isQuoted.MatchString(text) {
		return text[1 : len(text)-1]
	}
	return text
}

func parseWhere(text string) (wire.Filter, error) {
	parts := condition.FindStringSubmatch(text)
	if parts == nil || parts[2] != "" && symbols[parts[2]] == "" {
		return wire.Filter{}, shell.Usagef(`--where %q is not like 'total>=100', 'status in paid,open', 'email contains @x.com' or 'note is null'; keep it in quotes, or the shell takes the >`, text)
	}
	words := strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(parts[3], "_", " "))), "_")
	filter, value := wire.Filter{Field: unquote(parts[1]), Op: symbols[parts[2]] + strings.Replace(words, "is_not", "not", 1)}, parts[4]
	switch {
	case value == "": // for an operator that needs one, the server says so
	case filter.Op == "in" || filter.Op == "not_in":
		if strings.HasPrefix(value, "(") && strings.HasSuffix(value, ")") || strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") {
			value = value[1 : len(value)-1]
		}
		var items []string
		for _, item := range listItem.FindAllStringSubmatch(value, -1) {
			if isAmbiguous(item[1]) {
				return filter, ambiguous(text)
			} else if item[1] != "" {
				items = append(items, unquote(item[1]))
			}
		}
		filter.Value = items
	case isAmbiguous(value), (filter.Op == "eq" || filter.Op == "neq") && !isQuoted.MatchString(value) && looksLikeSeveral.MatchString(value):
		return filter, ambiguous(text)
	default:
		filter.Value = unquote(value)
	}
	return filter, nil
}

func isAmbiguous(value string) bool {
	return !isQuoted.MatchString(value) && looksLikeSQL.MatchString(value)
}

func ambiguous(text string) error {
	return shell.Usagef("--where %q is ambiguous: give each condition its own --where, list values with 'in' or 'not in', test for NULL with 'is null', and put a value that is meant as it stands in straight quotes", text)
}

func parseGroup(text string) (wire.Group, error) {
	field, by, _ := strings.Cut(text, ":")
	return wire.Group{Field: strings.TrimSpace(field), By: by}, nil
}

func parseAggregate(text string) (wire.Aggregate, error) {
	parts := aggregateTerm.FindStringSubmatch(text)
	if parts == nil {
		return wire.Aggregate{}, shell.Usagef("--aggregate %q is not like count, sum:total or 'sum(total) as revenue'", text)
	}
	return wire.Aggregate{Fn: parts[1], Field: strings.TrimSuffix(parts[2]+parts[3], "*"), As: unquote(parts[4])}, nil
}

func parseOrder(text string) (wire.Order, error) {
	parts := orderTerm.FindStringSubmatch(strings.ReplaceAll(text, "\n", " "))
	return wire.Order{Field: parts[1], Desc: strings.EqualFold(parts[2], "desc")}, nil
}
