package catalog

import (
	"errors"
	"regexp"
	"strings"
)

var (
	datasetName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]{0,99}$`)
	namePart    = regexp.MustCompile(`"(?:[^"]|"")+"|[^".]+`)
)

// CheckName fails for a name that a dataset cannot have.
func CheckName(name string) error {
	if !datasetName.MatchString(name) {
		return errors.New("a dataset's name is up to 100 letters, digits, _, . and -")
	}
	return nil
}

// ParseTable splits schema.table. Letter case counts, with or without double quotes.
func ParseTable(name string) ([]string, error) {
	parts := namePart.FindAllString(name, -1)
	if strings.Join(parts, ".") != name || len(parts) > 2 {
		return parts, errors.New("must be table or schema.table, with double quotes round a name that contains a dot")
	}
	for i, part := range parts {
		if part[0] == '"' {
			parts[i] = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		}
	}
	return parts, nil
}

// TrimSQL drops the semicolon that comes along when a query is pasted.
func TrimSQL(sql string) string { return strings.TrimRight(strings.TrimSpace(sql), "; \t\r\n") }
