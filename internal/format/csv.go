package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/pgvalue"
	"github.com/spillway-reports/spillway/internal/spec"
)

// CSVDelimiters occur in no number or time, so only text ever needs quotes.
var CSVDelimiters = []string{",", ";", "\t", "|"}

// flushBytes is small enough that the bytes are still in the CPU's cache when they are hashed.
const flushBytes = 64 << 10

type csvEncoder struct {
	out       io.Writer
	buffer    []byte
	columns   []*catalog.Column
	appenders []pgvalue.Appender
	delimiter byte
	// special marks the bytes that call for quotes, and formula those that start one in a spreadsheet.
	special, formula [256]bool
}

func newCSV(out io.Writer, s *spec.Spec) Encoder {
	options := s.Request.CSV
	e := &csvEncoder{out: out, columns: s.Columns, delimiter: options.Delimiter[0]}
	for _, b := range []byte{e.delimiter, '"', '\r', '\n'} {
		e.special[b] = true
	}
	for _, b := range []byte("=+-@\t\r") {
		e.formula[b] = *options.EscapeFormulas
	}
	for _, column := range s.Columns {
		e.appenders = append(e.appenders, e.appenderFor(column.Type, s))
	}

	if options.BOM {
		e.buffer = append(e.buffer, "\uFEFF"...)
	}
	for _, header := range headers(s) {
		e.buffer, _ = e.appendText(e.buffer, []byte(header))
		e.buffer = append(e.buffer, e.delimiter)
	}
	e.buffer[len(e.buffer)-1] = '\n'
	return e
}

func (e *csvEncoder) appenderFor(t catalog.Type, s *spec.Spec) pgvalue.Appender {
	switch t {
	case catalog.Text:
		return e.appendText
	case catalog.JSON: // of the formula characters, valid JSON can start only with a number's sign or white space
		return func(dst, value []byte) ([]byte, error) { return e.appendField(dst, "", value), nil }
	default:
		return pgvalue.NewAppender(t, s.Zone)
	}
}

func (e *csvEncoder) WriteRow(values [][]byte) error {
	buffer := e.buffer
	for i, appendValue := range e.appenders {
		if value := values[i]; value != nil {
			var err error
			if buffer, err = appendValue(buffer, value); err != nil {
				return fmt.Errorf("column %s: %w", e.columns[i].Name, err)
			}
		} else if len(e.appenders) == 1 { // readers skip a blank line
			buffer = append(buffer, `""`...)
		}
		buffer = append(buffer, e.delimiter)
	}
	buffer[len(buffer)-1] = '\n'
	if e.buffer = buffer; len(buffer) < flushBytes {
		return nil
	}
	return e.flush()
}

func (e *csvEncoder) Close() error { return e.flush() }

func (e *csvEncoder) flush() error {
	_, err := e.out.Write(e.buffer)
	e.buffer = e.buffer[:0]
	return err
}

func (e *csvEncoder) appendText(dst, value []byte) ([]byte, error) {
	if len(value) > 0 && e.formula[value[0]] {
		return e.appendField(dst, "'", value), nil
	}
	return e.appendField(dst, "", value), nil
}

func (e *csvEncoder) appendField(dst []byte, prefix string, value []byte) []byte {
	if !e.needsQuotes(value) {
		return append(append(dst, prefix...), value...)
	}
	dst = append(append(dst, '"'), prefix...)
	for {
		i := bytes.IndexByte(value, '"')
		if i < 0 {
			return append(append(dst, value...), '"')
		}
		dst, value = append(append(dst, value[:i+1]...), '"'), value[i+1:]
	}
}

func (e *csvEncoder) needsQuotes(value []byte) bool {
	// Alone on a line, spaces are skipped as blank by some readers, and \. ends the input of COPY.
	if len(value) == 0 || len(e.columns) == 1 && (len(bytes.Trim(value, " \t")) == 0 || string(value) == `\.`) {
		return true
	}
	for ; len(value) >= 8; value = value[8:] {
		word := binary.LittleEndian.Uint64(value)
		if hasByte(word, e.delimiter)|hasByte(word, '"')|hasByte(word, '\r')|hasByte(word, '\n') != 0 {
			return true
		}
	}
	for _, b := range value {
		if e.special[b] {
			return true
		}
	}
	return false
}

// hasByte is not zero if any of the eight bytes of word is b.
func hasByte(word uint64, b byte) uint64 {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	word ^= lowBits * uint64(b)
	return (word - lowBits) &^ word & highBits
}
