package cdc

import (
	"context"
	"errors"
	"slices"
	"time"

	"freshet/internal/source"
	"freshet/internal/staging"
)

const (
	// mostHeld is the memory for all backlogs.
	mostHeld = 24 << 20
	// mostSealed is the changes, by their size in the log, after which the next transaction is the last of a commit.
	mostSealed = 64 << 20
	// idleEvery is the pause between storing positions that have come without changes.
	idleEvery = 2 * time.Second
)

func (s *session) held() (size int) {
	for _, t := range s.tables {
		size += t.backlog.size()
	}
	return size
}

// spill keeps the backlogs within their memory, in a large transaction or during a long copy.
func (s *session) spill(ctx context.Context) (err error) {
	if s.held() > mostHeld {
		for _, t := range s.tables {
			err = errors.Join(err, t.backlog.spill(ctx))
		}
	}
	return err
}

func (t *table) hasNews() bool { return t.standing.isInStep() && !t.backlog.isEmpty() }

// stageAt gives the time for the next commit, or the zero time if there is nothing to store.
func (s *session) stageAt() time.Time {
	switch {
	case slices.ContainsFunc(s.tables, func(t *table) bool { return t.unsaved }) || len(s.finishedCopies()) > 0:
		return s.stagedAt
	case s.reached == s.stored.lsn && s.Staging.Member.HasCompany(): // the others have only the stored freshness
		return s.stagedAt.Add(idleEvery)
	case s.reached == s.stored.lsn:
		return time.Time{}
	case s.serverWaits || s.taken > mostSealed || slices.ContainsFunc(s.loads, func(l *load) bool { return s.stored.lsn < l.mark && l.mark <= s.reached }):
		return s.stagedAt
	case slices.ContainsFunc(s.tables, (*table).hasNews):
		// Each commit costs an fsync and an activation. Far behind the database, fewer of them catch up sooner.
		return s.stagedAt.Add(min(max(time.Since(s.freshAt)/4, 10*time.Millisecond), time.Second))
	default:
		return s.stagedAt.Add(idleEvery)
	}
}

// stage commits the backlogs, the finished copies and the standings with the position. It comes between two transactions.
func (s *session) stage(ctx context.Context) error {
	finished, drafts := s.finishedCopies(), map[*table][]*staging.Draft{}
	for _, t := range s.tables {
		backlogs := []*backlog{&t.backlog}
		if isFinished := slices.Contains(finished, t); !isFinished && !t.hasNews() {
			continue
		} else if isFinished && !t.backlog.whole {
			backlogs = append(slices.Clone(t.copying.rows), &t.backlog)
		}
		for _, b := range backlogs {
			draft, err := b.finish(ctx)
			if drafts[t] = append(drafts[t], draft); err != nil {
				return err
			}
		}
	}
	next := position{s.stored.system, s.reached}
	err := s.Staging.Write(ctx, s.name(), func(w *staging.Writer) error {
		if w.Position != s.stored.String() {
			return s.overtaken()
		}
		w.Mark = staging.Mark{Position: next.String(), FreshAt: s.freshAt}
		for _, t := range s.tables {
			if err := s.stageTable(ctx, w, t, drafts[t]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.stored, s.stagedAt, s.stagedFreshAt, s.dueSince, s.taken = next, time.Now(), s.freshAt, time.Time{}, 0
	if s.wire.confirm(next.lsn); s.serverWaits {
		s.serverWaits = false
		s.wire.answerNow()
	}
	for _, t := range s.tables {
		if t.unsaved = false; drafts[t] != nil {
			err = errors.Join(err, t.backlog.clear(ctx))
		}
	}
	for _, t := range finished {
		t.standing, t.asked = t.copying.standing, false
		err = errors.Join(err, t.endCopy(ctx))
	}
	return err
}

func (s *session) stageTable(ctx context.Context, w *staging.Writer, t *table, drafts []*staging.Draft) (err error) {
	standing, copied := t.standing, t.copying != nil && drafts != nil
	if w.DueSince = s.dueSince; copied {
		standing, w.DueSince = t.copying.standing, freshness(t.standing, source.Never)
	}
	if t.backlog.whole && drafts != nil || copied && standing.HasAllRows {
		_, err = w.AppendTable(ctx, t.Source, drafts...)
	} else {
		err = w.AppendDrafts(ctx, drafts...)
	}
	if err == nil && (copied || t.unsaved) {
		err = standing.save(ctx, w.Tx, s.name(), t.Name)
	}
	return err
}
