package duckdb

import (
	"context"
	"sync"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

// Checkpoints are ours to make, between writes. DuckDB's own would delay the report of a commit, and are skipped
// whenever a reader is in the way, which with overlapping readers is always.
//
// A reader is in the way only if it began before the last commit that updated rows or changed the catalog. So it is
// enough to keep the writers' turn until those readers have ended. New ones see the last commit, and are not held up.

const (
	patience     = 250 * time.Millisecond // for the readers in the way
	urgentAfter  = 4                      // times the bound, from which on the writers wait however long it takes
	longReadRoom = 15                     // times as much again, during a warehouse.ForLongRead
)

// boundLog makes a checkpoint if one is due. It needs the turn.
func (e *Engine) boundLog(in *instance) error {
	size := e.logSize()
	if in.note.set(size); !in.checkpointDue && size < e.options.LogBound {
		return nil
	}
	err := in.checkpoint()
	if isBlocked(err) {
		if !e.readers.awaitOutdated(size >= urgentAfter*e.options.LogBound*(1+longReadRoom*e.longReads.Load())) {
			return nil // a later commit tries again
		}
		err = in.checkpoint()
	}
	return err
}

func (e *Engine) logSize() int64 { return logSize(e.options.Path) }

func (in *instance) checkpoint() error {
	in.note.set(0)
	_, err := session{in, in.writer}.exec(context.Background(), "checkpoint warehouse")
	if err == nil {
		in.checkpointDue = false
	}
	return err
}

func isBlocked(err error) bool {
	failure, ok := ownFailure(err)
	return ok && failure.Type == duckdb.ErrorTypeTransaction
}

// readers knows which reads are under way.
type readers struct {
	mutex   sync.Mutex
	commits int64
	active  map[*reader]bool
}

type reader struct {
	commits int64 // when it began
	done    chan struct{}
	slow    bool // it has outlasted the patience once; this belongs to whoever has the turn
}

func (r *readers) enter() *reader {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.active == nil {
		r.active = map[*reader]bool{}
	}
	entered := &reader{commits: r.commits, done: make(chan struct{})}
	r.active[entered] = true
	return entered
}

func (r *readers) leave(leaving *reader) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.active, leaving)
	close(leaving.done)
}

// outdate notes a commit.
func (r *readers) outdate() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.commits++
}

func (r *readers) outdated() (old []*reader, anySlow bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for candidate := range r.active {
		if candidate.commits < r.commits {
			old, anySlow = append(old, candidate), anySlow || candidate.slow
		}
	}
	return old, anySlow
}

// awaitOutdated reports whether the readers from before the last commit have ended. Unless it is urgent, a long query
// costs the writers their patience once, and not at every commit.
func (r *readers) awaitOutdated(urgent bool) bool {
	old, anySlow := r.outdated()
	var timeout <-chan time.Time
	if !urgent {
		if anySlow {
			return false
		}
		timeout = time.After(patience)
	}
	for _, awaited := range old {
		select {
		case <-awaited.done:
		case <-timeout:
			awaited.slow = true
			return false
		}
	}
	return true
}
