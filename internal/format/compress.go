package format

import (
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// On rows of data, these levels come within a few percent of the default ones' size, in less than half the time.
const (
	deflateLevel = 2
	zstdLevel    = zstd.SpeedFastest
	zstdWindow   = 1 << 20
)

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// Making a compressor costs more than a small report does.
var (
	gzipCompressors    = newPool(func() compressor { return must(gzip.NewWriterLevel(nil, deflateLevel)) })
	deflateCompressors = newPool(func() compressor { return must(flate.NewWriter(nil, deflateLevel)) })
	zstdCompressors    = newPool(func() compressor { return newZstd(zstdWindow) })
)

func newZstd(window int) *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstdLevel), zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1),
		zstd.WithZeroFrames(true), zstd.WithAllLitEntropyCompression(true)))
}

// must is for calls that fail only on a bad constant.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pool is a typed sync.Pool.
type pool[T any] struct{ values sync.Pool }

func newPool[T any](create func() T) *pool[T] {
	return &pool[T]{sync.Pool{New: func() any { return create() }}}
}

func (p *pool[T]) get() T {
	value, _ := p.values.Get().(T)
	return value
}

func (p *pool[T]) put(value T) { p.values.Put(value) }
