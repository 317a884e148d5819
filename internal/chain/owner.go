package chain

import (
	"context"
	"slices"
	"time"

	"freshet/internal/cluster"
	"freshet/internal/control"
)

// A run belongs to the member that has started it, until that stops or is expelled. Any member may change its row, as
// for a cancel, but what a step has done counts only while the run is still its member's.

const lock = "chains"

// ownRuns gives the runs that are this member's, and those that it can take up.
func (s *Scheduler) ownRuns(ctx context.Context, from control.Reader) (own []*Run, _ error) {
	runs, err := unfinishedRuns(ctx, from)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	present, err := control.Collect(ctx, control.Select(from, "select id from "+cluster.Present+" present"), func(id *string) []any { return []any{id} })
	busy := map[string]bool{}
	for _, run := range runs {
		busy[run.Chain] = busy[run.Chain] || run.Status == Running
	}
	for _, run := range runs {
		if run.Status == Running || !busy[run.Chain] {
			if busy[run.Chain] = true; run.owner == s.member.ID || !slices.Contains(present, run.owner) && s.member.IsCandidate() {
				own = append(own, run)
			}
		}
	}
	return own, err
}

// disown lets others go on with its runs at once, when it stops or its project has come to differ. After a mere loss of
// touch it keeps them, if it is back in time.
func (s *Scheduler) disown() {
	if !s.db.IsShared() || s.life.Err() == nil && !s.member.Differs() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = s.db.Write(ctx, func(tx control.Tx) error { // if this fails, they are free when the member has gone
		err := s.db.Lock(ctx, tx, control.Lock{Name: lock})
		if err == nil {
			_, err = tx.Exec(ctx, "update chain_runs set member = '' where member = $1 and ended_at is null", s.member.ID)
		}
		return err
	})
	s.member.Tell(topic, "")
}

// transact is for whoever has the turn. It fails under an outdated project, by which a new chain's run would be cancelled.
func (s *Scheduler) transact(ctx context.Context, work func(control.Tx) error) error {
	return s.member.Write(ctx, lock, func(ctx context.Context, tx control.Tx) error {
		if err := s.member.FenceWhole(ctx, tx); err != nil {
			return err
		}
		return work(tx)
	})
}

// spread and notice are for whoever has the turn, when a row has changed here or anywhere.
func (s *Scheduler) spread() {
	s.notice()
	s.member.Tell(topic, "")
}

func (s *Scheduler) notice() {
	close(s.changed)
	s.changed = make(chan struct{})
	s.wake.Ring()
}
