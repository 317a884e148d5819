package daemon

import (
	"context"
	"database/sql"
	"maps"
	"sync"
	"time"

	"freshet/internal/cluster"
	"freshet/internal/control"
)

// Roster knows which daemons there are, whether each is running, and which sources it has. It is kept in the control
// database, and outlasts a change of plan.
type Roster struct {
	member   *cluster.Member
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
func OpenRoster(ctx context.Context, member *cluster.Member) (r *Roster, err error) {
	r = &Roster{member: member, openedAt: time.Now(), changed: make(chan struct{})}
	r.current, err = readRoll(ctx, member.DB)
	member.Share(r.duties)
	member.Follow(topicRoster, func(ctx context.Context) { _ = r.reload(ctx) }) // after a failure it looks again
	return r, err
}

const topicRoster cluster.Topic = "roster"

// reload takes what other servers have changed. It waits for none of them.
func (r *Roster) reload(ctx context.Context) error {
	if !r.member.DB.IsShared() {
		return nil
	}
	r.turn.Lock()
	defer r.turn.Unlock()
	stored, err := readRoll(ctx, r.member.DB)
	if err == nil {
		r.publish(stored, stored)
	}
	return control.ExplainPostgres(err)
}

// readRoll takes one statement, which sees one state.
func readRoll(ctx context.Context, from control.Reader) (roll, error) {
	const query = `select source, daemon, declared, assigned, changed_by, changed_at from assignments
		union all select '', number, 0, running, changed_by, changed_at from daemons`
	all := roll{map[int]Switch{}, map[string]Assignment{}}
	return all, control.Select(from, query).Each(ctx, func(rows *sql.Rows) error {
		var source string
		var a Assignment
		err := rows.Scan(&source, &a.Daemon, &a.declared, &a.On, &a.By, control.Time(&a.At))
		if source == "" {
			all.daemons[a.Daemon] = a.Switch
		} else {
			all.sources[source] = a
		}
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
	var was, next roll
	var saved bool
	// Once it has begun, it has to be known whether the commit has happened.
	err := r.member.Write(context.WithoutCancel(ctx), "roster", func(ctx context.Context, tx control.Tx) (err error) {
		if was, err = readRoll(ctx, tx); err != nil { // a drop may have removed rows
			return err
		}
		next = roll{maps.Clone(was.daemons), maps.Clone(was.sources)}
		if err := change(next); err != nil {
			return err
		}
		saved = true
		return next.save(ctx, tx, was)
	})
	if err != nil && saved {
		if stored, unread := readRoll(context.WithoutCancel(ctx), r.member.DB); unread == nil && stored.equals(next) {
			err = nil // only the answer was lost
		}
	}
	if err != nil {
		return err
	} else if !next.equals(was) {
		r.member.Tell(topicRoster, "")
	}
	r.publish(was, next)
	return nil
}

func (all roll) equals(other roll) bool {
	return maps.Equal(all.daemons, other.daemons) && maps.Equal(all.sources, other.sources)
}

// publish is for whoever has the turn, and has found one state in the database and left another.
func (r *Roster) publish(found, next roll) {
	before := r.roll()
	if next.equals(before) {
		return
	}
	r.mutex.Lock()
	close(r.changed)
	r.current, r.changed = next, make(chan struct{})
	r.mutex.Unlock()
	r.member.Reconsider()
	for source := range next.sources {
		if found.running(source) != before.running(source) { // another server has switched it
			r.member.Hear(cluster.TopicData, source)
		}
	}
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
