// Package readback reads report files with libraries other than those that wrote them, for the
// tests and the benchmarks. Rows come out as in the text format of COPY, less its escapes.
package readback

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/xuri/excelize/v2"
)

// Null stands for a missing value.
const Null = `\N`

func writeRow(w io.Writer, values []string) error {
	_, err := io.WriteString(w, strings.Join(values, "\t")+"\n")
	return err
}

// XLSX writes the stored value of each cell, for every sheet in turn, headers included.
// A cell of empty text cannot be told from a missing one.
func XLSX(w io.Writer, file []byte) error {
	book, err := excelize.OpenReader(bytes.NewReader(file), excelize.Options{UnzipXMLSizeLimit: 1 << 30})
	if err != nil {
		return err
	}
	defer book.Close()
	for _, sheet := range book.GetSheetList() {
		rows, err := book.Rows(sheet)
		if err != nil {
			return err
		}
		var values []string
		for rows.Next() {
			cells, err := rows.Columns(excelize.Options{RawCellValue: true})
			if values == nil {
				values = make([]string, len(cells))
			}
			for i := range values {
				if values[i] = Null; i < len(cells) && cells[i] != "" {
					values[i] = cells[i]
				}
			}
			if err := errors.Join(err, writeRow(w, values)); err != nil {
				return err
			}
		}
		if err := errors.Join(rows.Error(), rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Parquet writes the columns' names, and then each row, with times as in a CSV report for UTC.
func Parquet(w io.Writer, data []byte) error {
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	fields := file.Schema().Fields()
	values := make([]string, len(fields))
	for i, field := range fields {
		values[i] = field.Name()
	}
	if err := writeRow(w, values); err != nil {
		return err
	}
	reader, rows := parquet.NewReader(file), make([]parquet.Row, 256)
	defer reader.Close()
	for {
		n, err := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			for i, value := range row {
				values[i] = parquetText(value, fields[i].Type())
			}
			if err := writeRow(w, values); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func parquetText(value parquet.Value, t parquet.Type) string {
	switch {
	case value.IsNull():
		return Null
	case value.Kind() == parquet.Double:
		return strconv.FormatFloat(value.Double(), 'g', -1, 64)
	case t.LogicalType() == nil:
		return value.String()
	}
	switch logical := t.LogicalType().Value.(type) {
	case *format.DateType:
		return timeText(int64(value.Int32()), math.MaxInt32, time.Unix(int64(value.Int32())*86400, 0), time.DateOnly)
	case *format.TimestampType:
		layout := "2006-01-02T15:04:05.999999"
		if logical.IsAdjustedToUTC {
			layout += "Z"
		}
		return timeText(value.Int64(), math.MaxInt64, time.UnixMicro(value.Int64()), layout)
	case *format.DecimalType:
		return decimalText(value, int(logical.Scale))
	default:
		return value.String()
	}
}

func timeText(count, infinite int64, t time.Time, layout string) string {
	switch count {
	case infinite:
		return "infinity"
	case -infinite:
		return "-infinity"
	default:
		return t.UTC().Format(layout)
	}
}

func decimalText(value parquet.Value, scale int) string {
	unscaled := big.NewInt(value.Int64())
	if value.Kind() == parquet.FixedLenByteArray {
		digits := value.ByteArray()
		if unscaled.SetBytes(digits); digits[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
		}
	}
	exact, _ := new(big.Rat).SetString(fmt.Sprintf("%se-%d", unscaled, scale))
	return exact.FloatString(scale)
}
