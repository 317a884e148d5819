package control

import (
	"sync"
	"time"
)

// skew is how far the clocks of several servers may differ, and how far one may be set without counting as a jump.
const skew = time.Minute

// IsAhead reports whether something was stored as having happened at a time that is still to come. The clock has then
// been set back, and the time says nothing about how long ago that was.
func IsAhead(stored time.Time) bool { return stored.After(Now().Add(skew)) }

// Before gives the time at which something has to be stored to be of some age now. It is for what is deleted by age.
// A clock that has jumped forward is not believed until that age has really passed, or a day.
func Before(now time.Time, age time.Duration) time.Time {
	return now.Add(-age).Add(-jumps.doubted(Now(), time.Since(started), age))
}

var (
	started = time.Now()
	jumps   = jumpWatch{origin: started.Round(0)}
)

// jumpWatch compares the clock with the time for which the process has run, which nobody can set.
type jumpWatch struct {
	mutex    sync.Mutex
	origin   time.Time // when the process started, by the clock as it was last seen
	size, at time.Duration
}

func (w *jumpWatch) doubted(now time.Time, running, age time.Duration) time.Duration {
	const longestDoubt = 24 * time.Hour
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if running-w.at >= longestDoubt {
		w.size = 0
	}
	origin := now.Add(-running)
	if jump := origin.Sub(w.origin); jump.Abs() > skew {
		w.size, w.at = max(w.size+jump, 0), running
	}
	if w.origin = origin; running-w.at >= age {
		return 0
	}
	return w.size
}
