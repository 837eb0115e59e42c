// Package format turns a stream of rows into the bytes of a file. It knows no SQL, S3 or HTTP.
package format

import (
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/spillway-reports/spillway/internal/spec"
)

// Encoder writes one file, in memory that does not grow with the number of rows.
type Encoder interface {
	// WriteRow takes one binary value for each of the Spec's columns, nil for NULL, and keeps none of them.
	WriteRow(values [][]byte) error
	// Close ends the file, and does not close the writer under it. An abandoned Encoder needs no Close.
	Close() error
}

// kind is a row in the table of formats, or of compressions.
type kind[Open any] struct {
	name, extension, contentType string
	open                         Open
}

// The first row of each table is the default.
var (
	formats = []kind[func(io.Writer, *spec.Spec) Encoder]{
		{"csv", ".csv", "text/csv; charset=utf-8", newCSV},
	}
	compressions = []kind[func(io.Writer) (io.WriteCloser, error)]{
		{name: "none"},
		{"gzip", ".gz", "application/gzip", func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }},
		// With a concurrency of one it starts no goroutine that could outlive an abandoned file.
		{"zstd", ".zst", "application/zstd", func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) }},
	}
)

// Names lists the formats, the default first.
func Names() []string { return names(formats) }

// CompressionNames lists the compressions, the default first.
func CompressionNames() []string { return names(compressions) }

// Extension ends the name of the Spec's file, as in ".csv.gz".
func Extension(s *spec.Spec) string {
	return named(formats, s.Request.Format).extension + named(compressions, s.Request.Compression).extension
}

// ContentType is the media type of the bytes as stored.
func ContentType(s *spec.Spec) string {
	if compression := named(compressions, s.Request.Compression); compression.open != nil {
		return compression.contentType
	}
	return named(formats, s.Request.Format).contentType
}

// NewEncoder starts the file that s asks for.
func NewEncoder(w io.Writer, s *spec.Spec) (Encoder, error) {
	open, compress := named(formats, s.Request.Format).open, named(compressions, s.Request.Compression).open
	if compress == nil {
		return open(w, s), nil
	}
	compressor, err := compress(w)
	if err != nil {
		return nil, err
	}
	return compressed{open(compressor, s), compressor}, nil
}

type compressed struct {
	Encoder
	compressor io.Closer
}

func (c compressed) Close() error {
	if err := c.Encoder.Close(); err != nil {
		return err
	}
	return c.compressor.Close()
}

func headers(s *spec.Spec) []string {
	texts := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		if texts[i] = column.Name; s.Request.Headers == "labels" {
			texts[i] = column.Label
		}
	}
	return texts
}

func names[Open any](table []kind[Open]) []string {
	all := make([]string, len(table))
	for i, row := range table {
		all[i] = row.name
	}
	return all
}

func named[Open any](table []kind[Open], name string) kind[Open] {
	return table[slices.IndexFunc(table, func(row kind[Open]) bool { return row.name == name })]
}
