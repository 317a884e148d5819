package poll

import (
	"testing"
	"time"

	"freshet/internal/record"
)

func TestACursorWithoutAZoneNeverRunsAheadOfAnyLikelyClock(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		now     string // in the database's zone
		project *time.Location
		want    string
	}{
		{"2026-06-01T12:00:00Z", time.UTC, "12:00"},
		{"2026-06-01T21:00:00+09:00", time.UTC, "12:00"},
		{"2026-11-01T01:59:00-04:00", time.UTC, "00:59"}, // in a minute it is 01:00 again
		{"2026-06-01T12:00:00Z", berlin, "14:00"},
		{"2026-10-25T00:59:00Z", berlin, "01:59"}, // in a minute it is 02:00 again
	} {
		now, _ := time.Parse(time.RFC3339, c.now)
		if got := time.UnixMicro((&cursor{kind: record.Timestamp}).present(now, c.project)).UTC().Format("15:04"); got != c.want {
			t.Errorf("at %s in %s the present is %s, want %s", c.now, c.project, got, c.want)
		}
	}
}

func TestANumbersStampIsItsWholePart(t *testing.T) {
	for text, want := range map[string]int64{
		"9007199254740993": 9007199254740993, "2.75": 2, "-2.50": -3, "-2.00": -2, "1.5e+03": 1500,
		"18446744073709551615": unstamped, "NaN": unstamped, "": unstamped,
	} {
		if got := (&cursor{kind: record.BigInt}).stamp([]byte(text)); got != want {
			t.Errorf("%q has the stamp %d, want %d", text, got, want)
		}
	}
}

func TestANumberIsReadBackToWhereItWasMinutesAgo(t *testing.T) {
	at, start := position{Floor: -1}, time.Now()
	for second := range int64(3600) {
		now := start.Add(time.Duration(second) * time.Second)
		if settled := at.settled(now); settled > max(second-300, -1) || settled < second-330 || len(at.Sightings) > 12 {
			t.Fatalf("after %d s it has settled up to %d, with %d sightings", second, settled, len(at.Sightings))
		}
		at.sight(now, second)
	}
}
