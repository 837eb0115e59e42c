package e2e_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/spillway-reports/spillway/internal/readback"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

var ledger = setup{
	schema: `create table ledger (tenant text, id int, amount numeric(10,2), rate numeric, memo text);
		insert into ledger values ('acme', 1, -8.40, 0.0625, '=2+2'), ('acme', 2, null, 4, null), ('birch', 3, 'NaN', 1, repeat('😀', 16384))`,
	datasets: `datasets: {ledger: {table: ledger, tenant_column: tenant, time_column: none, key: id, columns: [
  {name: id, type: integer}, {name: amount, type: decimal, label: Amount}, {name: rate, type: decimal}, {name: memo, type: text}]}}`,
}

func TestEachFormatIsServedUnderItsOwnNameAndType(t *testing.T) {
	t.Parallel()
	d := running(t, ledger)
	acme, birch := d.tenant("acme"), d.tenant("birch")
	verbatim := func(w io.Writer, file []byte) error { _, err := w.Write(file); return err }
	for _, c := range []struct {
		format, contentType, want string
		read                      func(io.Writer, []byte) error
	}{
		{"jsonl", "application/x-ndjson", `{"id":1,"amount":-8.40,"rate":0.0625,"memo":"=2+2"}` + "\n" + `{"id":2,"amount":null,"rate":4,"memo":null}` + "\n", verbatim},
		{"parquet", "application/vnd.apache.parquet", "id\tamount\trate\tmemo\n1\t-8.40\t0.0625\t=2+2\n2\t\\N\t4\t\\N\n", readback.Parquet},
		{"xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "id\tAmount\trate\tmemo\n1\t-8.40\t0.0625\t=2+2\n2\t\\N\t4\t\\N\n", readback.XLSX},
	} {
		report, file := acme.download(acme.submit(`{"type":"ledger","format":"` + strings.ToUpper(c.format) + `"}`))
		var text strings.Builder
		testenv.Check(t, c.read(&text, []byte(file)))
		equal(t, c.format, text.String(), c.want)
		equal(t, "the name", report.Result.Filename, "ledger."+c.format)
		send(t, "GET", report.Result.URL, "").expectHeader("Content-Type", c.contentType)
	}

	_, file := acme.download(acme.submit(`{"type":"ledger","format":"parquet"}`))
	opened, err := parquet.OpenFile(bytes.NewReader([]byte(file)), int64(len(file)))
	testenv.Check(t, err)
	matches(t, opened.Schema().String(), `amount \(DECIMAL\(10,2\)\);\s+optional binary rate \(STRING\)`)

	for format, column := range map[string]string{"parquet": "amount", "xlsx": "memo"} {
		message := birch.expectFailure(birch.submit(`{"type":"ledger","format":"`+format+`"}`), wire.CodeUnrepresentableValue, 1)
		matches(t, message, "the column "+column)
	}
}
