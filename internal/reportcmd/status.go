package reportcmd

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/spillway-reports/spillway/wire"
)

const eraseLine = "\r\x1b[K"

// statusLine is one line of a terminal that is written over and over. In a pipe it shows nothing.
type statusLine struct {
	onTerminal bool
	mu         sync.Mutex
	showing    bool
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newStatusLine() *statusLine {
	out, err := os.Stdout.Stat()
	return &statusLine{onTerminal: isTerminal(os.Stderr) && (isTerminal(os.Stdout) || err == nil && out.Mode().IsRegular())}
}

func (l *statusLine) show(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.onTerminal {
		return
	}
	line, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
	if width, _, _ := term.GetSize(int(os.Stderr.Fd())); width > 1 { // a line that wraps cannot be erased
		line = fmt.Sprintf("%.*s", width-1, line)
	}
	l.showing = true
	fmt.Fprint(os.Stderr, eraseLine, line)
}

func (l *statusLine) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.showing {
		fmt.Fprint(os.Stderr, eraseLine)
	}
	l.showing = false
}

// keep shows a line that stays.
func (l *statusLine) keep(format string, args ...any) {
	if l.clear(); l.onTerminal {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

// progress is nil in a pipe, so that the client holds its polls for longer.
func (l *statusLine) progress(prefix string) func(*wire.Report) {
	if !l.onTerminal {
		return nil
	}
	return func(report *wire.Report) {
		done, guess := report.Progress, ""
		if done.EstimatedRows != nil && *done.EstimatedRows > done.Rows {
			guess = " of about " + humanize.Comma(*done.EstimatedRows)
		}
		l.show("%s%s: %s%s rows, %s", prefix, report.Status, humanize.Comma(done.Rows), guess, size(done.Bytes))
	}
}

// meter is a writer that shows how far a download has come.
type meter struct {
	*statusLine
	total, done int64
	redraw      rate.Sometimes
}

func (l *statusLine) meter(total int64) *meter {
	return &meter{statusLine: l, total: total, redraw: rate.Sometimes{Interval: 100 * time.Millisecond}}
}

func (m *meter) Write(data []byte) (int, error) {
	const barWidth = 24
	m.done += int64(len(data))
	m.redraw.Do(func() {
		m.show("downloading [%-*s] %s of %s", barWidth, strings.Repeat("=", int(barWidth*m.done/max(m.total, 1))), size(m.done), size(m.total))
	})
	return len(data), nil
}
