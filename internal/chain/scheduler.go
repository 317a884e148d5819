// Package chain runs process chains. It is handed what the steps do.
//
// A run is one row of the control database. Triggers, operators and steps that end only change rows, and ring a bell.
// One loop then makes the world fit the rows: it moves the runs on, and has a goroutine for each step that is running.
// So a start after a crash needs nothing of its own. Every server has that loop, for the runs that it owns (owner.go).
package chain

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/alert"
	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/problem"
	"freshet/internal/project"
)

// Scheduler outlasts a change of plan.
type Scheduler struct {
	db      *control.DB
	member  *cluster.Member
	steps   Steps
	sources Sources
	alerts  *alert.Service
	project atomic.Pointer[project.Project]

	wake, closes lifecycle.Bell
	stopped      chan struct{} // closed when Run has returned
	working      sync.WaitGroup
	life         context.Context // of Run

	// turn is held by whoever changes a row, and guards what follows.
	turn    sync.Mutex
	changed chan struct{}                  // closed at the next change
	active  map[stepKey]context.CancelFunc // the steps that have a goroutine
}

type stepKey struct{ run, step string }

// New makes a scheduler. It needs Adopt before anything else.
func New(member *cluster.Member, steps Steps, sources Sources, alerts *alert.Service) *Scheduler {
	s := &Scheduler{
		db: member.DB, member: member, steps: steps, sources: sources, alerts: alerts, wake: lifecycle.NewBell(), closes: lifecycle.NewBell(),
		stopped: make(chan struct{}), changed: make(chan struct{}), active: map[stepKey]context.CancelFunc{},
	}
	member.Listen(cluster.TopicView, func(string) { s.wake.Ring() })
	member.Follow(topic, func(context.Context) {
		s.turn.Lock()
		defer s.turn.Unlock()
		s.notice()
	})
	return s
}

const topic cluster.Topic = "chains"

// afterFailure is how soon the scheduler tries again when a database has failed it.
const afterFailure = time.Second

// Run works until the context ends, and is called once. The steps that it then interrupts go on at the next start.
// Schedules are kept only if it is asked to.
func (s *Scheduler) Run(ctx context.Context, keepSchedules bool) {
	defer close(s.stopped)
	s.life = ctx
	s.member.WhileFit(ctx, func(ctx context.Context) {
		defer s.disown()
		s.work(ctx, keepSchedules)
	})
}

func (s *Scheduler) work(ctx context.Context, keepSchedules bool) {
	defer s.working.Wait()
	s.working.Go(func() {
		repeat(ctx, s.closes, func() (time.Time, error) {
			_, err := s.noticeCloses(ctx)
			return time.Time{}, err
		})
	})
	repeat(ctx, s.wake, func() (alarm time.Time, err error) {
		if keepSchedules {
			if alarm, err = s.keepSchedules(ctx); err != nil {
				return alarm, err
			}
		}
		deadline, err := s.pass(ctx)
		return earliest(alarm, deadline), err
	})
}

// repeat does a pass at once, at each ring, and at the time that the last one has asked for.
func repeat(ctx context.Context, bell lifecycle.Bell, pass func() (time.Time, error)) {
	var err, last error
	for alarm := time.Now(); bell.Wait(ctx, alarm); last = err {
		if alarm, err = pass(); err == nil || ctx.Err() != nil {
			continue
		} else if alarm = time.Now().Add(afterFailure); last == nil && !errors.Is(err, cluster.ErrOutdated) {
			slog.Error("the chains are held up, and go on by themselves", "error", err)
		}
	}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// pass moves every run on, and gives the next deadline.
func (s *Scheduler) pass(ctx context.Context) (deadline time.Time, _ error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	// A run's end rings the bell, so it is reported before the next one of its chain begins.
	deadline, err := s.report(ctx)
	if err != nil {
		return deadline, err
	}
	runs, err := s.ownRuns(ctx, s.db)
	if err != nil || len(runs) == 0 {
		return deadline, err
	}
	spec, moved := s.project.Load(), false
	err = s.transact(ctx, func(tx control.Tx) (err error) {
		runs, err = s.ownRuns(ctx, tx)
		for _, run := range runs {
			if err == nil && s.moveOn(spec, run) {
				moved, err = true, run.save(ctx, tx)
			}
		}
		return err
	})
	if err != nil {
		return deadline, err
	} else if moved {
		s.spread()
	}
	for _, run := range runs {
		s.launchAll(ctx, spec, run)
	}
	return deadline, nil
}

// moveOn makes a run this member's, and reports whether it has changed anything.
func (s *Scheduler) moveOn(spec *project.Project, run *Run) bool {
	g, now, changed := graphOf(run, spec.Chain(run.Chain)), control.Now(), run.Status == Queued || run.owner != s.member.ID
	if run.owner, run.Server = s.member.ID, s.member.NameOf(s.member.ID); run.Status == Queued {
		slog.Info("a chain has started", "run", run.ID, "by", run.StartedBy)
		run.Status, run.StartedAt = Running, earliest(run.StartedAt, now)
	}
	for _, own := range run.Steps {
		if status, why := g.calledOff(own); status == "" || own.Status != Running {
			continue
		} else if interrupt := s.active[stepKey{run.ID, own.ID}]; interrupt != nil {
			interrupt()
		} else {
			own.Status, own.Message, own.EndedAt, changed = status, why, now, true
		}
	}
	return g.advance(now) || changed
}

func (s *Scheduler) launchAll(ctx context.Context, spec *project.Project, run *Run) {
	if run.Status.IsOver() {
		slog.Info("a chain has ended", "run", run.ID, "status", run.Status)
	}
	for _, own := range run.Steps {
		if own.Status == Running && s.active[stepKey{run.ID, own.ID}] == nil {
			s.launch(ctx, Call{Project: spec, Run: run, Step: graph{run, spec.Chain(run.Chain).Steps}.definition(own.ID), Memo: own.Memo})
		}
	}
}

func (s *Scheduler) write(ctx context.Context, work func(control.Tx) error) error {
	return s.member.Patiently(ctx, func() error {
		s.turn.Lock()
		defer s.turn.Unlock()
		defer s.spread()
		return s.transact(ctx, work)
	})
}

// change edits one run.
func (s *Scheduler) change(ctx context.Context, id string, edit func(control.Tx, graph) error) (run *Run, _ error) {
	err := s.write(ctx, func(tx control.Tx) (err error) {
		run, err = s.changeIn(ctx, tx, id, edit)
		return err
	})
	return run, err
}

func (s *Scheduler) changeIn(ctx context.Context, tx control.Tx, id string, edit func(control.Tx, graph) error) (*Run, error) {
	run, err := findRun(ctx, tx, id)
	if err == nil {
		err = edit(tx, graphOf(run, s.project.Load().Chain(run.Chain)))
	}
	if err != nil {
		return nil, err
	}
	return run, run.save(ctx, tx)
}

// until returns once a condition holds, which it tests after each change.
func (s *Scheduler) until(ctx context.Context, holds func() (bool, error)) error {
	for {
		s.turn.Lock()
		changed := s.changed
		s.turn.Unlock()
		if reached, err := holds(); reached || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.stopped:
			return problem.New(problem.Unavailable, "the server is stopping; the run goes on at its next start")
		}
	}
}

// Await gives a run once it has ended, or else as it is when the patience has.
func (s *Scheduler) Await(ctx context.Context, id string, patience time.Duration) (run *Run, err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = s.until(limited, func() (_ bool, err error) {
		if run, err = findRun(ctx, s.db, id); err != nil {
			return false, err
		}
		id = run.ID
		return run.Status.IsOver(), nil
	})
	if run != nil && limited.Err() != nil {
		return run, ctx.Err()
	}
	return run, err
}

// Settle returns once no chain is running or due to, apart from those that others run.
func (s *Scheduler) Settle(ctx context.Context) error {
	return s.until(ctx, func() (bool, error) {
		runs, err := s.ownRuns(ctx, s.db)
		if err != nil || len(runs) > 0 {
			return false, err
		}
		if triggered, err := s.noticeCloses(ctx); err != nil || triggered {
			return false, err
		}
		s.turn.Lock()
		defer s.turn.Unlock()
		if runs, err = s.ownRuns(ctx, s.db); err == nil {
			_, err = s.report(ctx)
		}
		return len(runs) == 0, err
	})
}

func (s *Scheduler) chain(name string) (*project.Chain, error) {
	spec := s.project.Load()
	if !slices.Contains(spec.ChainNames(), name) {
		return nil, problem.Unknown("chain", name, spec.ChainNames())
	}
	return spec.Chain(name), nil
}
