package chain

import (
	"context"
	"slices"
	"strconv"

	"freshet/internal/control"
	"freshet/internal/problem"
)

// Resume has a run that is red or cancelled go on with the steps that have not succeeded.
func (s *Scheduler) Resume(ctx context.Context, id string) (*Run, error) {
	return s.change(ctx, id, func(_ control.Tx, g graph) error {
		if !g.Status.IsOver() { // it may have been interrupted, and the caller waits for it
			return nil
		}
		return s.reopen(g)
	})
}

func (s *Scheduler) reopen(g graph) error {
	if _, err := s.chain(g.Chain); err != nil {
		return err
	} else if g.Status == Green {
		return problem.New(problem.Conflict, "run %s is green; for another: freshet chain run %s", g.ID, g.Chain)
	}
	g.reopen(control.Now())
	return nil
}

// Skip has a step count as a success without running, or without running to its end. A run that has ended is resumed.
func (s *Scheduler) Skip(ctx context.Context, id, step, by string) (*Run, error) {
	return s.change(ctx, id, func(_ control.Tx, g graph) error {
		own, err := g.choose(step)
		if err != nil {
			return err
		} else if own.Status == Green {
			return problem.New(problem.Conflict, "step %s of run %s has succeeded already", own.ID, g.ID)
		}
		if own.SkippedBy = by; g.Status.IsOver() {
			return s.reopen(g)
		} else if own.Status == Red {
			return problem.New(problem.Conflict, "run %s has gone on since step %s failed; skip it when the run has ended", g.ID, own.ID)
		}
		return nil
	})
}

// choose finds a step by its id, its number, or its kind if there is only one of that.
func (r *Run) choose(name string) (*StepRun, error) {
	if own := r.step(name); own != nil {
		return own, nil
	} else if number, _ := strconv.Atoi(name); number >= 1 && number <= len(r.Steps) {
		return r.Steps[number-1], nil
	}
	if ofKind := slices.DeleteFunc(slices.Clone(r.Steps), func(s *StepRun) bool { return string(s.Kind) != name }); len(ofKind) == 1 {
		return ofKind[0], nil
	}
	var ids []string
	for _, own := range r.Steps {
		ids = append(ids, own.ID)
	}
	return nil, problem.Unknown("step", name, ids)
}

// Cancel ends a run's steps, and lets those with when: always run. A second call ends those too.
func (s *Scheduler) Cancel(ctx context.Context, id string) (*Run, error) {
	return s.change(ctx, id, func(_ control.Tx, g graph) error {
		if g.Status.IsOver() {
			return problem.New(problem.Conflict, "run %s has ended already, and is %s", g.ID, g.Status)
		} else if g.cancels++; g.Status == Queued {
			g.cancels = cancelAll
			g.advance(control.Now())
		}
		return nil
	})
}

// Enable says whether a chain's schedule, requests and events start it. What it misses meanwhile is not made up for.
func (s *Scheduler) Enable(ctx context.Context, name string, enabled bool) error {
	if _, err := s.chain(name); err != nil {
		return err
	}
	if _, err := s.noticeCloses(ctx); err != nil {
		return err
	}
	return s.write(ctx, func(tx control.Tx) error {
		const update = "update chains set enabled = $2, scheduled_to = $3 where name = $1 and enabled <> $2"
		_, err := tx.Exec(ctx, update, name, enabled, control.Now().UnixMicro())
		return err
	})
}
