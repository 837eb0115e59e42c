package validate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spillway-reports/spillway/internal/testenv"
)

func TestOptionsDependOnTheFormat(t *testing.T) {
	datasets := testenv.Config(t, `datasets: {d: {table: t, tenant_column: tenant, time_column: none,
  columns: [{name: a, type: text, label: Same}, {name: b, type: text, label: Same}]}}`).Catalog
	for fields, want := range map[string]string{
		`"format":"XLSX"`:                       `"format":"xlsx","compression":"none","headers":"labels"}`,
		`"format":"xlsx","headers":"names"`:     `"headers":"names"}`,
		`"format":"jsonl","compression":"zstd"`: `"format":"jsonl","compression":"zstd","headers":"names"}`,
		`"format":"parquet","compression":"none","csv":{"delimiter":",","bom":false,"escape_formulas":true}`: `"compression":"none","headers":"names"}`,

		`"format":"parquet","compression":"gzip"`: "body.compression: does not apply to parquet",
		`"format":"xlsx","compression":"zstd"`:    "body.compression: does not apply to xlsx",
		`"format":"jsonl","csv":{"bom":true}`:     "body.csv: applies only to the format csv",
		`"format":"jsonl","headers":"labels"`:     `body.headers: the columns a and b are both labelled "Same"`,
		`"format":"parquet","headers":"labels"`:   "body.headers: the columns a and b",
		`"format":"xls"`:                          "use one of csv, jsonl, parquet, xlsx",
	} {
		s, err := testenv.Request([]byte(`{"type":"d",`+fields+"}"), datasets)
		var got []byte
		if err != nil {
			got = []byte(err.Error())
		} else {
			got, _ = json.Marshal(s.Request)
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}
