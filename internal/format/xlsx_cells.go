package format

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/pgvalue"
)

const (
	cellUnits         = 32767
	significantDigits = 15
	// Excel has no subnormal numbers, and would show zero.
	smallestNumber = 2.2250738585072014e-308

	// A date is a count of days in which 1970 starts at unixSerial. It takes 1900 for a leap year,
	// so it is wrong before that March, and it ends with the year 9999.
	unixSerial, firstSerial, lastSerial = 25569, 61, 2958465
	microsPerDay                        = 86_400_000_000
	// Eleven decimals of a day tell microseconds apart.
	dayFraction = 100_000_000_000
)

// cellAppender completes a cell's tag, whose last attribute is still open. It also gives the width
// of the value as shown, in characters.
type cellAppender func(dst, value []byte) (_ []byte, width int, _ error)

func newCellAppender(t catalog.Type, zone *time.Location) cellAppender {
	appendText := pgvalue.NewAppender(t, zone)
	var text []byte
	withText := func(appendCell cellAppender) cellAppender {
		return func(dst, value []byte) (_ []byte, _ int, err error) {
			if text, err = appendText(text[:0], value); err != nil {
				return dst, 0, err
			}
			return appendCell(dst, text)
		}
	}
	switch t {
	case catalog.Text, catalog.JSON:
		return appendTextCell
	case catalog.Integer, catalog.Decimal:
		return withText(appendExactCell)
	case catalog.Float:
		return withText(appendFloatCell)
	case catalog.Boolean:
		return appendBooleanCell
	case catalog.Date, catalog.Timestamp, catalog.Timestamptz:
		return dateCellAppender(t, zone, withText(appendTextCell))
	default:
		return withText(appendTextCell)
	}
}

func startNumber(dst []byte, style int) []byte {
	return append(strconv.AppendInt(append(dst, `" s="`...), int64(style), 10), `"><v>`...)
}

func endNumber(dst []byte) []byte { return append(dst, "</v></c>"...) }

// appendExactCell falls back on text for a number whose digits a spreadsheet would change.
func appendExactCell(dst, text []byte) ([]byte, int, error) {
	digits, scale := text, 0
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		scale = len(text) - point - 1
	}
	if len(text) > significantDigits {
		if scale > 0 {
			digits = bytes.TrimRight(digits, "0")
		}
		digits = bytes.TrimLeft(digits, "-0.")
	}
	if !isFinite(text) || scale > largestScale || len(digits) > significantDigits+bytes.Count(digits, []byte(".")) {
		return appendTextCell(dst, text)
	}
	return endNumber(append(startNumber(dst, scaleStyles+scale), text...)), len(text), nil
}

func appendFloatCell(dst, text []byte) ([]byte, int, error) {
	if !isFinite(text) {
		return appendTextCell(dst, text)
	}
	if bytes.Contains(text, []byte("e-3")) {
		if f, _ := strconv.ParseFloat(string(text), 64); math.Abs(f) < smallestNumber {
			return appendTextCell(dst, text)
		}
	}
	return endNumber(append(append(dst, `"><v>`...), text...)), len(text), nil
}

func appendBooleanCell(dst, value []byte) ([]byte, int, error) {
	truth, err := pgvalue.Bool(value)
	dst = startNumber(append(dst, `" t="b`...), booleanStyle)
	if truth {
		return endNumber(append(dst, '1')), len("TRUE"), err
	}
	return endNumber(append(dst, '0')), len("FALSE"), err
}

func dateCellAppender(t catalog.Type, zone *time.Location, asText cellAppender) cellAppender {
	read, style, width := pgvalue.NewWallClock(t, zone), timeStyle, len(time.DateTime)
	if t == catalog.Date {
		style, width = dateStyle, len(time.DateOnly)
	}
	return func(dst, value []byte) ([]byte, int, error) {
		day, micros, err := read(value)
		// The last half second would be shown rounded, to a day that a spreadsheet does not have.
		serial, roundsUp := day+unixSerial, micros >= microsPerDay-500_000
		if err != nil || serial < firstSerial || serial > lastSerial || serial == lastSerial && roundsUp {
			return asText(dst, value)
		}
		dst = strconv.AppendInt(startNumber(dst, style), serial, 10)
		if micros > 0 {
			// The leading 1 keeps the fraction's zeros, and gives way to the point.
			point := len(dst)
			dst = strconv.AppendInt(dst, dayFraction+(micros*1000+432)/864, 10)
			dst[point] = '.'
		}
		return endNumber(dst), width, nil
	}
}

// textEscapes has what stands for each byte that XML cannot hold as it is.
var textEscapes = func() (escapes [256]string) {
	for b := range byte(' ') {
		escapes[b] = fmt.Sprintf("_x%04X_", b)
	}
	escapes['\t'], escapes['\n'], escapes['\r'] = "", "", "&#13;"
	escapes['&'], escapes['<'], escapes['>'] = "&amp;", "&lt;", "&gt;"
	// These two depend on the bytes that follow.
	escapes['_'], escapes[0xEF] = "_", "\xEF"
	return escapes
}()

func appendTextCell(dst, text []byte) ([]byte, int, error) {
	if len(text) > cellUnits && exceedsCell(text) {
		return dst, 0, unrepresentable("text longer than the 32,767 characters that a cell can hold")
	}
	if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
		dst = append(dst, `" t="inlineStr"><is><t xml:space="preserve">`...)
	} else {
		dst = append(dst, `" t="inlineStr"><is><t>`...)
	}
	copied := 0
	for i, b := range text {
		if textEscapes[b] != "" {
			escape, length := escapeAt(text[i:])
			dst, copied = append(append(dst, text[copied:i]...), escape...), i+length
		}
	}
	return append(append(dst, text[copied:]...), "</t></is></c>"...), len(text), nil
}

func escapeAt(text []byte) (escape string, length int) {
	switch {
	case looksEscaped(text):
		return "_x005F_", 1
	case bytes.HasPrefix(text, []byte("\uFFFE")):
		return "_xFFFE_", 3
	case bytes.HasPrefix(text, []byte("\uFFFF")):
		return "_xFFFF_", 3
	default:
		return textEscapes[text[0]], 1
	}
}

// looksEscaped asks for no closing underscore, since the next character's escape may supply one.
func looksEscaped(text []byte) bool {
	const hexDigits = "0123456789abcdefABCDEF"
	return len(text) > 2 && text[0] == '_' && text[1] == 'x' && bytes.IndexByte([]byte(hexDigits), text[2]) >= 0
}

func exceedsCell(text []byte) bool {
	units := 0
	for _, r := range string(text) {
		if units += utf16.RuneLen(r); units > cellUnits {
			return true
		}
	}
	return false
}
