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
	GroupBy     []Group           `json:"group_by,omitempty" doc:"Makes a summary, with a row for each group."`
	Aggregates  []Aggregate       `json:"aggregates,omitempty" doc:"What a summary computes for each group, or for all rows."`
	OrderBy     []Order           `json:"order_by,omitempty" doc:"For plain rows, this needs a limit of at most 100,000."`
	Limit       int64             `json:"limit,omitempty" doc:"The most rows that the file has."`
	Format      string            `json:"format,omitempty" doc:"csv (the default), jsonl, parquet or xlsx."`
	Compression string            `json:"compression,omitempty" doc:"none (the default), gzip or zstd. Only for csv and jsonl."`
	CSV         *CSVOptions       `json:"csv,omitempty"`
	Headers     string            `json:"headers,omitempty" doc:"What the file calls its columns: names, or labels (the default for xlsx)."`
	Name        string            `json:"name,omitempty" doc:"The file's name, without its extension."`
	Metadata    map[string]string `json:"metadata,omitempty" doc:"Up to 20 strings of your own, echoed in the report."`
	ReuseWithin int64             `json:"reuse_within,omitempty" doc:"Seconds. An identical report whose snapshot is no older is given back, with 200 and at no charge."`
}

// Group is one column that a summary's rows differ by.
type Group struct {
	Field string `json:"field"`
	By    string `json:"by,omitempty" doc:"For a date or a time: hour, day, week (from Monday) or month, in the request's timezone."`
	As    string `json:"as,omitempty" doc:"The column's name in the file. The field's by default."`
}

// Aggregate is one computed column of a summary.
type Aggregate struct {
	Fn    string `json:"fn" doc:"count, count_distinct, sum, avg, min or max."`
	Field string `json:"field,omitempty" doc:"Left out, count counts rows."`
	As    string `json:"as,omitempty" doc:"The column's name in the file. By default, like sum_total."`
}

// Order sorts by one column. NULLs come last either way.
type Order struct {
	Field string `json:"field" doc:"One of the dataset's columns or, in a summary, of the file's."`
	Desc  bool   `json:"desc,omitempty"`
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

// Marshal gives a document's JSON. It does not escape HTML, which could make that six times the size.
func Marshal(document any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(document)
	return text.Bytes(), err
}

// DryRun is the answer to a request that was only checked.
type DryRun struct {
	Request Request `json:"request" doc:"The request with its defaults filled in."`
	Range   *Range  `json:"range,omitempty"`
}
