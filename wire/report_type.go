package wire

// ReportTypeList is all that a tenant can ask for.
type ReportTypeList struct {
	ReportTypes []ReportType `json:"report_types" nullable:"false"`
}

// ReportType describes a dataset.
type ReportType struct {
	Name        string   `json:"name" doc:"A request's type."`
	Description string   `json:"description,omitempty"`
	TimeFields  []string `json:"time_fields" nullable:"false" doc:"The columns that a range can apply to, the default first. If empty, ask without a range."`
	MaxSpanDays int      `json:"max_span_days,omitempty"`
	Key         []string `json:"key" nullable:"false" doc:"The columns that identify a row. Rows come in order of time, then key."`
	Columns     []Column `json:"columns" nullable:"false"`
}

// Column describes one column of a dataset.
type Column struct {
	Name       string   `json:"name"`
	Label      string   `json:"label"`
	Type       string   `json:"type"`
	Precision  *int     `json:"precision,omitempty"`
	Scale      *int     `json:"scale,omitempty"`
	Operators  []string `json:"operators" nullable:"false" doc:"Empty if the column cannot be filtered on."`
	Aggregates []string `json:"aggregates" nullable:"false" doc:"The functions that a summary can apply to it."`
	Buckets    []string `json:"buckets,omitempty" doc:"What a summary can group its times by."`
}
