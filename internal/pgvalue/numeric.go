package pgvalue

import (
	"encoding/binary"
	"math/bits"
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

type numeric struct {
	digits        numericDigits
	weight, scale int
	sign          uint16
}

func (n *numeric) read(value []byte) error {
	if len(value) < numericHeaderBytes || len(value) != numericHeaderBytes+2*int(binary.BigEndian.Uint16(value)) {
		return ErrMalformed
	}
	n.digits, n.sign = value[numericHeaderBytes:], binary.BigEndian.Uint16(value[4:])
	n.weight, n.scale = int(int16(binary.BigEndian.Uint16(value[2:]))), int(binary.BigEndian.Uint16(value[6:]))
	if n.scale > numericMaxScale || !n.digits.valid() {
		return ErrMalformed
	}
	return nil
}

func appendNumeric(dst, value []byte) ([]byte, error) {
	var n numeric
	if err := n.read(value); err != nil {
		return dst, err
	}
	switch n.sign {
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

	digits, weight, scale := n.digits, n.weight, n.scale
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

var powersOfTen = [...]uint32{1, 10, 100, 1000, numericBase}

// Unscaled gives a numeric times 10^scale, as the halves of a 128-bit two's complement. It gives
// ErrRange unless that is a whole number of at most precision digits, which is at most 38.
func Unscaled(value []byte, precision, scale int) (high, low uint64, err error) {
	var n numeric
	if err := n.read(value); err != nil {
		return 0, 0, err
	}
	if n.sign != signPositive && n.sign != signNegative || n.scale > scale {
		return 0, 0, ErrRange
	}
	// wanted is the decimal digits to take, counted from the start of the first four.
	wanted := 4*(n.weight+1) + scale
	if excess := wanted - precision; excess > 0 && n.digits.at(0) >= powersOfTen[max(4-excess, 0)] {
		return 0, 0, ErrRange
	}
	for i := 0; wanted > 0; i, wanted = i+1, wanted-4 {
		digit, factor := n.digits.at(i), uint64(numericBase)
		if wanted < 4 {
			digit, factor = digit/powersOfTen[4-wanted], uint64(powersOfTen[wanted])
		}
		over, product := bits.Mul64(low, factor)
		sum, carry := bits.Add64(product, uint64(digit), 0)
		high, low = high*factor+over+carry, sum
	}
	if n.sign == signNegative {
		negated, borrow := bits.Sub64(0, low, 0)
		return -high - borrow, negated, nil
	}
	return high, low, nil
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
