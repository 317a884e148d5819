package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/problem"
)

// Errand is something that one member has another do. Question and answer go through a table, so servers need not reach
// each other. It may be cancelled or done again at any moment.
type Errand[In, Out any] struct {
	member *Member
	name   string
	duty   func(In) string
	do     func(context.Context, In) (Out, error)
}

type handler func(ctx context.Context, question []byte) answer

// answer keeps an error's words and kind.
type answer struct {
	Out   json.RawMessage `json:"out,omitempty"`
	Error string          `json:"error,omitempty"`
	Kind  problem.Kind    `json:"kind,omitempty"`
	Moved bool            `json:"moved,omitempty"`
}

// ErrGone says that a member has not answered, and is not going to.
var ErrGone = problem.New(problem.Unavailable, "another server has ended before it answered")

// Offer makes an errand. With a duty, which must not block, it is one for the owner of that.
func Offer[In, Out any](m *Member, name string, duty func(In) string, do func(context.Context, In) (Out, error)) Errand[In, Out] {
	e := Errand[In, Out]{m, name, duty, do}
	m.edit(func() { m.errands[name] = e.answer })
	return e
}

func (e Errand[In, Out]) answer(ctx context.Context, question []byte) (a answer) {
	var in In
	var out Out
	err := json.Unmarshal(question, &in)
	if err == nil {
		out, err = e.here(ctx, in)
	}
	if err == nil {
		a.Out, err = json.Marshal(out)
	}
	if err != nil {
		a.Error, a.Kind, a.Moved = err.Error(), problem.KindOf(err), errors.Is(err, ErrMoved)
	}
	return a
}

func (e Errand[In, Out]) here(ctx context.Context, in In) (out Out, err error) {
	m := e.member
	if e.duty == nil || m.isAlone() {
		return e.do(ctx, in)
	}
	err = ErrMoved
	if !m.hold(ctx, m.holdingOf(func() string { return e.duty(in) }), func(ctx context.Context) { out, err = e.do(ctx, in) }) && err != nil {
		m.beat.Ring() // the asker's view may be the newer one
		return out, ErrMoved
	}
	return out, err
}

// Do has the owner of the duty do it, and the next one if that changes meanwhile.
func (e Errand[In, Out]) Do(ctx context.Context, in In) (out Out, err error) {
	m := e.member
	if m.isAlone() {
		return e.do(ctx, in)
	}
	for pause := lifecycle.NewBell(); ; pause.Wait(ctx, time.Now().Add(soon/4)) {
		owner, err := m.awaitOwner(ctx, func() string { return e.duty(in) })
		if err == nil {
			out, err = e.At(ctx, owner, in)
		}
		if ctx.Err() != nil && err != nil {
			return out, ctx.Err()
		} else if !errors.Is(err, ErrMoved) && !errors.Is(err, ErrGone) {
			return out, err
		}
		m.beat.Ring()
	}
}

// At has one member do it.
func (e Errand[In, Out]) At(ctx context.Context, id string, in In) (out Out, _ error) {
	if id == e.member.ID {
		return e.here(ctx, in)
	}
	question, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	ctx, stop := e.member.During(ctx)
	defer stop()
	switch a, err := e.member.ask(ctx, id, e.name, question); {
	case err != nil:
		return out, Explain(ctx, control.ExplainPostgres(err))
	case a.Moved:
		return out, ErrMoved
	case a.Error != "":
		return out, problem.New(a.Kind, "%s", a.Error)
	default:
		err := json.Unmarshal(a.Out, &out)
		return out, err
	}
}

// Everywhere has all the other members do it side by side. It passes over those that end meanwhile, and asks again
// those that have been interrupted.
func (e Errand[In, Out]) Everywhere(ctx context.Context, in In) error {
	m := e.member
	if m.isAlone() {
		return nil
	}
	all, err := readMembers(ctx, m.post, false)
	var asking errgroup.Group
	for _, other := range all {
		if other.id == m.ID || other.state != alive {
			continue
		}
		asking.Go(func() error {
			_, err := e.At(ctx, other.id, in)
			for pause := lifecycle.NewBell(); errors.Is(err, ErrMoved) && pause.Wait(ctx, time.Now().Add(soon)); {
				_, err = e.At(ctx, other.id, in)
			}
			if err == nil || errors.Is(err, ErrGone) {
				return nil
			}
			return fmt.Errorf("server %s: %w", other.name(), err)
		})
	}
	return cmp.Or(asking.Wait(), control.ExplainPostgres(err))
}

func questionsFor(id string) Topic { return Topic("questions/" + id) }

// ask outlasts a database that fails for a moment, since the other member may well be doing the errand meanwhile.
func (m *Member) ask(ctx context.Context, asked, errand string, question []byte) (a answer, _ error) {
	id, answered := rand.Text(), lifecycle.NewBell()
	defer m.expect(id, answered)()
	var text []byte
	defer func() { m.withdraw(id, asked, text == nil) }()
	const insert = "insert into questions values ($1, $2, $3, $4, $5, null)"
	if _, err := m.post.ExecContext(ctx, insert, id, m.ID, asked, errand, string(question)); err != nil {
		return a, err
	}
	m.tell(questionsFor(asked), "")
	for text == nil && answered.Wait(ctx, time.Now().Add(beatEvery/2)) {
		if err := m.post.QueryRowContext(ctx, statements.Render("answer", nil), id).Scan(&text); errors.Is(err, sql.ErrNoRows) {
			return a, ErrGone
		}
	}
	if text == nil {
		return a, ctx.Err()
	}
	err := json.Unmarshal(text, &a)
	return a, err
}

// expect has a bell rung when a question is answered.
func (m *Member) expect(question string, bell lifecycle.Bell) (end func()) {
	topic := Topic(question)
	m.Listen(topic, func(string) { bell.Ring() })
	return func() {
		m.news.mutex.Lock()
		defer m.news.mutex.Unlock()
		delete(m.news.listeners, topic)
	}
}

// withdraw removes a question, which cancels an errand that is still being done. What it leaves goes with the member's row.
func (m *Member) withdraw(id, asked string, unanswered bool) {
	try := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), beatEvery)
		defer cancel()
		_, err := m.post.ExecContext(ctx, "delete from questions where id = $1", id)
		if err == nil && unanswered {
			m.tell(questionsFor(asked), "")
		}
		return err
	}
	if try() != nil {
		go func() {
			for pause := lifecycle.NewBell(); pause.Wait(m.life, time.Now().Add(beatEvery)); {
				if try() == nil {
					return
				}
			}
		}()
	}
}

// desk has a goroutine for each open question to its member.
type desk struct {
	*Member
	open map[string]context.CancelFunc
}

func (d *desk) look(ctx context.Context) {
	type question struct {
		id, errand string
		text       []byte
	}
	query := control.Select(pool{d.post}, statements.Render("open questions", nil), d.ID)
	questions, err := control.Collect(ctx, query, func(q *question) []any { return []any{&q.id, &q.errand, &q.text} })
	if err != nil { // it looks again
		return
	}
	earlier := d.open
	d.open = map[string]context.CancelFunc{}
	for _, q := range questions {
		if d.open[q.id] = earlier[q.id]; d.open[q.id] == nil {
			var asked context.Context
			asked, d.open[q.id] = context.WithCancel(d.life)
			d.running.Go(func() { d.reply(asked, q.id, q.errand, q.text) })
		}
		delete(earlier, q.id)
	}
	for _, cancel := range earlier {
		cancel()
	}
}

func (d *desk) reply(asked context.Context, id, errand string, question []byte) {
	d.mutex.Lock()
	handle, a := d.errands[errand], answer{Moved: true}
	d.mutex.Unlock()
	if handle != nil {
		ctx, stop := d.During(asked)
		a = handle(ctx, question)
		a.Moved = a.Moved || a.Error != "" && ctx.Err() != nil
		stop()
	}
	text, _ := json.Marshal(a) // it holds nothing that JSON cannot
	for pause := lifecycle.NewBell(); asked.Err() == nil; pause.Wait(asked, time.Now().Add(soon)) {
		if _, err := d.post.ExecContext(asked, "update questions set answer = $2 where id = $1", id, string(text)); err == nil {
			d.tell(Topic(id), "")
			return
		}
	}
}
