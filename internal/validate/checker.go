package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-reports/spillway/wire"
)

// Error is a request that is JSON, and cannot be run.
type Error struct {
	Faults []wire.Fault
	// Windows are offered in place of a range that is too long.
	Windows []wire.Window
}

func (e *Error) Error() string {
	faults := make([]string, len(e.Faults))
	for i, fault := range e.Faults {
		faults[i] = fault.Location + ": " + fault.Message
	}
	return strings.Join(faults, "; ")
}

// Refuse is an *Error with one fault.
func Refuse(location, message string) error {
	return &Error{Faults: []wire.Fault{{Location: location, Message: message}}}
}

// checker collects faults, so that one answer can list them all.
// Each of its readers reports whether the value was there and valid.
type checker struct{ found Error }

func (c *checker) fault(at *node, format string, args ...any) {
	if !c.full() {
		c.found.Faults = append(c.found.Faults, wire.Fault{Location: at.location(), Message: fmt.Sprintf(format, args...)})
	}
}

func (c *checker) full() bool { return len(c.found.Faults) >= maxFaults }

func (c *checker) err() error {
	if len(c.found.Faults) == 0 {
		return nil
	}
	return &c.found
}

func (c *checker) is(n *node, kinds ...jsontext.Kind) bool {
	if n == nil {
		return false
	}
	if !slices.Contains(kinds, n.kind) {
		c.fault(n, "must be %s, not %s", kindNames[kinds[0]], kindNames[n.kind])
		return false
	}
	return true
}

// members gives an object's fields by name. A field that is null counts as absent.
func (c *checker) members(n *node) map[string]*node {
	if !c.is(n, kindObject) {
		return nil
	}
	fields := map[string]*node{}
	for _, child := range n.children {
		if _, repeated := fields[child.name]; repeated {
			c.fault(child, "appears more than once; send each field once")
		} else if child.kind == kindNull {
			fields[child.name] = nil
		} else {
			fields[child.name] = child
		}
	}
	return fields
}

// object is members for an object whose field names are fixed.
func (c *checker) object(n *node, names ...string) map[string]*node {
	if n != nil && n.kind == kindString {
		c.fault(n, "must be an object, not a string; its fields are %s", join(names))
		return nil
	}
	fields := c.members(n)
	if fields == nil {
		return nil
	}
	for _, child := range n.children {
		switch {
		case slices.Contains(names, child.name) || c.full():
		case child.name == "filter" && slices.Contains(names, "filters"):
			c.fault(child, `is not a field, and filters are never free text; use "filters": [%s]`, exampleCondition)
		default:
			c.fault(child, "is not a field; the fields are %s", join(names))
		}
	}
	return fields
}

func (c *checker) list(n *node, most int, what string) ([]*node, bool) {
	if !c.is(n, kindArray) {
		return nil, false
	}
	if len(n.children) > most {
		c.fault(n, "has %d %s; at most %d are allowed", len(n.children), what, most)
		return nil, false
	}
	return n.children, true
}

func (c *checker) text(n *node, most int) (string, bool) {
	if !c.is(n, kindString) || !c.storable(n, n.text, most) {
		return "", false
	}
	return n.text, true
}

func (c *checker) storable(at *node, text string, most int) bool {
	if length := utf8.RuneCountInString(text); length > most {
		c.fault(at, "has %d characters; at most %d are allowed", length, most)
		return false
	}
	if strings.ContainsRune(text, 0) {
		c.fault(at, "contains a NUL character, which PostgreSQL cannot hold; remove it")
		return false
	}
	return true
}

// boolean also takes "true" and "false" in quotes, as forms and query strings produce them.
func (c *checker) boolean(n *node, fallback bool) bool {
	if n == nil {
		return fallback
	}
	if n.text != "true" && n.text != "false" {
		c.fault(n, "must be true or false")
	}
	return n.text == "true"
}

// wholeNumber gives 0 if n is absent or faulty.
func (c *checker) wholeNumber(n *node, least, most int64) int64 {
	if !c.is(n, kindNumber, kindString) {
		return 0
	}
	number, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(n.text), ".0"), 10, 64)
	if err != nil || number < least || number > most {
		c.fault(n, "must be a whole number from %d to %d", least, most)
		return 0
	}
	return number
}

// keyword reads one of the allowed words in any letter case, and gives the first if n is absent or faulty.
func keyword[T ~string](c *checker, n *node, allowed ...T) (T, bool) {
	text, ok := c.text(n, maxValueLength)
	if !ok {
		return allowed[0], false
	}
	word := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(allowed, word) {
		c.fault(n, "%s is not allowed here; use one of %s", quote(text), join(allowed))
		return allowed[0], false
	}
	return word, true
}

func join[T ~string](words []T) string {
	var text strings.Builder
	for i, word := range words {
		if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(string(word))
	}
	return text.String()
}

func quote(text string) string { return strconv.Quote(shorten(text)) }

// shorten keeps an answer from growing with the input that it quotes.
func shorten(text string) string {
	if short := fmt.Sprintf("%.64s", text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
