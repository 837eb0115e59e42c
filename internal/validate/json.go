package validate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// node is a JSON value as it was sent: numbers keep their digits and objects their repeated names.
// A nil *node is a value that is absent.
type node struct {
	kind     jsontext.Kind
	text     string // of a string, number or boolean
	children []*node

	parent *node
	name   string // in an object
	index  int    // in an array
}

const (
	kindNull   jsontext.Kind = 'n'
	kindTrue   jsontext.Kind = 't'
	kindFalse  jsontext.Kind = 'f'
	kindString jsontext.Kind = '"'
	kindNumber jsontext.Kind = '0'
	kindObject jsontext.Kind = '{'
	kindArray  jsontext.Kind = '['
)

var kindNames = map[jsontext.Kind]string{
	kindNull: "null", kindTrue: "a boolean", kindFalse: "a boolean", kindString: "a string",
	kindNumber: "a number", kindObject: "an object", kindArray: "a list",
}

func (n *node) location() string {
	switch {
	case n.parent == nil:
		return "body"
	case n.parent.kind == kindArray:
		return n.parent.location() + "[" + strconv.Itoa(n.index) + "]"
	default:
		return n.parent.location() + "." + shorten(n.name)
	}
}

// missing stands for a field that n lacks, so that a fault can point at it.
func (n *node) missing(name string) *node { return &node{parent: n, name: name} }

// SyntaxError is a body that is not JSON.
type SyntaxError struct{ Message string }

func (e *SyntaxError) Error() string { return e.Message }

func parseJSON(body []byte) (*node, error) {
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil {
		return nil, &SyntaxError{"The body is not text: " + err.Error() + "."}
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, &SyntaxError{"The body is empty. Send a JSON object with type, from and to."}
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
	root := &node{}
	if err := root.read(decoder); err != nil {
		return nil, describeSyntax(body, err)
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, &SyntaxError{"The body goes on after its JSON value. Send one JSON object."}
	}
	return root, nil
}

func (n *node) read(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if n.kind = token.Kind(); n.kind != kindObject && n.kind != kindArray {
		n.text = token.String()
		return nil
	}
	if decoder.StackDepth() > maxDepth {
		var c checker
		c.fault(n, "is nested more than %d levels deep", maxDepth)
		return c.err()
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		child := &node{parent: n, index: len(n.children)}
		if n.kind == kindObject {
			if token, err = decoder.ReadToken(); err != nil {
				return err
			}
			child.name = token.String()
		}
		if err := child.read(decoder); err != nil {
			return err
		}
		n.children = append(n.children, child)
	}
	_, err = decoder.ReadToken()
	return err
}

func describeSyntax(body []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	before := body[:min(int(syntax.ByteOffset), len(body))]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := len(before) - bytes.LastIndexByte(before, '\n')
	return &SyntaxError{fmt.Sprintf("The body is not valid JSON in UTF-8: line %d, column %d: %v.", line, column, syntax.Err)}
}
