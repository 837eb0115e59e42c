package format

import (
	"errors"
	"fmt"

	"github.com/spillway-reports/spillway/wire"
)

// unrepresentable describes a sound value that the format cannot hold, without quoting it.
type unrepresentable string

func (u unrepresentable) Error() string { return string(u) }

type columnError struct {
	column int
	cause  error
}

func (e *columnError) Error() string { return e.cause.Error() }

// explain puts the writer's own error first, because a library may have reworded it, or dropped it.
func (f *File) explain(err error) error {
	if failed := f.out.store.err.Load(); failed != nil {
		return *failed
	}
	at, ok := errors.AsType[*columnError](err)
	if !ok {
		return err
	}
	name := f.spec.Columns[at.column].Name
	if value, ok := errors.AsType[unrepresentable](at.cause); ok {
		return &wire.Failure{Code: wire.CodeUnrepresentableValue, Message: fmt.Sprintf(
			"In row %d, the column %s has %s. Leave the column out, or ask for csv or jsonl.", f.rows, name, value)}
	}
	return fmt.Errorf("column %s: %w", name, at.cause)
}
