package format

// These test eight bytes at once, since most text needs no escaping and is only copied.

const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// hasByte is not zero if any of the eight bytes of word is b.
func hasByte(word uint64, b byte) uint64 { return hasBelow(word^lowBits*uint64(b), 1) }

// hasBelow is not zero if any of the eight bytes of word is less than limit, which is at most 128.
func hasBelow(word uint64, limit byte) uint64 {
	return (word - lowBits*uint64(limit)) &^ word & highBits
}
