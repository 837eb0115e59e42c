package pgvalue

import (
	"encoding/binary"
	"math"
	"time"
)

// Dates count days, and timestamps microseconds, from the start of the year 2000.
const (
	epochUnixSeconds = 946_684_800
	secondsPerDay    = 24 * 60 * 60
	microsPerSecond  = 1_000_000
)

// calendar remembers the last date it wrote, because rows mostly come in order of time.
type calendar struct {
	day    int64
	length int
	text   [16]byte
}

func (c *calendar) appendDay(dst []byte, day int64) []byte {
	if day != c.day || c.length == 0 {
		date := time.Unix(epochUnixSeconds+day*secondsPerDay, 0).UTC()
		c.day, c.length = day, len(date.AppendFormat(c.text[:0], time.DateOnly))
	}
	return append(dst, c.text[:c.length]...)
}

func (c *calendar) appendDate(dst, value []byte) ([]byte, error) {
	if len(value) != 4 {
		return dst, ErrMalformed
	}
	day := int32(binary.BigEndian.Uint32(value))
	if day == math.MaxInt32 || day == math.MinInt32 {
		return appendInfinity(dst, day < 0), nil
	}
	return c.appendDay(dst, int64(day)), nil
}

func (c *calendar) appendClock(dst []byte, seconds int64, micros uint32) []byte {
	day, clock := divideDown(seconds, secondsPerDay)
	dst = appendPair(append(c.appendDay(dst, day), 'T'), clock/3600)
	dst = appendPair(append(dst, ':'), clock/60%60)
	dst = appendPair(append(dst, ':'), clock%60)
	if micros == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), micros/10000), micros/100%100), micros%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// zonedCalendar also remembers the zone's offset, and the span of seconds in which that holds.
type zonedCalendar struct {
	calendar
	zone        *time.Location
	from, until int64
	offset      int64
	suffix      []byte
}

// wallCalendar writes timestamps as they are stored: its offset is none, and holds for ever.
func wallCalendar() *zonedCalendar { return &zonedCalendar{from: math.MinInt64, until: math.MaxInt64} }

func (z *zonedCalendar) appendTimestamp(dst, value []byte) ([]byte, error) {
	if len(value) != 8 {
		return dst, ErrMalformed
	}
	micros := int64(binary.BigEndian.Uint64(value))
	if micros == math.MaxInt64 || micros == math.MinInt64 {
		return appendInfinity(dst, micros < 0), nil
	}
	seconds, fraction := divideDown(micros, microsPerSecond)
	if seconds < z.from || seconds >= z.until {
		z.lookUpOffset(seconds)
	}
	return append(z.appendClock(dst, seconds+z.offset, fraction), z.suffix...), nil
}

func (z *zonedCalendar) lookUpOffset(seconds int64) {
	local := time.Unix(epochUnixSeconds+seconds, 0).In(z.zone)
	start, end := local.ZoneBounds()
	z.from, z.until = math.MinInt64, math.MaxInt64
	if !start.IsZero() {
		z.from = start.Unix() - epochUnixSeconds
	}
	if !end.IsZero() {
		z.until = end.Unix() - epochUnixSeconds
	}

	// RFC 3339 has no seconds in an offset, and local mean times do. Dropping them from the
	// clock reading as well keeps the instant exact.
	_, offset := local.Zone()
	minutes := offset / 60
	z.offset = int64(minutes) * 60
	switch {
	case minutes == 0:
		z.suffix = append(z.suffix[:0], 'Z')
		return
	case minutes < 0:
		z.suffix, minutes = append(z.suffix[:0], '-'), -minutes
	default:
		z.suffix = append(z.suffix[:0], '+')
	}
	z.suffix = appendPair(append(appendPair(z.suffix, uint32(minutes/60)), ':'), uint32(minutes%60))
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// divideDown rounds towards the past, so that the remainder is never negative.
func divideDown(n, by int64) (quotient int64, remainder uint32) {
	quotient, rest := n/by, n%by
	if rest < 0 {
		quotient, rest = quotient-1, rest+by
	}
	return quotient, uint32(rest)
}
