package spec

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Cron is a valid expression. It works on clock readings held as UTC, so no change of the clocks
// makes it skip an occurrence or repeat one.
type Cron struct{ fields *cron.SpecSchedule }

var (
	weekdays = strings.NewReplacer("-sunday", "-7", "-sun", "-7", "sunday", "0", "monday", "1", "tuesday", "2", "wednesday", "3", "thursday", "4",
		"friday", "5", "saturday", "6", "sun", "0", "mon", "1", "tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6")
	// The groups are a range's first day and its step.
	endsWithSeven = regexp.MustCompile(`^(?:([0-6])-|7-)?7(?:/([1-7]))?$`)
)

// sundayAsZero is for the parser, which unlike most crons does not let a week end with Sunday.
func sundayAsZero(field string) string {
	items := strings.Split(weekdays.Replace(strings.ToLower(field)), ",")
	for i, item := range items {
		parts := endsWithSeven.FindStringSubmatch(item)
		if parts == nil {
			continue
		}
		day, _ := strconv.Atoi(cmp.Or(parts[1], "7"))
		step, _ := strconv.Atoi(cmp.Or(parts[2], "1"))
		var days []string
		for ; day <= 7; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
		items[i] = strings.Join(days, ",")
	}
	return strings.Join(items, ",")
}

// ParseCron gives errors that complete a sentence about the expression.
func ParseCron(text string) (Cron, error) {
	fields := strings.Fields(text)
	if len(fields) != 5 || strings.ContainsAny(text, "=@") {
		return Cron{}, errors.New("must have five fields: minute, hour, day of the month, month and day of the week, as in 0 6 * * 1")
	}
	fields[4] = sundayAsZero(fields[4])
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return Cron{}, fmt.Errorf("cannot be read: %s; write numbers, or names such as MON and JAN", strings.Split(err.Error(), ": strconv")[0])
	}
	var c Cron
	switch c.fields, _ = parsed.(*cron.SpecSchedule); {
	case bits.OnesCount64(c.fields.Minute) != 1:
		return Cron{}, errors.New("would run more than once an hour; give one minute, as in 0 * * * *")
	case c.hoursADay() == 0 || c.after(time.Time{}).IsZero():
		return Cron{}, errors.New("never occurs; check the day and the month")
	}
	return c, nil
}

func (c Cron) after(wall time.Time) time.Time { return c.fields.Next(wall) }

func (c Cron) hoursADay() int { return bits.OnesCount64(c.fields.Hour & (1<<24 - 1)) }

// DailyCounts gives the number of occurrences on each of some days, the first of which starts at midnight.
func (c Cron) DailyCounts(midnight time.Time, days int) []int {
	const day = 24 * time.Hour
	counts := make([]int, days)
	for i := 0; i < days; i++ {
		if i = int(c.after(midnight.AddDate(0, 0, i).Add(-time.Second)).Sub(midnight) / day); i < days {
			counts[i] = c.hoursADay()
		}
	}
	return counts
}
