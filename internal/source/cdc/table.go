package cdc

import (
	"context"
	"errors"
	"time"

	"freshet/internal/source"
)

// table is a source within a session.
type table struct {
	source.Pulled
	takes    map[string]taken
	standing standing
	unsaved  bool   // its standing
	shape    *shape // at the last look; nil if that is not as the source was bound to, or the source is paused
	backlog  backlog
	copying  *copying // nil unless a copy has been begun
	asked    bool     // for all its rows, by a load

	trouble error // has ended its last copy
	retryAt time.Time
}

// takesUpdates is false for a source without a key, which could not tell which row an update is about.
func (t *table) takesUpdates() bool { return len(t.Schema.Key) > 0 }

// wants reports whether a transaction's changes are to be kept. Otherwise a copy has them, or will.
func (t *table) wants(xid uint32) bool {
	if t.copying != nil {
		return t.copying.snapshot != nil && !t.copying.snapshot.sees(xid)
	}
	return t.standing.isInStep()
}

// expected is the standing that the changes which it wants have to fit.
func (t *table) expected() *standing {
	if t.copying != nil {
		return &t.copying.standing
	}
	return &t.standing
}

// needsRows is false for a source that is to begin without data.
func (t *table) needsRows() bool {
	return t.asked || t.standing.HasAllRows || !t.Spec.Pull.WithoutData
}

func (t *table) isToBeCopied() bool {
	return !t.standing.isInStep() && t.copying == nil && t.shape != nil && !t.standing.Held && !time.Now().Before(t.retryAt)
}

// fallOut takes a table out of step. That can be done in the middle of a transaction, since a copy replaces all its rows.
func (s *session) fallOut(ctx context.Context, t *table, why string) error {
	if t.standing.isInStep() {
		t.standing.Why, t.standing.FreshAt, t.unsaved = why, s.stagedFreshAt, true
		t.standing.Held = !t.needsRows()
	}
	return errors.Join(t.endCopy(ctx), t.backlog.clear(ctx))
}

// paused says what holds a source up, or gives nil.
func paused(s source.Pulled, standing standing, trouble error) *source.Blocked {
	switch refused := s.Spec.Pull.Found.Refused; {
	case refused != nil && refused.Table.Missing:
		return &source.Blocked{
			Cause:  refused.Reason,
			Remedy: "it is copied again if it comes back; if it will not, put it under the mirror's except or remove its source, and then: freshet apply",
		}
	case refused != nil:
		return &source.Blocked{
			Cause:  "its table has changed in a way that the project cannot follow: " + refused.Reason,
			Remedy: "mend the table, or else the project and then: freshet apply; it is copied again after that",
		}
	case standing.Held && standing.Leaks:
		return &source.Blocked{Cause: standing.Why, Remedy: "give it a mask, and then: freshet apply; or to take it as it is: freshet load --full " + s.Name}
	case standing.Held:
		return &source.Blocked{Cause: standing.Why, Remedy: "to go on with all the rows that the table has: freshet load --full " + s.Name}
	case trouble != nil:
		return explainCopy(trouble)
	default:
		return nil
	}
}
