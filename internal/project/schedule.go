package project

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// Schedule is a cron expression in a time zone.
type Schedule struct {
	Text  string
	Zone  *time.Location
	times cron.Schedule
}

var cronParser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.Descriptor | cron.DowOrDom | cron.Extended)

// ParseSchedule reads a schedule, which has no zone yet. The error is worded to follow the text.
func ParseSchedule(text string) (*Schedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("names a zone; give that as the chain's timezone")
	}
	times, err := cronParser.Parse(text)
	if err != nil {
		return nil, fmt.Errorf(`is not a schedule like "0 22 * * *" (minute, hour, day, month, weekday) or "@every 15m": %w`, err)
	}
	if times.Next(time.Now()).IsZero() {
		return nil, errors.New("never comes")
	}
	return &Schedule{Text: text, times: times}, nil
}

func (s *Schedule) String() string { return s.Text + " " + s.Zone.String() }

// Next gives the first time after another, or the zero time if there is none.
//
// A schedule that names hours goes by the clock on the wall, so that a change of the clock neither skips nor doubles a
// run: one in the hour that is left out comes right after it, and one in the hour that is repeated comes once. A schedule
// for every hour goes by the time that passes.
func (s *Schedule) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	spec, named := s.times.(*cron.SpecSchedule)
	if !named {
		return s.times.Next(after)
	}
	// Offsets change by whole or half hours, so the minutes of the next hour follow from today's offset.
	if _, offset := after.In(s.Zone).Zone(); spec.Hour&everyHour == everyHour {
		if next := spec.Next(after.In(time.FixedZone("", offset))); next.IsZero() || next.Sub(after) <= time.Hour {
			return next
		}
	}
	for wall := spec.Next(onTheWall(after.In(s.Zone))); !wall.IsZero(); wall = spec.Next(wall) {
		next := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, s.Zone)
		if next = next.Add(max(wall.Sub(onTheWall(next)), 0)); next.After(after) {
			return next
		}
	}
	return time.Time{}
}

// onTheWall gives the same reading of the clock in UTC, where no hour is missing or repeated.
func onTheWall(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.Add(time.Duration(offset) * time.Second).UTC()
}
