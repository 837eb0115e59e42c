package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/pgvalue"
	"github.com/spillway-reports/spillway/internal/spec"
)

const (
	int64Digits  = 18
	int128Digits = 38
	int128Bytes  = 16
)

// parquetBatch is some rows, held by column in Parquet's own types.
type parquetBatch struct {
	columns []parquetColumn
	// text holds the bytes of all the values that are slices.
	text  []byte
	bytes int
}

type parquetColumn interface {
	field(name string) (*schema.PrimitiveNode, error)
	add(value []byte) error
	moveTo(file.ColumnChunkWriter) error
}

func newParquetBatch(s *spec.Spec) *parquetBatch {
	b := &parquetBatch{}
	for _, column := range s.Columns {
		b.columns = append(b.columns, b.newColumn(column))
	}
	return b
}

func (b *parquetBatch) newColumn(column *catalog.Column) parquetColumn {
	switch t := column.Type; {
	case t == catalog.Integer:
		return columnOf(schema.NoLogicalType{}, pgvalue.Int)
	case t == catalog.Float:
		return columnOf(schema.NoLogicalType{}, pgvalue.Float)
	case t == catalog.Boolean:
		return columnOf(schema.NoLogicalType{}, pgvalue.Bool)
	case t == catalog.Date:
		return columnOf(schema.DateLogicalType{}, pgvalue.UnixDay)
	case t == catalog.Timestamp || t == catalog.Timestamptz:
		return columnOf(schema.NewTimestampLogicalType(t == catalog.Timestamptz, schema.TimeUnitMicros), unixMicros)
	case t == catalog.Decimal && column.Precision != nil && *column.Precision <= int128Digits:
		return b.decimalColumn(*column.Precision, *column.Scale)
	case t == catalog.JSON:
		return b.textColumn(schema.JSONLogicalType{}, t)
	default: // uuids too, since several common readers refuse Parquet's own type, or show it as bytes
		return b.textColumn(schema.StringLogicalType{}, t)
	}
}

func unixMicros(value []byte) (int64, error) {
	micros, err := pgvalue.UnixMicros(value)
	if err != nil && errors.Is(err, pgvalue.ErrRange) {
		return 0, unrepresentable("a time after the year 294246, which Parquet cannot hold")
	}
	return micros, err
}

func (b *parquetBatch) textColumn(logical schema.LogicalType, t catalog.Type) parquetColumn {
	appendText := pgvalue.NewAppender(t, time.UTC)
	return columnOf(logical, func(value []byte) (_ parquet.ByteArray, err error) {
		start := len(b.text)
		b.text, err = appendText(b.text, value)
		return b.text[start:], err
	})
}

func (b *parquetBatch) decimalColumn(precision, scale int) parquetColumn {
	logical := schema.NewDecimalLogicalType(int32(precision), int32(scale))
	unscaled := func(value []byte) (high, low uint64, err error) {
		if high, low, err = pgvalue.Unscaled(value, precision, scale); err != nil && errors.Is(err, pgvalue.ErrRange) {
			err = unrepresentable(fmt.Sprintf("NaN, an infinity or a number too large for its Parquet type, DECIMAL(%d,%d)", precision, scale))
		}
		return high, low, err
	}
	if precision <= int64Digits {
		return columnOf(logical, func(value []byte) (int64, error) {
			_, low, err := unscaled(value)
			return int64(low), err
		})
	}
	return columnOf(logical, func(value []byte) (parquet.FixedLenByteArray, error) {
		high, low, err := unscaled(value)
		b.text = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b.text, high), low)
		return b.text[len(b.text)-int128Bytes:], err
	})
}

type typedColumn[T parquet.ColumnTypes] struct {
	logical schema.LogicalType
	convert func(value []byte) (T, error)
	values  []T
	// present has a 0 for each NULL, which is not among the values, and a 1 for each other row.
	present []int16
}

func columnOf[T parquet.ColumnTypes](logical schema.LogicalType, convert func([]byte) (T, error)) parquetColumn {
	return &typedColumn[T]{logical: logical, convert: convert}
}

func (c *typedColumn[T]) field(name string) (*schema.PrimitiveNode, error) {
	physical, length := parquet.GetColumnType[T](), -1
	if physical == parquet.Types.FixedLenByteArray {
		length = int128Bytes
	}
	return schema.NewPrimitiveNodeLogical(name, parquet.Repetitions.Optional, c.logical, physical, length, -1)
}

func (c *typedColumn[T]) add(value []byte) error {
	if value == nil {
		c.present = append(c.present, 0)
		return nil
	}
	converted, err := c.convert(value)
	c.values, c.present = append(c.values, converted), append(c.present, 1)
	return err
}

func (c *typedColumn[T]) moveTo(chunk file.ColumnChunkWriter) error {
	typed, _ := chunk.(interface {
		WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
	})
	_, err := typed.WriteBatch(c.values, c.present, nil)
	clear(c.values) // or they would keep alive a text buffer that has been outgrown
	c.values, c.present = c.values[:0], c.present[:0]
	return err
}
