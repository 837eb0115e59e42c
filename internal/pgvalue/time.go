package pgvalue

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/spillway-reports/spillway/internal/catalog"
)

// Dates count days, and timestamps microseconds, from the start of the year 2000.
const (
	epochUnixSeconds = 946_684_800
	secondsPerDay    = 24 * 60 * 60
	epochUnixDays    = epochUnixSeconds / secondsPerDay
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

// newCalendar is for a timestamp or a timestamptz.
func newCalendar(t catalog.Type, zone *time.Location) *zonedCalendar {
	if t == catalog.Timestamptz {
		return &zonedCalendar{zone: zone}
	}
	// A timestamp is written as it is stored: its offset is none, and holds for ever.
	return &zonedCalendar{from: math.MinInt64, until: math.MaxInt64}
}

// local gives ErrRange for an infinite time.
func (z *zonedCalendar) local(value []byte) (seconds int64, fraction uint32, err error) {
	if len(value) != 8 {
		return 0, 0, ErrMalformed
	}
	micros := int64(binary.BigEndian.Uint64(value))
	if micros == math.MaxInt64 || micros == math.MinInt64 {
		return micros, 0, ErrRange
	}
	if seconds, fraction = divideDown(micros, microsPerSecond); seconds < z.from || seconds >= z.until {
		z.lookUpOffset(seconds)
	}
	return seconds + z.offset, fraction, nil
}

func (z *zonedCalendar) appendTimestamp(dst, value []byte) ([]byte, error) {
	switch seconds, fraction, err := z.local(value); {
	case err == nil:
		return append(z.appendClock(dst, seconds, fraction), z.suffix...), nil
	case errors.Is(err, ErrRange):
		return appendInfinity(dst, seconds < 0), nil
	default:
		return dst, err
	}
}

// WallClock gives the day, counted from 1970, and the time in it that a value's text would show.
// An infinite value gives an error, or a day that no calendar has.
type WallClock func(value []byte) (unixDay, micros int64, err error)

// NewWallClock is for a date or either type of timestamp. Like an Appender, it keeps state.
func NewWallClock(t catalog.Type, zone *time.Location) WallClock {
	if t == catalog.Date {
		return func(value []byte) (int64, int64, error) {
			day, err := UnixDay(value)
			return int64(day), 0, err
		}
	}
	z := newCalendar(t, zone)
	return func(value []byte) (int64, int64, error) {
		seconds, fraction, err := z.local(value)
		day, clock := divideDown(seconds, secondsPerDay)
		return day + epochUnixDays, int64(clock)*microsPerSecond + int64(fraction), err
	}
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
