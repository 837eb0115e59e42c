package format

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/zstd"
)

// pageCodec stands in for the library's own zstd, each of whose compressors keeps 8 MiB of history.
type pageCodec struct{ compress.Codec }

var pageCompressors = newPool(func() *zstd.Encoder { return newZstd(2 * largestPageBytes) })

func init() {
	compress.RegisterCodec(compress.Codecs.Zstd, pageCodec{must(compress.GetCodec(compress.Codecs.Zstd))})
}

func (pageCodec) EncodeLevel(dst, src []byte, _ int) []byte {
	compressor := pageCompressors.get()
	defer pageCompressors.put(compressor)
	return compressor.EncodeAll(src, dst[:0])
}
