package chain

import (
	"context"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/staging"
)

// Sources tells of closed requests, by their numbers.
type Sources interface {
	// Closed gives a source's newest closed request, or 0.
	Closed(ctx context.Context, source string) (int64, error)
	// Activated gives its newest closed request that real time has activated, if that is a later one than after.
	Activated(ctx context.Context, source string, after int64) (int64, error)
}

// entry is what is stored of a chain.
type entry struct {
	name        string
	enabled     bool
	schedule    string
	scheduledTo time.Time
}

// next is when a schedule next starts the chain. One with @every counts from its last start.
func (e entry) next(schedule *project.Schedule, now time.Time) time.Time {
	if due := schedule.Next(e.scheduledTo); e.goesBy(schedule, now) && due.After(now) {
		return due
	}
	return schedule.Next(now)
}

// goesBy is false for a schedule that is new, and once the clock has been set back by hours. A smaller step is waited
// out, so that no run is doubled.
func (e entry) goesBy(schedule *project.Schedule, now time.Time) bool {
	const correction = 3 * time.Hour
	return e.schedule == schedule.String() && e.scheduledTo.Sub(now) < correction
}

func entries(ctx context.Context, from control.Reader) (map[string]entry, error) {
	all, err := control.Collect(ctx, control.Select(from, "select name, enabled, schedule, scheduled_to from chains"),
		func(e *entry) []any { return []any{&e.name, &e.enabled, &e.schedule, control.Time(&e.scheduledTo)} })
	byName := map[string]entry{}
	for _, e := range all {
		byName[e.name] = e
	}
	return byName, err
}

// listener is a chain that waits for a source's requests.
type listener struct{ chain, source string }

func listenersOf(spec *project.Project) (all []listener) {
	for _, c := range spec.Chains {
		for _, source := range c.OnClose {
			all = append(all, listener{c.Name, source.Value})
		}
	}
	return all
}

// Adopt has the scheduler go by a project. A chain that is new to a source does not start for what has been closed so far.
func (s *Scheduler) Adopt(ctx context.Context, spec *project.Project) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	defer s.closes.Ring()
	defer s.notice()
	defer s.project.Store(spec)
	known, err := entries(ctx, s.db)
	if err != nil {
		return err
	}
	listening, err := control.Collect(ctx, control.Select(s.db, "select chain, source from chain_closes"),
		func(l *listener) []any { return []any{&l.chain, &l.source} })
	exec := func(statement string, args ...any) {
		if err == nil {
			err = s.member.Write(ctx, lock, func(ctx context.Context, tx control.Tx) error { _, err := tx.Exec(ctx, statement, args...); return err })
		}
	}
	for _, c := range spec.Chains {
		if _, found := known[c.Name]; !found {
			exec("insert into chains values ($1, true, '', 0, 0) on conflict do nothing", c.Name)
		}
	}
	for name, e := range known {
		if c := spec.Chain(name); e.schedule != "" && (c == nil || c.Schedule == nil) {
			exec("update chains set schedule = '' where name = $1", name)
		}
	}
	wanted := listenersOf(spec)
	for _, l := range wanted {
		if err == nil && !slices.Contains(listening, l) {
			var closed int64
			closed, err = s.sources.Closed(ctx, l.source)
			exec("insert into chain_closes values ($1, $2, $3) on conflict do nothing", l.chain, l.source, closed)
		}
	}
	for _, l := range listening {
		if !slices.Contains(wanted, l) {
			exec("delete from chain_closes where chain = $1 and source = $2", l.chain, l.source)
		}
	}
	return err
}

// keptRuns is how many runs of a chain are kept.
const keptRuns = 1000

// trigger queues a run, unless one is queued that has not begun. It gives the id of either.
func (s *Scheduler) trigger(ctx context.Context, tx control.Tx, name, by string) (string, error) {
	chain, err := s.chain(name)
	if err != nil {
		return "", err
	}
	unfinished, err := selectRuns(ctx, tx, "where chain = $1 and ended_at is null order by number", name)
	if err != nil {
		return "", err
	}
	// The first is about to begin if it has not, and this trigger is one that comes during it.
	if last := len(unfinished) - 1; last > 0 && unfinished[last].StartedAt.IsZero() {
		return unfinished[last].ID, nil
	}
	run := &Run{Chain: name, Status: Queued, StartedBy: by, QueuedAt: control.Now()}
	if err := control.Select(tx, "update chains set last_run = last_run + 1 where name = $1 returning last_run", name).Into(ctx, &run.number); err != nil {
		return "", err
	}
	const prune = "delete from chain_runs where chain = $1 and number <= $2 and ended_at is not null"
	if _, err := tx.Exec(ctx, prune, name, run.number-keptRuns); err != nil {
		return "", err
	}
	return idOf(name, run.number), graphOf(run, chain).save(ctx, tx)
}

// triggerIfEnabled gives no id for a chain that is disabled.
func (s *Scheduler) triggerIfEnabled(ctx context.Context, tx control.Tx, name, by string) (string, error) {
	var enabled bool
	if err := control.Select(tx, "select enabled from chains where name = $1", name).Into(ctx, &enabled); err != nil || !enabled {
		return "", err
	}
	return s.trigger(ctx, tx, name, by)
}

// Start queues a run, also of a chain that is disabled.
func (s *Scheduler) Start(ctx context.Context, name, by string) (run *Run, _ error) {
	err := s.write(ctx, func(tx control.Tx) error {
		id, err := s.trigger(ctx, tx, name, by)
		if err == nil {
			run, err = findRun(ctx, tx, id)
		}
		return err
	})
	return run, err
}

// Raise queues a run of each enabled chain that waits for an event, and gives their ids.
func (s *Scheduler) Raise(ctx context.Context, event string) ([]string, error) {
	ids, known := []string{}, []string{}
	err := s.write(ctx, func(tx control.Tx) error {
		for _, c := range s.project.Load().Chains {
			events := project.Values(c.OnEvent)
			if known = append(known, events...); !slices.Contains(events, event) {
				continue
			} else if id, err := s.triggerIfEnabled(ctx, tx, c.Name, "event "+event); err != nil {
				return err
			} else if id != "" {
				ids = append(ids, id)
			}
		}
		if !slices.Contains(known, event) {
			return problem.New(problem.NotFound, "no chain has on_event: %s%s", event, problem.Suggest(event, slices.Compact(slices.Sorted(slices.Values(known)))))
		}
		return nil
	})
	return ids, err
}

// keepSchedules starts the chains whose time has come, once however often it has, and says when to look again.
func (s *Scheduler) keepSchedules(ctx context.Context) (next time.Time, _ error) {
	const longestSleep = time.Minute // timers do not notice that the clock is set, or that the machine has slept
	known, err := entries(ctx, s.db)
	for _, c := range s.project.Load().Chains {
		if c.Schedule == nil || err != nil {
			continue
		}
		e, now, written := known[c.Name], control.Now(), c.Schedule.String()
		due := c.Schedule.Next(e.scheduledTo)
		if isNew := !e.goesBy(c.Schedule, now); isNew || !due.IsZero() && !due.After(now) {
			due = c.Schedule.Next(now)
			err = s.write(ctx, func(tx control.Tx) error {
				// Every server gets here, and the first one moves it.
				const move = "update chains set schedule = $2, scheduled_to = $3 where name = $1 and scheduled_to = $4"
				moved, err := tx.Exec(ctx, move, c.Name, written, now.UnixMicro(), e.scheduledTo.UnixMicro())
				if err == nil && moved > 0 && !isNew {
					_, err = s.triggerIfEnabled(ctx, tx, c.Name, "schedule")
				}
				return err
			})
		}
		next = earliest(next, earliest(due, now.Add(longestSleep)))
	}
	return next, err
}

// Announce says that real time has dealt with what a source had. It does not block.
func (s *Scheduler) Announce(source string) {
	if spec := s.project.Load(); spec != nil && slices.ContainsFunc(listenersOf(spec), func(l listener) bool { return l.source == source }) {
		s.closes.Ring()
	}
}

// noticeCloses starts the chains for the requests that have been activated. A chain's mark moves in the commit that
// queues its run, so each starts once.
func (s *Scheduler) noticeCloses(ctx context.Context) (triggered bool, _ error) {
	for _, l := range listenersOf(s.project.Load()) {
		var last int64
		const query = "select request from chain_closes where chain = $1 and source = $2"
		if _, err := control.Select(s.db, query, l.chain, l.source).Find(ctx, &last); err != nil {
			return false, err
		}
		newest, err := s.sources.Activated(ctx, l.source, last)
		if err == nil && newest > last {
			triggered, err = true, s.write(ctx, func(tx control.Tx) error {
				const move = "update chain_closes set request = $4 where chain = $1 and source = $2 and request = $3"
				moved, err := tx.Exec(ctx, move, l.chain, l.source, last, newest)
				if err == nil && moved > 0 {
					_, err = s.triggerIfEnabled(ctx, tx, l.chain, "request "+staging.RequestID(l.source, newest))
				}
				return err
			})
		}
		if err != nil {
			return false, err
		}
	}
	return triggered, nil
}
