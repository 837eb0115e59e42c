package format_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/internal/validate"
)

func newEncoder(t testenv.TB, out io.Writer, options string) format.Encoder {
	datasets := testenv.Config(t, `
datasets:
  d:
    table: t
    tenant_column: tenant
    time_column: none
    columns:
      - {name: a, type: text, label: "=A, or so"}
      - {name: b, type: text}
      - {name: n, type: integer}
      - {name: j, type: json}
      - {name: amount, type: decimal}
      - {name: at, type: timestamptz}
      - {name: ref, type: uuid}
      - {name: x, type: float}
`).Catalog
	s, err := validate.Request([]byte(`{"type":"d",`+options+"}"), datasets)
	testenv.Check(t, err)
	encoder, err := format.NewEncoder(out, s)
	testenv.Check(t, err)
	return encoder
}

func encode(t testenv.TB, options string, rows ...[][]byte) string {
	var out strings.Builder
	encoder := newEncoder(t, &out, options)
	for _, row := range rows {
		testenv.Check(t, encoder.WriteRow(row))
	}
	testenv.Check(t, encoder.Close())
	return out.String()
}

func row(values ...string) (binaryValues [][]byte) {
	for _, value := range values {
		if binaryValues = append(binaryValues, []byte(value)); value == null {
			binaryValues[len(binaryValues)-1] = nil
		}
	}
	return binaryValues
}

const (
	null      = "\x00"
	minusFive = "\xff\xfb"
)

func TestCSVHoldsExactlyTheseBytes(t *testing.T) {
	const two, one = `"columns":["a","b"]`, `"columns":["a"]`
	for _, c := range []struct {
		options string
		row     [][]byte
		want    string
	}{
		{two, row(null, ""), "a,b\n,\"\"\n"},
		{two, row("NULL", " x "), "a,b\nNULL, x \n"},
		{two, row(`say "hi"`, "1\r\n2"), "a,b\n\"say \"\"hi\"\"\",\"1\r\n2\"\n"},
		{two, row("=2+2", "+1,2"), "a,b\n'=2+2,\"'+1,2\"\n"},
		{two, row("-x", "@x"), "a,b\n'-x,'@x\n"},
		{two, row("\tx", "\rx"), "a,b\n'\tx,\"'\rx\"\n"},
		{two + `,"csv":{"escape_formulas":false}`, row("=2+2", "a=b"), "a,b\n=2+2,a=b\n"},
		{two + `,"csv":{"delimiter":";","bom":true}`, row("1,5", "a;b"), "\uFEFFa;b\n1,5;\"a;b\"\n"},
		{two + `,"headers":"labels"`, row("x", "y"), "\"'=A, or so\",b\nx,y\n"},
		{`"columns":["n","j"]`, row(minusFive, "-5"), "n,j\n-5,-5\n"},
		{`"columns":["n","j"]`, row(null, `{"a": 1}`), "n,j\n,\"{\"\"a\"\": 1}\"\n"},
		{one, row(null), "a\n\"\"\n"},
		{one, row(" "), "a\n\" \"\n"},
		{one, row(`\.`), "a\n\"\\.\"\n"},
		{`"columns":["n"]`, row(null), "n\n\"\"\n"},
	} {
		if got := encode(t, c.options, c.row); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.options, c.row, got, c.want)
		}
	}
}

func TestASpecialByteIsFoundAtAnyPosition(t *testing.T) {
	for b := 1; b < 256; b++ {
		for position := 1; position < 20; position++ {
			value := bytes.Repeat([]byte("x"), 20)
			value[position] = byte(b)
			quoted := strings.HasPrefix(encode(t, `"columns":["a"]`, [][]byte{value}), "a\n\"")
			if want := b == ',' || b == '"' || b == '\r' || b == '\n'; quoted != want {
				t.Fatalf("%q: quoted is %v", value, quoted)
			}
		}
	}
}

func TestAFileWithNoRowsHasItsHeaderUnderAnyCompression(t *testing.T) {
	for compression, open := range map[string]func(io.Reader) (io.Reader, error){
		"none": func(r io.Reader) (io.Reader, error) { return r, nil },
		"gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"zstd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	} {
		reader, err := open(strings.NewReader(encode(t, `"columns":["a","n"],"compression":"`+compression+`"`)))
		testenv.Check(t, err)
		if got, err := io.ReadAll(reader); err != nil || string(got) != "a,n\n" {
			t.Errorf("%s: got %q, %v", compression, got, err)
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	encoder := newEncoder(t, io.Discard, `"timezone":"Europe/Berlin"`)
	values := row("plain", `"quoted"`, minusFive, "[1,2]", "\x00\x02\x00\x00\x40\x00\x00\x02\x00\x08\x0f\xa0", "12345678", "0123456789abcdef", "12345678")
	allocations := testing.AllocsPerRun(1, func() {
		for day := range uint64(5000) {
			binary.BigEndian.PutUint64(values[5], day*86_400_000_000)
			if err := encoder.WriteRow(values); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("5000 rows made %v allocations", allocations)
	}
}
