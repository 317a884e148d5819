package files

import (
	"errors"
	"fmt"
	"os"
)

// badContent is the error for a file that would be refused again, as long as neither it nor the project changes.
type badContent struct{ error }

func (b badContent) Unwrap() error { return b.error }

// refusal is the error of a load that has stopped at a file. The later files do not overtake that one.
type refusal struct {
	candidate
	cause  error
	behind int // the later files that were due
}

func (r *refusal) Unwrap() error { return r.cause }

func (r *refusal) Error() string {
	switch r.behind {
	case 0:
		return r.cause.Error()
	case 1:
		return r.cause.Error() + " (1 later file waits behind it)"
	default:
		return fmt.Sprintf("%v (%d later files wait behind it)", r.cause, r.behind)
	}
}

// noteObstacle keeps how the last load of all matching files ended, and reports whether that is news.
func (l *Loader) noteObstacle(err error) (changed bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	changed, l.obstacle = fmt.Sprint(err) != fmt.Sprint(l.obstacle), err
	return changed
}

// forgetPassingObstacle ends a watch. The next may be on another server, and this one would not learn what it finds.
func (l *Loader) forgetPassingObstacle() {
	if _, obstacle := l.lastRefusal(); l.staging.Member.HasCompany() && !errors.As(obstacle, new(badContent)) {
		l.noteObstacle(nil)
	}
}

// lastRefusal is nil unless the last load of all matching files stopped at one.
func (l *Loader) lastRefusal() (last *refusal, obstacle error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	last, _ = errors.AsType[*refusal](l.obstacle)
	return last, l.obstacle
}

// knownToBeBad gives the reason for which this very content has been refused, or nil.
func (l *Loader) knownToBeBad(c candidate) error {
	if last, _ := l.lastRefusal(); last != nil && last.name == c.name && last.stamp == c.stamp {
		if bad, ok := errors.AsType[badContent](last); ok {
			return bad
		}
	}
	return nil
}

// Obstacle says what holds up the files that the source's path matches, and what mends it. Both are empty if nothing does.
func (l *Loader) Obstacle() (cause, remedy string) {
	last, obstacle := l.lastRefusal()
	if obstacle == nil {
		return "", ""
	}
	_, bad := errors.AsType[badContent](obstacle)
	if last != nil { // a source that is not watched learns only here that the file has gone, or been changed
		if info, err := os.Stat(last.path); errors.Is(err, os.ErrNotExist) || err == nil && bad && stampOf(info) != last.stamp {
			return "", ""
		}
	}
	if bad {
		return obstacle.Error(), "mend the file or the source's settings, or move the file away; " +
			"a watched source then goes on by itself, and any other with: freshet load " + l.source.Name
	}
	return obstacle.Error(), "a watched source tries again by itself, and any other with: freshet load " + l.source.Name
}
