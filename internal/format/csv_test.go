package format_test

import (
	"bytes"
	"strings"
	"testing"
)

const assorted = `{name: a, type: text, label: "=A, or so"}, {name: b, type: text}, {name: n, type: integer}, {name: j, type: json},
  {name: amount, type: decimal}, {name: at, type: timestamptz}, {name: ref, type: uuid}, {name: x, type: float}`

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
		if got := string(encode(t, assorted, c.options, c.row)); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.options, c.row, got, c.want)
		}
	}
}

func TestASpecialByteIsFoundAtAnyPosition(t *testing.T) {
	for b := 1; b < 256; b++ {
		for position := 1; position < 20; position++ {
			value := bytes.Repeat([]byte("x"), 20)
			value[position] = byte(b)
			quoted := strings.HasPrefix(string(encode(t, "{name: a, type: text}", `"columns":["a"]`, [][]byte{value})), "a\n\"")
			if want := b == ',' || b == '"' || b == '\r' || b == '\n'; quoted != want {
				t.Fatalf("%q: quoted is %v", value, quoted)
			}
		}
	}
}
