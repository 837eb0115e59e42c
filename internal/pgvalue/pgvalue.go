// Package pgvalue turns PostgreSQL's binary values into the text and numbers that reports hold, without allocating.
package pgvalue

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spillway-reports/spillway/internal/catalog"
)

var (
	// ErrMalformed is a value that PostgreSQL would not have sent for its type.
	ErrMalformed = errors.New("malformed binary value")
	// ErrRange is a sound value that the Go type asked for cannot hold exactly.
	ErrRange = errors.New("value out of range")
)

// Appender adds the text of a value, which must not be NULL, to dst. It may keep state
// between calls, so each column of each report needs its own.
type Appender func(dst, value []byte) ([]byte, error)

// NewAppender gives the Appender for a declared type. Timestamptz values are written in zone.
func NewAppender(t catalog.Type, zone *time.Location) Appender {
	switch t {
	case catalog.Integer:
		return appendInteger
	case catalog.Decimal:
		return appendNumeric
	case catalog.Float:
		return appendFloat
	case catalog.Boolean:
		return appendBoolean
	case catalog.UUID:
		return appendUUID
	case catalog.Date:
		return new(calendar).appendDate
	case catalog.Timestamp, catalog.Timestamptz:
		return newCalendar(t, zone).appendTimestamp
	default:
		return appendText
	}
}

func appendText(dst, value []byte) ([]byte, error) { return append(dst, value...), nil }

func appendInteger(dst, value []byte) ([]byte, error) {
	n, err := Int(value)
	return strconv.AppendInt(dst, n, 10), err
}

// appendFloat writes the fewest digits that read back exactly, with an exponent where PostgreSQL has one.
func appendFloat(dst, value []byte) ([]byte, error) {
	var f, smallest, tooLarge float64
	switch len(value) {
	case 8:
		f, smallest, tooLarge = math.Float64frombits(binary.BigEndian.Uint64(value)), 1e-4, 1e15
	case 4:
		f, smallest, tooLarge = float64(math.Float32frombits(binary.BigEndian.Uint32(value))), float64(float32(1e-4)), 1e6
	default:
		return dst, ErrMalformed
	}
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...), nil
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...), nil
	case size != 0 && (size < smallest || size >= tooLarge):
		return strconv.AppendFloat(dst, f, 'e', -1, 8*len(value)), nil
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 8*len(value)), nil
	}
}

func appendBoolean(dst, value []byte) ([]byte, error) {
	truth, err := Bool(value)
	return strconv.AppendBool(dst, truth), err
}

func appendUUID(dst, value []byte) ([]byte, error) {
	if len(value) != 16 {
		return dst, ErrMalformed
	}
	dst = append(dst, "00000000-0000-0000-0000-000000000000"...)
	text := dst[len(dst)-36:]
	hex.Encode(text, value[:4])
	hex.Encode(text[9:], value[4:6])
	hex.Encode(text[14:], value[6:8])
	hex.Encode(text[19:], value[8:10])
	hex.Encode(text[24:], value[10:])
	return dst, nil
}

const digitPairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899"

// appendPair writes n, which is below 100, as two digits.
func appendPair(dst []byte, n uint32) []byte { return append(dst, digitPairs[2*n], digitPairs[2*n+1]) }
