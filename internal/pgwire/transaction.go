package pgwire

import (
	"context"
	"slices"
	"strings"

	"freshet/internal/query"
)

// The states of a session, as the protocol has them.
const idle, inBlock, failed = 'I', 'T', 'E'

// transaction holds nothing in the warehouse: each query reads the state that is committed when it starts, as under
// READ COMMITTED. What is left to it is the life of settings and cursors, and the refusals after an error.
type transaction struct {
	status byte
	// The settings that apply, those that a commit would leave, and those that a rollback would.
	current, lasting, committed settings
	savepoints                  []savepoint
}

type savepoint struct {
	name             string
	current, lasting settings
}

const mostSavepoints = 10_000

// finish ends a transaction, with the settings that remain.
func (s *session) finish(kept settings) {
	s.transaction = transaction{status: idle, current: kept, lasting: kept, committed: kept}
	s.closePortals(func(p *portal) bool { return !p.held })
}

// abort follows an error.
func (s *session) abort() {
	if s.status == idle {
		s.finish(s.committed)
	} else {
		s.status = failed
	}
}

// transactionCommand gives nil for words that are none.
func (s *session) transactionCommand(w words) (*statement, error) {
	switch {
	case w.takeAny("begin", "start transaction"):
		w.takeAny("work", "transaction")
		if err := w.modes(); err != nil {
			return nil, err
		}
		return w.doing("BEGIN", func() error { s.status = inBlock; return nil })
	case w.takeAny("commit", "end"):
		if w.takeAny("work", "transaction"); len(w) > 0 {
			return nil, w.syntaxError()
		}
		return &statement{run: s.commit}, nil
	case w.takeAny("rollback", "abort"):
		if w.takeAny("work", "transaction"); !w.takeAny("to savepoint", "to") {
			return w.doing("ROLLBACK", func() error { s.finish(s.committed); return nil })
		}
		return s.atSavepoint(w, "ROLLBACK", func(i int) {
			s.status, s.current, s.lasting, s.savepoints = inBlock, s.savepoints[i].current, s.savepoints[i].lasting, s.savepoints[:i+1]
		})
	case w.takeAny("release savepoint", "release"):
		return s.atSavepoint(w, "RELEASE", func(i int) { s.savepoints = s.savepoints[:i] })
	case w.take("savepoint"):
		name := w.name()
		return w.doing("SAVEPOINT", func() error { return s.save(name) })
	default:
		return nil, nil
	}
}

func (s *session) commit(context.Context, []query.Parameter, query.Sink) (string, error) {
	if s.status == failed {
		s.finish(s.committed)
		return "ROLLBACK", nil
	}
	s.finish(s.lasting)
	return "COMMIT", nil
}

func (s *session) save(name string) error {
	if s.status == idle {
		return fail("25P01", "SAVEPOINT can only be used in transaction blocks")
	} else if len(s.savepoints) == mostSavepoints || len(name) > longestName {
		return fail("54000", "a transaction has up to %d savepoints, with names of up to %d bytes", mostSavepoints, longestName)
	}
	s.savepoints = append(s.savepoints, savepoint{strings.Clone(name), s.current, s.lasting})
	return nil
}

func (s *session) atSavepoint(w words, tag string, do func(index int)) (*statement, error) {
	name := w.name()
	return w.doing(tag, func() error {
		for i, point := range slices.Backward(s.savepoints) {
			if point.name == name {
				do(i)
				return nil
			}
		}
		return fail("3B001", "savepoint %q does not exist", name)
	})
}

// modes takes what a transaction is asked to be. READ WRITE can pass, since each write is refused by itself.
func (w *words) modes() error {
	for w.takeAny("isolation level read committed", "isolation level read uncommitted", "read only", "read write", "not deferrable", "deferrable", ",") {
		continue
	}
	if w.take("isolation level") {
		return fail("0A000", "only READ COMMITTED is supported, since a snapshot that lasts would hold up the warehouse; "+
			"read what belongs together in one query")
	}
	return nil
}
