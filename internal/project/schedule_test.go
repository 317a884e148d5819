package project

import (
	"strings"
	"testing"
	"time"
)

func TestAChangedClockHourNeitherSkipsNorDoublesARun(t *testing.T) {
	for _, c := range []struct{ schedule, zone, from, want string }{
		{"30 2 * * *", "Europe/Berlin", "2027-03-27 12:00", "03-28 03:30 +0200, 03-29 02:30 +0200, 03-30 02:30 +0200"},
		{"30 2 * * *", "America/New_York", "2027-03-13 12:00", "03-14 03:30 -0400, 03-15 02:30 -0400, 03-16 02:30 -0400"},
		{"30 1 * * *", "America/New_York", "2027-11-06 12:00", "11-07 01:30 -0400, 11-08 01:30 -0500, 11-09 01:30 -0500"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", "10-31 02:30 +0100, 11-01 02:30 +0100, 11-02 02:30 +0100"},
		{"0 0 * * *", "America/Santiago", "2026-09-05 12:00", "09-06 01:00 -0300, 09-07 00:00 -0300, 09-08 00:00 -0300"},
		{"0 * * * *", "Europe/Berlin", "2027-10-31 01:30", "10-31 02:00 +0200, 10-31 02:00 +0100, 10-31 03:00 +0100"},
		{"0 * * * *", "Europe/Berlin", "2027-03-28 00:30", "03-28 01:00 +0100, 03-28 03:00 +0200, 03-28 04:00 +0200"},
		{"0 6 1 * mon", "UTC", "2027-06-27 12:00", "06-28 06:00 +0000, 07-01 06:00 +0000, 07-05 06:00 +0000"},
		{"0 6 L * *", "UTC", "2028-01-15 12:00", "01-31 06:00 +0000, 02-29 06:00 +0000, 03-31 06:00 +0000"},
		{"@every 90m", "UTC", "2027-01-01 12:00", "01-01 13:30 +0000, 01-01 15:00 +0000, 01-01 16:30 +0000"},
	} {
		schedule := mustRead(t, "timezone: "+c.zone+"\nchains: {c: {schedule: '"+c.schedule+"', steps: [{command: [x]}]}}").Chains[0].Schedule
		at, err := time.ParseInLocation("2006-01-02 15:04", c.from, schedule.Zone)
		equal(t, err, nil)
		var times []string
		for range 3 {
			at = schedule.Next(at)
			times = append(times, at.In(schedule.Zone).Format("01-02 15:04 -0700"))
		}
		equal(t, c.schedule+": "+strings.Join(times, ", "), c.schedule+": "+c.want)
	}
}
