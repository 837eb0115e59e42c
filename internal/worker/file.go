package worker

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/source"
	"github.com/spillway-reports/spillway/internal/spec"
	"github.com/spillway-reports/spillway/wire"
)

// file stands on both sides of the encoder, counting the rows that go in and the bytes that come out.
type file struct {
	spec     spec.Spec
	encoder  *format.File
	out      io.Writer
	maxBytes int64
	slot     *slot

	rows, bytes atomic.Int64
	outlook     atomic.Pointer[source.Outlook]
}

func (f *file) Begin(outlook source.Outlook) (err error) {
	if f.outlook.Store(&outlook); outlook.Cost > smallCost && !f.slot.becomeLong() {
		return errLong
	}
	f.spec.Columns = outlook.Columns
	f.encoder, err = format.New(f, &f.spec)
	return err
}

func (f *file) close() {
	if f.encoder != nil {
		f.encoder.Close()
	}
}

func (f *file) WriteRow(values [][]byte) error {
	f.rows.Add(1)
	return f.encoder.WriteRow(values)
}

func (f *file) Write(data []byte) (int, error) {
	if f.bytes.Add(int64(len(data))) > f.maxBytes {
		advice := "a shorter range or fewer columns"
		if request := f.spec.Request; request.Compression == "none" && format.Named(request.Format).Compressible {
			advice = "a shorter range, fewer columns or compression"
		}
		return 0, &wire.Failure{Code: wire.CodeTooLarge, Message: fmt.Sprintf(
			"The file is larger than %s, the plan's max_bytes. Ask for %s.", humanize.IBytes(uint64(f.maxBytes)), advice)}
	}
	return f.out.Write(data)
}

// progress may be called from any goroutine.
func (f *file) progress() wire.Progress {
	progress := wire.Progress{Rows: f.rows.Load(), Bytes: f.bytes.Load()}
	if outlook := f.outlook.Load(); outlook != nil {
		progress.EstimatedRows = &outlook.EstimatedRows
	}
	return progress
}
