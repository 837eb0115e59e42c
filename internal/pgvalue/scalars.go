package pgvalue

import (
	"encoding/binary"
	"math"
	"strconv"
)

// Int reads an integer of any width.
func Int(value []byte) (int64, error) {
	switch len(value) {
	case 8:
		return int64(binary.BigEndian.Uint64(value)), nil
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value))), nil
	case 2:
		return int64(int16(binary.BigEndian.Uint16(value))), nil
	}
	return 0, ErrMalformed
}

// Float widens a float4 by way of its text, so that 0.1 is 0.1 in every format.
func Float(value []byte) (float64, error) {
	if len(value) == 8 {
		return math.Float64frombits(binary.BigEndian.Uint64(value)), nil
	}
	var buffer [32]byte
	text, err := appendFloat(buffer[:0], value)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(string(text), 64)
}

// Bool reads a boolean.
func Bool(value []byte) (bool, error) {
	if len(value) != 1 {
		return false, ErrMalformed
	}
	return value[0] != 0, nil
}

// UnixDay counts a date's days from 1970. An infinite one is ±math.MaxInt32.
func UnixDay(value []byte) (int32, error) {
	if len(value) != 4 {
		return 0, ErrMalformed
	}
	day := int32(binary.BigEndian.Uint32(value))
	if day == math.MaxInt32 || day == math.MinInt32 {
		return max(day, -math.MaxInt32), nil
	}
	return day + epochUnixDays, nil
}

// UnixMicros counts a timestamp's microseconds from 1970. An infinite one is ±math.MaxInt64.
// PostgreSQL's last thirty years are beyond that count, and give ErrRange.
func UnixMicros(value []byte) (int64, error) {
	const epoch = epochUnixSeconds * microsPerSecond
	if len(value) != 8 {
		return 0, ErrMalformed
	}
	switch micros := int64(binary.BigEndian.Uint64(value)); {
	case micros == math.MaxInt64 || micros == math.MinInt64:
		return max(micros, -math.MaxInt64), nil
	case micros >= math.MaxInt64-epoch:
		return 0, ErrRange
	default:
		return micros + epoch, nil
	}
}
