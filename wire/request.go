// Package wire holds the JSON documents of Spillway's HTTP API. It imports only the standard library.
package wire

import (
	"bytes"
	"encoding/json"
)

// Request asks for a report. Only Type, From and To are required.
type Request struct {
	Type        string            `json:"type" doc:"A dataset, as listed by /api/report-types." example:"orders"`
	From        string            `json:"from,omitempty" doc:"The start, included: a date, or a time with or without an offset. Required unless the dataset has no time column." example:"2026-01-01"`
	To          string            `json:"to,omitempty" doc:"The end. A date includes that whole day; a time is excluded." example:"2026-03-31"`
	Timezone    string            `json:"timezone,omitempty" doc:"UTC (the default) or an Area/City name." example:"Europe/Berlin"`
	TimeField   string            `json:"time_field,omitempty" doc:"The column that the range applies to."`
	Columns     []string          `json:"columns,omitempty" doc:"The file's columns, in order. All by default."`
	Filters     []Filter          `json:"filters,omitempty" doc:"Conditions that must all hold."`
	Format      string            `json:"format,omitempty" doc:"csv (the default), jsonl, parquet or xlsx."`
	Compression string            `json:"compression,omitempty" doc:"none (the default), gzip or zstd. Only for csv and jsonl."`
	CSV         *CSVOptions       `json:"csv,omitempty"`
	Headers     string            `json:"headers,omitempty" doc:"What the file calls its columns: names, or labels (the default for xlsx)."`
	Name        string            `json:"name,omitempty" doc:"The file's name, without its extension."`
	Metadata    map[string]string `json:"metadata,omitempty" doc:"Up to 20 strings of your own, echoed in the report."`
}

// CSVOptions adapts a CSV file to its reader.
type CSVOptions struct {
	Delimiter      string `json:"delimiter,omitempty" doc:"A comma (the default), a semicolon, a tab or a vertical bar."`
	BOM            bool   `json:"bom" required:"false" doc:"Start with a byte-order mark, which Excel needs to read UTF-8."`
	EscapeFormulas *bool  `json:"escape_formulas,omitempty" doc:"Put ' before text that a spreadsheet would run. On by default."`
}

// Filter is either one condition (Field, Op and mostly a Value) or, with Any, alternatives.
type Filter struct {
	Field string   `json:"field,omitempty"`
	Op    string   `json:"op,omitempty" doc:"One of the column's operators, as listed by /api/report-types."`
	Value any      `json:"value,omitempty" doc:"A string, number or boolean; a list of them for in and not_in; absent for is_null and not_null."`
	Any   []Filter `json:"any,omitempty" doc:"Conditions of which at least one must hold."`
}

// UnmarshalJSON gives numbers in Value as json.Number, so that they keep every digit.
func (f *Filter) UnmarshalJSON(data []byte) error {
	type plain Filter
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*plain)(f))
}

// DryRun is the answer to a request that was only checked.
type DryRun struct {
	Request Request `json:"request" doc:"The request with its defaults filled in."`
	Range   *Range  `json:"range,omitempty"`
}
