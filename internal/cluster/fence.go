package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/problem"
)

// Plans are numbered as they are installed. The database has, for each object, the last one that has touched it.

// wholePlan is touched by every change.
const wholePlan lifecycle.Object = "plan"

// ErrOutdated refuses a write under a plan that another process has replaced.
var ErrOutdated = problem.New(problem.Unavailable, "the project has been changed at another server, and this one is following; try again")

// refusal is for whoever has the mutex.
func (m *Member) refusal() error {
	switch {
	case m.term == nil:
		return ErrOutOfTouch
	case m.self.Differs != "":
		return problem.New(problem.Unavailable, "the project of server %s differs from the one that has been applied (%s); "+
			"give it the same files and variables, and it follows by itself", m.self.name(), m.self.Differs)
	default:
		return nil
	}
}

// Refusal says why the member does no work, or is nil.
func (m *Member) Refusal() error {
	if m.isAlone() {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.refusal()
}

// During gives a context that also ends when the member loses touch, so that nothing waits for a connection which is
// cut off, or goes on after an expulsion as if nothing had happened.
func (m *Member) During(ctx context.Context) (_ context.Context, stop func()) {
	if m.isAlone() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	h := &holding{holds: func() bool { return m.term != nil }, cancel: func(error) { cancel(ErrOutOfTouch) }}
	if m.holdings[h] = true; !h.holds() {
		h.cancel(nil)
	}
	return ctx, func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		delete(m.holdings, h)
		cancel(nil)
	}
}

// Explain gives the reason for a failure under a context from During.
func Explain(ctx context.Context, err error) error {
	if err != nil && errors.Is(context.Cause(ctx), ErrOutOfTouch) {
		return ErrOutOfTouch
	}
	return err
}

// check fails if the member has been expelled, or a plan after the given one has touched an object.
func (m *Member) check(ctx context.Context, tx control.Reader, object lifecycle.Object, plan *int64) error {
	if m.isAlone() {
		return nil
	}
	var present bool
	var touchedIn int64
	if err := control.Select(tx, statements.Render("fence", nil), m.ID, string(object)).Into(ctx, &present, &touchedIn); err != nil {
		return err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if present && touchedIn <= *plan {
		return nil
	} else if m.beat.Ring(); !present {
		return ErrOutOfTouch
	} else if err := m.refusal(); err != nil {
		return err
	}
	return ErrOutdated
}

// Fence is the first step of a transaction that goes by the plan. It may be the warehouse's.
func (m *Member) Fence(ctx context.Context, tx control.Reader) error {
	return m.check(ctx, tx, wholePlan, &m.allowed)
}

// FenceWhole is Fence for what no gate holds during a change, and any change may concern.
func (m *Member) FenceWhole(ctx context.Context, tx control.Reader) error {
	return m.check(ctx, tx, wholePlan, &m.self.Plan)
}

// FenceObject is FenceWhole for one object.
func (m *Member) FenceObject(ctx context.Context, tx control.Reader, object lifecycle.Object) error {
	return m.check(ctx, tx, object, &m.self.Plan)
}

// Write is a fenced transaction of the control database. All members take turns in those with one name.
func (m *Member) Write(ctx context.Context, name string, work func(context.Context, control.Tx) error) error {
	ctx, stop := m.During(ctx)
	defer stop()
	return Explain(ctx, m.DB.Write(ctx, func(tx control.Tx) error {
		if err := m.DB.Lock(ctx, tx, control.Lock{Name: name}); err != nil {
			return err
		} else if err := m.Fence(ctx, tx); err != nil {
			return err
		}
		return work(ctx, tx)
	}))
}

// patience is how long a call waits for the member to follow a change.
const patience = 30 * time.Second

// Patiently tries again what a fence has refused for its plan, once the member has followed the change.
func (m *Member) Patiently(ctx context.Context, try func() error) error {
	err := try()
	if !errors.Is(err, ErrOutdated) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	followed := func() bool { return m.self.Plan >= m.view.plan || m.refusal() != nil }
	for errors.Is(err, ErrOutdated) && m.Refresh(ctx) == nil && m.until(ctx, followed) == nil {
		err = try()
	}
	return err
}

// Admit returns once the member may take a call that goes by its plan, or says why it may not.
func (m *Member) Admit(ctx context.Context) (refusal error) {
	if m.isAlone() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if m.until(ctx, func() bool { refusal = m.refusal(); return refusal != nil || m.isFit() }) != nil {
		return ErrOutdated
	}
	return refusal
}

// Plan gives the number of the plan that the member runs, and of the latest as of its last beat.
func (m *Member) Plan() (own, latest int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.self.Plan, m.view.plan
}

// TouchedSince reads the number of the latest plan, and what has been touched after a given one.
func (m *Member) TouchedSince(ctx context.Context, plan int64) (latest int64, touched lifecycle.Set, _ error) {
	type row struct {
		object lifecycle.Object
		plan   int64
	}
	if m.isAlone() {
		return plan, lifecycle.Set{}, nil
	}
	query := control.Select(m.DB, "select name, plan from touched_objects where plan > $1 or name = $2", plan, string(wholePlan))
	rows, err := control.Collect(ctx, query, func(r *row) []any { return []any{&r.object, &r.plan} })
	touched = lifecycle.Set{}
	for _, r := range rows {
		if latest = max(latest, r.plan); r.object != wholePlan {
			touched[r.object] = true
		}
	}
	return latest, touched, control.ExplainPostgres(err)
}

// Advance records the plan after a given one, in the warehouse's transaction that installs it.
func (m *Member) Advance(ctx context.Context, tx control.Tx, from int64, touched lifecycle.Set) error {
	if err := m.check(ctx, tx, wholePlan, &from); err != nil || m.isAlone() {
		return err
	}
	objects, err := json.Marshal(append(slices.Collect(maps.Keys(touched)), wholePlan))
	if err == nil {
		_, err = tx.Exec(ctx, statements.Render("touch", nil), string(objects), from+1)
	}
	return err
}

// Expect lets Fence pass under a plan that is being installed. The member has stopped all that this one touches.
func (m *Member) Expect(plan int64) { m.edit(func() { m.allowed = plan }) }

// Adopt says which plan the member runs, and how its project differs from the latest, if it does.
func (m *Member) Adopt(plan int64, differs string) {
	m.say(func() { m.self.Plan, m.allowed, m.self.Differs = plan, plan, differs })
}

// Differs reports whether the member cannot follow the latest plan.
func (m *Member) Differs() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.self.Differs != ""
}
