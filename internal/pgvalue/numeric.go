package pgvalue

import (
	"encoding/binary"
	"strconv"
)

// A binary numeric is four 16-bit fields (count, weight, sign, scale), then count digits in
// base 10,000. The first is worth 10,000^weight, and zeros at either end are left out.
const (
	numericHeaderBytes = 8
	numericBase        = 10000
	numericMaxScale    = 0x3FFF

	signPositive         = 0x0000
	signNegative         = 0x4000
	signNaN              = 0xC000
	signInfinity         = 0xD000
	signNegativeInfinity = 0xF000
)

func appendNumeric(dst, value []byte) ([]byte, error) {
	if len(value) < numericHeaderBytes || len(value) != numericHeaderBytes+2*int(binary.BigEndian.Uint16(value)) {
		return dst, ErrMalformed
	}
	switch binary.BigEndian.Uint16(value[4:]) {
	case signPositive:
	case signNegative:
		dst = append(dst, '-')
	case signNaN:
		return append(dst, "NaN"...), nil
	case signInfinity:
		return append(dst, "Infinity"...), nil
	case signNegativeInfinity:
		return append(dst, "-Infinity"...), nil
	default:
		return dst, ErrMalformed
	}
	weight, scale := int(int16(binary.BigEndian.Uint16(value[2:]))), int(binary.BigEndian.Uint16(value[6:]))
	digits := numericDigits(value[numericHeaderBytes:])
	if scale > numericMaxScale || !digits.valid() {
		return dst, ErrMalformed
	}

	dst = strconv.AppendUint(dst, uint64(digits.at(min(weight, 0))), 10)
	for i := 1; i <= weight; i++ {
		dst = digits.appendPadded(dst, i)
	}
	if scale == 0 {
		return dst, nil
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		dst = digits.appendPadded(dst, i)
	}
	return dst[:end], nil
}

type numericDigits []byte

func (d numericDigits) valid() bool {
	for i := range len(d) / 2 {
		if d.at(i) >= numericBase {
			return false
		}
	}
	return true
}

// at is zero beyond either end.
func (d numericDigits) at(i int) uint32 {
	if i < 0 || 2*i+1 >= len(d) {
		return 0
	}
	return uint32(d[2*i])<<8 | uint32(d[2*i+1])
}

func (d numericDigits) appendPadded(dst []byte, i int) []byte {
	digit := d.at(i)
	return appendPair(appendPair(dst, digit/100), digit%100)
}
