package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// document is a YAML file being read, and the faults found in it so far.
type document struct {
	name    string
	anchors map[string]ast.Node
	faults  []lineFault
}

type lineFault struct {
	line int
	text string
}

// value is one place in a document. Its readers record a fault and carry on, so that one run reports them all.
type value struct {
	doc  *document
	path string
	data any      // nil if absent or empty
	node ast.Node // nil if the value came through a merge
	line int
}

func parseDocument(name string, text []byte) (value, error) {
	var data any
	file, err := parser.ParseBytes(text, 0)
	if err == nil {
		err = yaml.UnmarshalWithOptions(text, &data, yaml.UseOrderedMap())
	}
	if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
		message := fault.GetMessage()
		if bytes.ContainsRune(text, '\u00A0') {
			message += " (the file has no-break spaces, as if copied from a web page; retype them)"
		} else {
			message += " (check the indentation, and put quotes round the whole of a value that has quotes or a colon in it)"
		}
		return value{}, fmt.Errorf("%s:%d: not valid YAML: %s", name, fault.GetToken().Position.Line, message)
	} else if err != nil {
		return value{}, fmt.Errorf("%s: %w", name, err)
	}
	root := value{doc: &document{name: name, anchors: map[string]ast.Node{}}, data: data, line: 1}
	root.doc.refuseSwallowedSQL(lexer.Tokenize(string(text)))
	for _, doc := range file.Docs {
		switch {
		case doc.Body == nil || doc.Body.Type() == ast.DirectiveType:
		case root.node == nil:
			root.node = doc.Body
			ast.Walk(root.doc, doc.Body)
		default:
			return value{}, fmt.Errorf("%s:%d: a second YAML document starts here; remove the --- before it", name, doc.Body.GetToken().Position.Line)
		}
	}
	return root, nil
}

// jsonOperator is what follows the # of PostgreSQL's #>, #>> and #-.
var jsonOperator = regexp.MustCompile(`(?i)^(>>?|-) *('|array)`)

// refuseSwallowedSQL finds where YAML would silently drop part of an expression. Of
// `sql: profile #>> '{city}'` only `profile` would be left, and tenants would get all of it.
func (d *document) refuseSwallowedSQL(tokens token.Tokens) {
	for _, t := range tokens {
		endsPlainText := t.Type == token.CommentType && t.Prev != nil && t.Prev.Type == token.StringType
		if t.Type == token.TagType || endsPlainText && jsonOperator.MatchString(t.Value) {
			d.faults = append(d.faults, lineFault{t.Position.Line, "YAML reads # as a comment and ! as a tag, and would drop part of this value; put it in double quotes"})
		}
	}
}

// Visit implements ast.Visitor, to collect the anchors.
func (d *document) Visit(node ast.Node) ast.Visitor {
	if anchor, ok := node.(*ast.AnchorNode); ok {
		d.anchors[anchor.Name.String()] = anchor.Value
	}
	return d
}

func (d *document) err() error {
	slices.SortStableFunc(d.faults, func(a, b lineFault) int { return a.line - b.line })
	var all []error
	for _, fault := range d.faults {
		all = append(all, fmt.Errorf("%s:%d: %s", d.name, fault.line, fault.text))
	}
	return errors.Join(all...)
}

func (v value) fail(format string, args ...any) {
	v.doc.faults = append(v.doc.faults, lineFault{v.line, cmp.Or(v.path, "the file") + ": " + fmt.Sprintf(format, args...)})
}

func (v value) present() bool { return v.data != nil }

// syntax is where v is written out.
func (v value) syntax() ast.Node {
	switch node := v.node.(type) {
	case *ast.AnchorNode:
		return node.Value
	case *ast.AliasNode:
		return v.doc.anchors[node.Value.String()]
	}
	return v.node
}

func (v value) children() (pairs []*ast.MappingValueNode, items []ast.Node) {
	switch node := v.syntax().(type) {
	case *ast.MappingNode:
		return node.Values, nil
	case *ast.SequenceNode:
		return nil, node.Values
	}
	return nil, nil
}

// get gives the value under a key, which is absent if there is no such key.
func (v value) get(key string) value {
	child := value{doc: v.doc, path: strings.TrimPrefix(v.path+"."+key, "."), line: v.line}
	mapping, _ := v.data.(yaml.MapSlice)
	pairs, _ := v.children()
	written := slices.IndexFunc(pairs, func(p *ast.MappingValueNode) bool { return p.Key.GetToken().Value == key })
	for _, item := range mapping {
		if fmt.Sprint(item.Key) == key {
			child.data = item.Value
		}
	}
	if written >= 0 {
		child.node, child.line = pairs[written].Value, pairs[written].Key.GetToken().Position.Line
	}
	return child
}

// keys lists a mapping's keys in the file's order. Given known keys, it refuses any other.
func (v value) keys(known ...string) []string {
	mapping, ok := v.data.(yaml.MapSlice)
	if !ok && v.present() {
		v.fail("must be a mapping of keys to values")
	}
	var keys []string
	for _, item := range mapping {
		switch key := fmt.Sprint(item.Key); {
		case slices.Contains(keys, key): // it overrides a merged one
		case len(known) == 0 || slices.Contains(known, key):
			keys = append(keys, key)
		case item.Value == nil:
			v.get(key).fail("unknown key; if this follows a comma inside a value, put the value in quotes")
		default:
			v.get(key).fail("unknown key; the keys here are %s", strings.Join(known, ", "))
		}
	}
	return keys
}

// items gives a list's values. A single value counts as a list of one.
func (v value) items() []value {
	list, ok := v.data.([]any)
	if !ok && v.present() {
		return []value{v}
	}
	_, nodes := v.children()
	items := make([]value, len(list))
	for i, data := range list {
		items[i] = value{doc: v.doc, path: v.path + "[" + strconv.Itoa(i) + "]", data: data, line: v.line}
		if i < len(nodes) {
			items[i].node, items[i].line = nodes[i], nodes[i].GetToken().Position.Line
		}
	}
	return items
}

// text gives a scalar as it was typed, so that a label such as 2024 or 1.10 needs no quotes.
func (v value) text() string {
	switch data := v.data.(type) {
	case nil:
		return ""
	case string:
		if strings.ContainsRune(data, 0) {
			v.fail("contains a NUL character")
		}
		return strings.TrimSpace(data)
	case yaml.MapSlice, []any:
		v.fail("must be one value; put it in quotes if it starts with a bracket or contains a colon")
		return ""
	}
	if scalar, ok := v.syntax().(ast.ScalarNode); ok {
		return scalar.GetToken().Value
	}
	return fmt.Sprint(v.data)
}

func (v value) requiredText(hint string) string {
	text := v.text()
	if text == "" {
		v.fail("is required: %s", hint)
	}
	return text
}

func (v value) boolean(fallback bool) bool {
	if !v.present() {
		return fallback
	}
	return oneOf(v, "true", "false") == "true"
}

func (v value) integer(least, most int64) int64 {
	n, err := strconv.ParseInt(strings.ReplaceAll(v.text(), "_", ""), 10, 64)
	if err != nil || n < least || n > most {
		v.fail("must be a whole number from %d to %d, not %q", least, most, v.text())
	}
	return n
}

func oneOf[T ~string](v value, allowed ...T) T {
	word := T(strings.ToLower(v.text()))
	if !slices.Contains(allowed, word) {
		v.fail("must be one of %s, not %q", strings.ReplaceAll(strings.Trim(fmt.Sprint(allowed), "[]"), " ", ", "), v.text())
	}
	return word
}
