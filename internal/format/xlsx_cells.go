package format

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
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

func appendNumberAsText(dst, text []byte) ([]byte, int, error) {
	return appendTextCell(strconv.AppendInt(append(dst, `" s="`...), rightStyle, 10), text)
}

// leastWidth is for a column whose first rows are not its widest. A number or a date that does not fit shows as ###.
func leastWidth(column *catalog.Column) int {
	switch t := column.Type; {
	case t == catalog.Date:
		return len(time.DateOnly)
	case t.IsTime():
		return len(time.DateTime)
	case t == catalog.Decimal && column.Precision != nil:
		return min(*column.Precision, significantDigits) + len("-.")
	case t.IsNumber():
		return 12
	default:
		return 5
	}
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
		return appendNumberAsText(dst, text)
	}
	return endNumber(append(startNumber(dst, scaleStyles+scale), text...)), len(text), nil
}

func appendFloatCell(dst, text []byte) ([]byte, int, error) {
	if !isFinite(text) {
		return appendNumberAsText(dst, text)
	}
	if bytes.Contains(text, []byte("e-3")) {
		if f, _ := strconv.ParseFloat(string(text), 64); math.Abs(f) < smallestNumber {
			return appendNumberAsText(dst, text)
		}
	}
	return endNumber(append(startNumber(dst, rightStyle), text...)), len(text), nil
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
		serial, style := day+unixSerial, style
		if err != nil || serial < firstSerial || serial > lastSerial {
			return asText(dst, value)
		}
		if micros >= microsPerDay-500_000 { // spreadsheets round, and would show the next day
			style, micros = lateStyle, min(micros, microsPerDay-1000)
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

// looksEscaped takes fewer than the standard's four digits, as LibreOffice does. The closing
// underscore may come from the next character's own escape.
func looksEscaped(text []byte) bool {
	digits, ok := bytes.CutPrefix(text[:min(len(text), len("_x0000\uFFFF"))], []byte("_x"))
	rest := bytes.TrimLeft(digits, "0123456789abcdefABCDEF")
	if count := len(digits) - len(rest); !ok || count < 1 || count > 4 || len(rest) == 0 {
		return false
	}
	return strings.HasPrefix(textEscapes[rest[0]], "_") || bytes.HasPrefix(rest, []byte("\xEF\xBF"))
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
