package format

import (
	"io"
	"sync/atomic"
)

const (
	// A block this small is still in the CPU's cache when it is hashed.
	plainBlockBytes = 64 << 10
	// This size makes the cost of a hand-over small beside the work.
	handedBlockBytes = 256 << 10
	// Only a very wide row makes a block larger than this.
	oversizeBytes = 4 * handedBlockBytes
)

var blockBuffers = newPool(func() *[backlog][]byte { return new([backlog][]byte) })

// output gathers an encoder's bytes into blocks. If they are to be compressed, a helper does that
// while the next rows are read.
type output struct {
	// block is the one being filled.
	block      []byte
	blockBytes int
	buffers    *[backlog][]byte

	store  watchedWriter
	helper helper
	// next is where blocks go. Once there is a compressor, only the helper's jobs may use it.
	next io.Writer

	compressor  compressor
	compressors *pool[compressor]
}

func newOutput(w io.Writer) *output {
	o := &output{blockBytes: plainBlockBytes, buffers: blockBuffers.get(), store: watchedWriter{Writer: w}}
	o.block, o.next = o.buffers[0][:0], &o.store
	return o
}

func (o *output) compress(compressors *pool[compressor]) {
	o.compressors, o.compressor, o.blockBytes = compressors, compressors.get(), handedBlockBytes
	o.compressor.Reset(&o.store)
	o.next = o.compressor
}

// endRow takes back the block, with a row appended.
func (o *output) endRow(block []byte) error {
	if o.block = block; len(block) < o.blockBytes {
		return nil
	}
	return o.flush()
}

func (o *output) flush() error {
	block := o.block
	if o.compressor == nil {
		o.block = block[:0]
		return write(o.next, block)
	}
	o.buffers[o.helper.turn] = block
	err := o.helper.hand(len(block), func() error { return write(o.next, block) })
	o.block = o.buffers[o.helper.turn][:0]
	return err
}

// drain returns once all that was appended has gone to next.
func (o *output) drain() error {
	if err := o.helper.wait(); err != nil {
		return err
	}
	block := o.block
	o.block = block[:0]
	return write(o.next, block)
}

func (o *output) finish() error {
	if err := o.drain(); err != nil || o.compressor == nil {
		return err
	}
	return o.compressor.Close()
}

func (o *output) close() {
	o.helper.stop()
	if o.compressor != nil {
		o.compressor.Reset(io.Discard)
		o.compressors.put(o.compressor)
	}
	o.buffers[o.helper.turn] = o.block
	for i, buffer := range o.buffers {
		if cap(buffer) > oversizeBytes {
			o.buffers[i] = nil
		}
	}
	blockBuffers.put(o.buffers)
}

func write(w io.Writer, data []byte) error {
	_, err := w.Write(data)
	return err
}

// watchedWriter remembers its first error.
type watchedWriter struct {
	io.Writer
	err atomic.Pointer[error]
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		w.err.CompareAndSwap(nil, new(err))
	}
	return n, err
}
