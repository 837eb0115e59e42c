package format_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway-reports/spillway/internal/testenv"
)

func TestJSONLHoldsExactlyTheseValues(t *testing.T) {
	conn := connect(t)
	for _, c := range [][3]string{
		{"integer", "(7000000000000000123), (-1), (null)", `7000000000000000123 -1 null`},
		{"decimal", "(4), (0.0625), (1e-25), (-8.40), ('NaN'), ('-Infinity')", `4 0.0625 0.0000000000000000000000001 -8.40 "NaN" "-Infinity"`},
		{"float", "(1e15::float8), (-0.5), ('NaN'), ('Infinity')", `1e+15 -0.5 "NaN" "Infinity"`},
		{"boolean", "(true), (false)", `true false`},
		{"text", `(null), (''), ('NULL'), ('=2+2'), (e'<é>\n\x07"')`, `null "" "NULL" "=2+2" "<é>\n\u0007\""`},
		{"timestamptz", "(timestamptz '2024-05-01 00:00:00.25+09'), ('infinity')", `"2024-05-01T00:00:00.25+09:00" "infinity"`},
		{"timestamp", "(timestamp '2024-03-10 02:30')", `"2024-03-10T02:30:00"`},
		{"date", "(date '1850-06-01')", `"1850-06-01"`},
		{"uuid", "(uuid '00112233-4455-6677-8899-aabbccddeeff')", `"00112233-4455-6677-8899-aabbccddeeff"`},
		{"json", `('{"ref":8000000000000000011}'), (e'[1,\r\n"a\\nb"]\n')`, `{"ref":8000000000000000011} [1,  "a\nb"] `},
	} {
		file := string(encode(t, `{name: v, label: '"V"', type: `+c[0]+"}", jsonlFile+`,"timezone":"Asia/Tokyo","headers":"labels"`, query(t, conn, "values "+c[1])...))
		var values []string
		for line := range strings.Lines(file) {
			if !json.Valid([]byte(line)) {
				t.Errorf("%q is not JSON", line)
			}
			values = append(values, strings.TrimSuffix(strings.TrimPrefix(line, `{"\"V\"":`), "}\n"))
		}
		same(t, c[1], strings.Join(values, " "), c[2])
	}
}

var awkwardText = rapid.Map(rapid.SliceOf(rapid.OneOf(
	rapid.StringN(0, 12, -1), rapid.StringMatching(`[ -~]{0,20}`), rapid.StringMatching(`[\x01-\x20"\\<&]`),
	rapid.SampledFrom([]string{"_x0041_", "_x005F_", "_x0041", "_", "_x", "\uFFFF", "\uFFFE", "\uFEFF", "]]>", "\r\n"}),
)), func(parts []string) string { return strings.ReplaceAll(strings.Join(parts, ""), "\x00", "") })

func TestAnyTextReadsBackFromJSONL(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText.Draw(t, "text")
		var object struct{ Area string }
		testenv.Check(t, json.Unmarshal(encode(t, numberedText, jsonlFile, row(null, text)), &object))
		same(t, "the text", object.Area, text)
	})
}
