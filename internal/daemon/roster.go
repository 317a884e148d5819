package daemon

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"sync"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
)

// Roster knows which daemons there are, whether each is running, and which sources it has. It is kept in the control
// database, and outlasts a change of plan.
type Roster struct {
	db       *control.DB
	openedAt time.Time
	turn     sync.Mutex // of whoever changes it

	mutex   sync.Mutex
	current roll
	changed chan struct{} // closed when current has been replaced
}

// roll is one state of a roster. One that has been published does not change.
type roll struct {
	daemons map[int]Switch
	sources map[string]Assignment
}

// Switch says whether something is on, and who last switched it when.
type Switch struct {
	On bool
	By string
	At time.Time
}

// Assignment is on while the source is on its daemon. Afterwards it remembers that.
type Assignment struct {
	Switch
	Daemon   int // 0 if it has never had one
	declared int // the daemon that the project file gave it when that was last read
}

// byProject has switched whatever no operator or chain has.
const byProject = "the project"

// OpenRoster reads the roster.
func OpenRoster(ctx context.Context, db *control.DB) (r *Roster, err error) {
	r = &Roster{db: db, openedAt: time.Now(), changed: make(chan struct{})}
	r.current, err = readRoll(ctx, db)
	return r, err
}

func readRoll(ctx context.Context, from control.Reader) (roll, error) {
	all := roll{map[int]Switch{}, map[string]Assignment{}}
	err := control.Select(from, "select number, running, changed_by, changed_at from daemons").Each(ctx, func(rows *sql.Rows) error {
		var number int
		var s Switch
		err := rows.Scan(&number, &s.On, &s.By, control.Time(&s.At))
		all.daemons[number] = s
		return err
	})
	if err != nil {
		return all, err
	}
	const query = "select source, daemon, declared, assigned, changed_by, changed_at from assignments"
	return all, control.Select(from, query).Each(ctx, func(rows *sql.Rows) error {
		var source string
		var a Assignment
		err := rows.Scan(&source, &a.Daemon, &a.declared, &a.On, &a.By, control.Time(&a.At))
		all.sources[source] = a
		return err
	})
}

// now gives the present state, and a channel that is closed when there is another.
func (r *Roster) now() (roll, <-chan struct{}) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.current, r.changed
}

func (r *Roster) roll() roll {
	current, _ := r.now()
	return current
}

// edit changes the roster in one transaction, and only if there is anything to change.
func (r *Roster) edit(ctx context.Context, change func(roll) error) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	was, err := readRoll(ctx, r.db) // a drop may have removed rows
	if err != nil {
		return err
	}
	next := roll{maps.Clone(was.daemons), maps.Clone(was.sources)}
	if err := change(next); err != nil {
		return err
	}
	if !maps.Equal(was.daemons, next.daemons) || !maps.Equal(was.sources, next.sources) {
		// Once it has begun, it has to be known whether the commit has happened.
		ctx := context.WithoutCancel(ctx)
		if err := r.db.Write(ctx, func(tx control.Tx) error { return next.save(ctx, tx, was) }); err != nil {
			if stored, unread := readRoll(ctx, r.db); unread != nil || maps.Equal(stored.daemons, was.daemons) && maps.Equal(stored.sources, was.sources) {
				return err
			} // else only the answer was lost
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	close(r.changed)
	r.current, r.changed = next, make(chan struct{})
	return nil
}

func (all roll) save(ctx context.Context, tx control.Tx, was roll) (err error) {
	for number, s := range all.daemons {
		if err == nil && s != was.daemons[number] {
			_, err = tx.Exec(ctx, `insert into daemons values ($1, $2, $3, $4) on conflict (number) do update
				set running = excluded.running, changed_by = excluded.changed_by, changed_at = excluded.changed_at`,
				number, s.On, s.By, s.At.UnixMicro())
		}
	}
	for source, a := range all.sources {
		if err == nil && a != was.sources[source] {
			_, err = tx.Exec(ctx, `insert into assignments values ($1, $2, $3, $4, $5, $6) on conflict (source) do update
				set daemon = excluded.daemon, declared = excluded.declared, assigned = excluded.assigned,
					changed_by = excluded.changed_by, changed_at = excluded.changed_at`,
				source, a.Daemon, a.declared, a.On, a.By, a.At.UnixMicro())
		}
	}
	return err
}

// running says whether real time runs for a source, and since when it does or does not.
func (all roll) running(source string) Switch {
	a := all.sources[source]
	if daemon := all.daemons[a.Daemon]; a.On && (!daemon.On || daemon.At.After(a.At)) {
		return daemon
	}
	return a.Switch
}

// StoppedAt gives the time at which real time stopped for a source, or the zero time if it runs.
func (r *Roster) StoppedAt(source string) time.Time {
	if s := r.roll().running(source); !s.On {
		return s.At
	}
	return time.Time{}
}

// onSince gives the time from which a source has had the chance to catch up.
func (r *Roster) onSince(source string) time.Time {
	if at := r.roll().running(source).At; at.After(r.openedAt) {
		return at
	}
	return r.openedAt
}

// Adopt makes the roster fit a plan. A source that it does not know yet is started, unless it has start: manual.
func (r *Roster) Adopt(ctx context.Context, p *plan.Plan) error {
	const by = byProject
	now := control.Now()
	return r.edit(ctx, func(all roll) error {
		for _, declared := range p.Project.Daemons {
			if _, known := all.daemons[declared.Number]; !known {
				all.daemons[declared.Number] = Switch{true, by, now}
			}
		}
		// Those with a daemon of their own come first, so that the others can join them.
		for _, listed := range []bool{true, false} {
			for _, source := range p.Sources {
				a, known := all.sources[source.Name]
				declared := p.Project.DaemonOf(source.Name)
				if listed != (declared != nil) || !known && len(p.RealtimeFrom(source.Name)) == 0 {
					continue
				}
				if !listed {
					a.declared = 0
				} else if a.declared != declared.Number {
					a.Daemon, a.declared = declared.Number, declared.Number
				}
				if !known {
					a.Switch = Switch{listed && !source.Spec.ManualStart, by, now}
				}
				all.sources[source.Name] = a
				if neverSwitched := a.By == by && !a.On; neverSwitched && !source.Spec.ManualStart {
					all.assign(p, source.Name, Switch{true, by, now})
				}
			}
		}
		return nil
	})
}

// assign puts a source on a daemon. One that is new is running.
func (all roll) assign(p *plan.Plan, source string, s Switch) {
	a := all.sources[source]
	if a.Daemon, a.Switch = all.pick(p, source), s; all.daemons[a.Daemon] == (Switch{}) {
		all.daemons[a.Daemon] = s
	}
	all.sources[source] = a
}

// pick chooses the daemon for a source that has none.
func (all roll) pick(p *plan.Plan, source string) int {
	for _, fellow := range p.Fellows(source) {
		if a := all.sources[fellow]; a.On {
			return a.Daemon
		}
	}
	if last := all.sources[source].Daemon; last > 0 {
		return last
	}
	if len(all.daemons) == 0 {
		return 1
	}
	numbers := slices.Sorted(maps.Keys(all.daemons))
	return slices.MinFunc(numbers, func(a, b int) int { return len(all.sourcesOf(p, a)) - len(all.sourcesOf(p, b)) })
}

// sourcesOf lists the plan's sources that are on a daemon.
func (all roll) sourcesOf(p *plan.Plan, daemon int) []string {
	names := []string{}
	for _, source := range p.Sources {
		if a := all.sources[source.Name]; a.On && a.Daemon == daemon {
			names = append(names, source.Name)
		}
	}
	return names
}
