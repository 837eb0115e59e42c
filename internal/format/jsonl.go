package format

import (
	"encoding/binary"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/pgvalue"
	"github.com/spillway-reports/spillway/internal/spec"
)

type jsonlEncoder struct {
	*output
	members []jsonMember
}

type jsonMember struct {
	// prefix is all between the previous value and this one.
	prefix      []byte
	appendValue pgvalue.Appender
}

func newJSONL(out *output, s *spec.Spec) (encoder, error) {
	e := &jsonlEncoder{output: out}
	separator := byte('{')
	for _, column := range s.Columns {
		prefix, err := appendJSONString([]byte{separator}, []byte(Header(s, column)))
		if err != nil {
			return nil, err
		}
		e.members, separator = append(e.members, jsonMember{append(prefix, ':'), jsonAppender(column.Type, s)}), ','
	}
	return e, nil
}

func jsonAppender(t catalog.Type, s *spec.Spec) pgvalue.Appender {
	appendText := pgvalue.NewAppender(t, s.Zone)
	quoted := func(dst, value []byte) ([]byte, error) {
		dst, err := appendText(append(dst, '"'), value)
		return append(dst, '"'), err
	}
	switch t {
	case catalog.Text:
		return appendJSONString
	case catalog.JSON:
		return appendOnOneLine
	case catalog.Integer, catalog.Boolean:
		return appendText
	case catalog.Decimal, catalog.Float:
		return func(dst, value []byte) ([]byte, error) {
			number, err := appendText(dst, value)
			if err != nil || isFinite(number) {
				return number, err
			}
			return quoted(dst, value)
		}
	default:
		return quoted
	}
}

// isFinite is whether the number that text ends with is neither NaN nor an infinity.
func isFinite(text []byte) bool { return text[len(text)-1] <= '9' }

func (e *jsonlEncoder) writeRow(values [][]byte) (err error) {
	block := e.block
	for i, member := range e.members {
		if block = append(block, member.prefix...); values[i] == nil {
			block = append(block, "null"...)
		} else if block, err = member.appendValue(block, values[i]); err != nil {
			return &columnError{i, err}
		}
	}
	return e.endRow(append(block, '}', '\n'))
}

func appendJSONString(dst, value []byte) ([]byte, error) {
	rest := value
	for ; len(rest) >= 8; rest = rest[8:] {
		if word := binary.LittleEndian.Uint64(rest); hasBelow(word, ' ')|hasByte(word, '"')|hasByte(word, '\\') != 0 {
			return jsontext.AppendQuote(dst, value)
		}
	}
	for _, b := range rest {
		if b < ' ' || b == '"' || b == '\\' {
			return jsontext.AppendQuote(dst, value)
		}
	}
	return append(append(append(dst, '"'), value...), '"'), nil
}

// appendOnOneLine relies on valid JSON having line breaks only between its tokens.
func appendOnOneLine(dst, value []byte) ([]byte, error) {
	dst = append(dst, value...)
	for i, copied := 0, dst[len(dst)-len(value):]; i < len(copied); i++ {
		if copied[i] == '\n' || copied[i] == '\r' {
			copied[i] = ' '
		}
	}
	return dst, nil
}
