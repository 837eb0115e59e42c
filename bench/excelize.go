package main

import (
	"context"
	"os"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/xuri/excelize/v2"
)

// writeWithExcelize is the peer for XLSX: a query's rows, through the StreamWriter, to standard output.
func writeWithExcelize(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, os.Getenv("SPILLWAY_SOURCE_URL"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	book := excelize.NewFile()
	defer book.Close()
	sheet, err := book.NewStreamWriter("Sheet1")
	if err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, sql)
	var cells []any
	for _, field := range rows.FieldDescriptions() {
		cells = append(cells, field.Name)
	}
	for n := 1; err == nil; n++ {
		first, _ := excelize.CoordinatesToCellName(1, n)
		if err = sheet.SetRow(first, cells); err != nil || !rows.Next() {
			break
		}
		cells, err = cellsOf(rows)
	}
	for _, step := range []func() error{rows.Err, sheet.Flush, func() error { return book.Write(os.Stdout) }} {
		if err == nil {
			err = step()
		}
	}
	return err
}

func cellsOf(rows pgx.Rows) ([]any, error) {
	cells, err := rows.Values()
	for i, cell := range cells {
		switch value := cell.(type) {
		case [16]byte:
			cells[i] = uuid.UUID(value).String()
		case pgtype.Numeric:
			number, _ := value.Float64Value()
			cells[i] = number.Float64
		}
	}
	return cells, err
}
