package format

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// ReadJSONL gives the headers of some whole lines of a report, and each value's text, nil for NULL.
func ReadJSONL(lines []byte) (headers []string, rows [][]*string, err error) {
	headers, rows = []string{}, [][]*string{}
	// A json value may have anything that PostgreSQL lets through.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(lines), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for decoder.PeekKind() == '{' {
		var row []*string
		for _, err = decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
			var header, value *string
			if header, err = readText(decoder); err == nil {
				value, err = readText(decoder)
			}
			if row = append(row, value); len(rows) == 0 && err == nil {
				headers = append(headers, *header)
			}
		}
		if err == nil {
			_, err = decoder.ReadToken()
		}
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, row)
	}
	return headers, rows, nil
}

func readText(decoder *jsontext.Decoder) (*string, error) {
	if decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		return new(token.String()), err
	}
	value, err := decoder.ReadValue()
	if value.Kind() == 'n' {
		return nil, err
	}
	return new(string(value)), err
}
