package cluster

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/sqltext"
)

//go:embed *.sql
var sqlFiles embed.FS

var statements = sqltext.ParseTemplates(sqlFiles)

const (
	beatEvery = time.Second
	// lease is how long a member may be silent. It stops its own work a beat earlier.
	lease = 6 * time.Second
	// soon is the pause after a beat that has failed, or has left something half done.
	soon = 100 * time.Millisecond
	// amnesty is how long one that has been out of touch expels nobody. The database may have been down for all.
	amnesty = 3 * time.Second
	// A member that has left is remembered until all have looked at what it wrote. One that is gone is shown for longer.
	remembered, mourned = 15 * time.Second, 10 * time.Minute

	pulseSuffix = "-pulse"
)

// ErrOutOfTouch is the cause with which a member's work ends when its lease may have run out.
var ErrOutOfTouch = problem.New(problem.Unavailable, "this server has been out of touch with PostgreSQL for too long, "+
	"and joins again by itself; try again, here or at another server")

// pulse is the goroutine that keeps a member's lease, its view of the others, and its share of the duties.
type pulse struct {
	*Member
	said       string      // what the database has about it
	expiry     *time.Timer // ends the term
	lenient    time.Time   // until when it expels nobody
	started    time.Time   // the database
	renewedAt  time.Time
	complained bool
}

func (p *pulse) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	return control.Changed(p.pulse.ExecContext(ctx, statements.Render(statement, nil), args...))
}

func (p *pulse) join(ctx context.Context) error {
	p.expiry = time.AfterFunc(lease, p.lose)
	_, err := p.exec(ctx, "mark predecessors", p.self.Host, p.self.Folder)
	// It goes on when those are gone, so that their drafts and duties are free.
	for deadline, unfinished := time.Now().Add(lease), true; err == nil && unfinished && time.Now().Before(deadline); {
		if unfinished, err = p.once(ctx); unfinished {
			time.Sleep(soon / 10)
		}
	}
	if err != nil {
		p.expiry.Stop()
	}
	return err
}

func (p *pulse) run() {
	defer p.expiry.Stop()
	for next := time.Now().Add(beatEvery); p.beat.Wait(p.life, next); {
		ctx, cancel := context.WithTimeout(p.life, lease/2)
		unfinished, err := p.once(ctx)
		if cancel(); err != nil {
			p.lenient = time.Now().Add(amnesty)
			p.edit(func() { p.breaks++ })
		}
		if next = time.Now().Add(beatEvery); unfinished || err != nil {
			next = time.Now().Add(soon)
		}
	}
}

// lose ends the term, and with it all that the member does as one.
func (p *pulse) lose() {
	p.edit(func() {
		if p.term != nil && p.life.Err() == nil {
			slog.Warn("this process is out of touch with PostgreSQL, and has stopped its work for others to take over")
			p.endTerm(ErrOutOfTouch)
			control.Sever(p.ID, time.Now())
			p.self.Doubts++
			p.term, p.allowed, p.breaks = nil, min(p.allowed, p.self.Plan), p.breaks+1
		}
	})
}

// once is one beat.
func (p *pulse) once(ctx context.Context) (unfinished bool, _ error) {
	p.mutex.Lock()
	p.begun++
	number, self := p.begun, p.self
	p.mutex.Unlock()
	began := time.Now()
	latest, renewed, err := p.renew(ctx, self)
	if err != nil {
		return false, err
	}
	members, err := readMembers(ctx, p.pulse, false)
	if err != nil {
		return false, err
	}
	if unfinished, err = p.expel(ctx, members); err != nil || !renewed {
		return true, err
	}
	rest := lease - beatEvery - time.Since(began)
	if rest <= 0 { // it was frozen during this beat
		return true, nil
	}
	p.expiry.Reset(rest)
	var moved, doubtful bool
	p.edit(func() {
		if p.term == nil {
			if p.term, p.endTerm = context.WithCancelCause(context.Background()); p.ended > 0 {
				slog.Info("this process is in touch with PostgreSQL again")
			}
		}
		next := view{members, latest}
		moved, doubtful = next.String() != p.view.String(), next.castsDoubt(p.view, p.ID)
		p.view, p.ended = next, number
	})
	if moved {
		p.Hear(TopicView, "")
	}
	if doubtful {
		p.Hear(TopicDoubt, "")
	}
	return unfinished, p.takeShare(ctx)
}

// renew gives the number of the latest plan.
func (p *pulse) renew(ctx context.Context, self about) (latest int64, renewed bool, _ error) {
	text, err := json.Marshal(self)
	if err != nil {
		return 0, false, err
	}
	started := p.started
	err = p.pulse.QueryRowContext(ctx, statements.Render("renew", nil), p.ID, string(text)).Scan(&latest, &started)
	if errors.Is(err, sql.ErrNoRows) {
		p.lose()
		p.said = ""
		err = p.pulse.QueryRowContext(ctx, statements.Render("enter", nil), p.ID, string(text)).Scan(&latest, &started)
	}
	if !started.Equal(p.started) {
		if !p.started.IsZero() { // the database may be on another machine now
			control.Sever(p.ID, p.renewedAt)
		}
		p.started = started
		p.edit(func() { p.breaks++ })
	}
	if errors.Is(err, sql.ErrNoRows) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	if p.renewedAt = time.Now(); p.said != string(text) {
		p.said = string(text)
		p.tell(topicMembers, "")
	}
	return latest, true, nil
}

// expel takes the next steps against the members whose lease has run out. Each is a transaction of its own, since the
// mark has to be visible before the sessions are listed.
func (p *pulse) expel(ctx context.Context, members []member) (unfinished bool, err error) {
	some := func(is func(member) bool) bool { return err == nil && slices.ContainsFunc(members, is) }
	unfinished = some(func(m member) bool { return m.state == lost })
	if time.Now().After(p.lenient) && some(func(m member) bool { return m.state == alive && m.silence > lease }) {
		var marked int64
		if marked, err = p.exec(ctx, "mark silent", lease.Microseconds()); marked > 0 {
			slog.Warn("another process has not renewed its lease, and its work is taken over")
			unfinished = true
		}
	}
	if err == nil && unfinished || some(func(m member) bool { return m.state == gone }) {
		if _, refused := p.exec(ctx, "end sessions"); refused != nil && ctx.Err() == nil && !p.complained {
			p.complained = true
			slog.Error("the sessions of a process that has lost its lease cannot be ended, and may hold up the others; "+
				"let all servers connect as one role", "error", refused)
		}
	}
	if err == nil && unfinished {
		_, err = p.exec(ctx, "mark gone")
		p.tell(topicMembers, "")
	}
	if some(func(m member) bool {
		return m.state == left && m.silence > remembered || m.state == gone && m.silence > mourned
	}) {
		_, err = p.exec(ctx, "forget", remembered.Microseconds(), mourned.Microseconds())
	}
	return unfinished, err
}

// takeShare takes the free duties that fall to this member, and gives up those that do not, once their work has stopped.
func (p *pulse) takeShare(ctx context.Context) (err error) {
	var take, yield []string
	p.edit(func() {
		owners, yielding := p.view.owners(), map[string]bool{}
		shares := share(p.duties(), owners, p.candidates())
		for duty, owner := range owners {
			if owner == p.ID && shares[duty] != p.ID {
				if yielding[duty] = true; p.yielding[duty] && !p.isWorkingOn(duty) {
					yield = append(yield, duty)
				} else if !p.yielding[duty] {
					p.beat.Ring()
				}
			}
		}
		for duty, owner := range shares {
			if owner == p.ID && owners[duty] == "" {
				take = append(take, duty)
			}
		}
		// From here on they are not its own, even if it never learns whether the database has freed them.
		p.yielding, p.view = yielding, p.view.without(p.ID, yield)
	})
	slices.Sort(take) // so that two who take the same cannot deadlock
	for statement, duties := range map[string][]string{"take": take, "yield": yield} {
		var changed int64
		if err == nil && len(duties) > 0 {
			changed, err = p.exec(ctx, statement, p.ID, duties)
		}
		if changed > 0 {
			p.tell(topicMembers, "")
			p.beat.Ring()
		}
	}
	return err
}

// Breaks counts the times that the database has been out of reach or has started, as of a beat that begins after the call.
func (m *Member) Breaks(ctx context.Context) (breaks int, err error) {
	if m.isAlone() {
		return 0, nil
	}
	m.mutex.Lock()
	before := m.begun
	m.mutex.Unlock()
	m.beat.Ring()
	err = m.until(ctx, func() bool { breaks = m.breaks; return m.ended > before })
	return breaks, err
}

// Refresh brings the view of the others up to date.
func (m *Member) Refresh(ctx context.Context) error {
	_, err := m.Breaks(ctx)
	return err
}
