package control

import (
	"testing"
	"time"
)

func TestAJumpForwardIsDoubtedUntilTheAgeHasPassed(t *testing.T) {
	const hour, month = time.Hour, 30 * 24 * time.Hour
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	w := jumpWatch{origin: start}
	for _, c := range []struct{ running, wrongBy, age, want time.Duration }{
		{hour, time.Second, month, 0},
		{2 * hour, month + time.Second, month, month},
		{3 * hour, month + time.Second, 0, 0},
		{3 * hour, month + time.Second, 2 * hour, month},
		{4 * hour, month + time.Second, 2 * hour, 0},
		{25 * hour, month + time.Second, month, month},
		{26 * hour, month + time.Second, month, 0},
		{27 * hour, 0, month, 0},         // back
		{28 * hour, month, month, month}, // what was stored meanwhile seems old
		{29 * hour, 0, month, 0},
	} {
		if got := w.doubted(start.Add(c.running+c.wrongBy), c.running, c.age); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
