package app

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"freshet/internal/api"
	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"

	"github.com/cenkalti/backoff/v7"
)

// changeLock is held by whoever binds a plan to install it, among all servers.
var changeLock = control.Lock{Name: "change"}

// change is the turn to replace the plan.
type change struct {
	*App
	lock    *control.Held
	release func() // lets backups begin; it may be nil
	from    int64  // the number of the latest plan
	// missed is what has been touched since the plan that runs here, if this server's project differs.
	missed lifecycle.Set
}

func (a *App) takeTurn(ctx context.Context) (end func(), _ error) {
	select {
	case a.turn <- struct{}{}:
		return func() { <-a.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-a.alive.Done():
		return nil, problem.New(problem.Unavailable, "the server is stopping; the next start takes the project as it is")
	}
}

// beginChange is lockChange after any backup.
func (a *App) beginChange(ctx context.Context) (*change, error) {
	release, err := a.db.BetweenBackups(ctx)
	if err != nil {
		return nil, err
	}
	c, err := a.lockChange(ctx)
	if err != nil {
		release()
		return nil, err
	}
	c.release = release
	return c, nil
}

// lockChange waits for the turn, and finishes what an earlier change has left undone. The lock comes first, since
// whoever has it needs this server's turn to pause it.
func (a *App) lockChange(ctx context.Context) (c *change, err error) {
	c = &change{App: a}
	if c.lock, err = a.db.Hold(ctx, changeLock); err != nil {
		return nil, err
	}
	if _, err := a.takeTurn(ctx); err != nil {
		_ = c.lock.Release() // it has guarded nothing
		return nil, err
	}
	if err = a.resume(ctx); err == nil {
		own, _ := a.member.Plan()
		c.from, c.missed, err = a.member.TouchedSince(ctx, own)
	}
	if err == nil {
		err = plan.FinishDrops(ctx, a.staging, a.engine)
	}
	if err != nil {
		c.end()
		return nil, err
	}
	return c, nil
}

func (c *change) end() {
	<-c.turn
	_ = c.lock.Release() // each commit has made sure of it
	if c.release != nil {
		c.release()
	}
}

// install makes the data fit a plan, and has that take the place of the one that runs, if any. The warehouse changes in
// one transaction, which decides: if it fails, or the process is killed before it, the old plan still fits the data.
func (c *change) install(ctx context.Context, bound *plan.Plan, how api.Manner, by string) error {
	running := c.current.Load()
	step, isNews, err := c.weigh(ctx, bound, how)
	if err != nil {
		return err
	}
	resumeOthers := func() {}
	if isNews {
		resumeOthers = sync.OnceFunc(func() { c.resumeOthers(step) })
	}
	defer resumeOthers()
	open, err := c.quiesce(ctx, step, isNews)
	if err != nil {
		return err
	}
	defer open()
	defer c.startTasks()
	runner := c.newRunner(bound, running.number+1)
	lower := c.fence.raise(step.Touched, running.number+1)
	own, _ := c.member.Plan()
	number := c.from
	if bound.Author = by; isNews {
		number++
	}
	c.member.Expect(number)
	if err := c.commit(ctx, runner, step.Touched, isNews); err != nil && (running.number == 0 || !c.isInstalled(bound)) {
		lower()
		c.member.Expect(own)
		return fmt.Errorf("making the data fit the project: %w", err)
	}
	if running.number > 0 {
		logChanges(bound.Changes(), by)
	}
	err = c.takeUp(runner, step.Touched, number)
	if resumeOthers(); err != nil {
		return err
	}
	for _, s := range bound.Rebuilds() {
		if err := runner.Resume(ctx, bound.Into(s)); err != nil { // their workers go on trying, and status says so
			slog.Error("a store could not be rebuilt under its new rules", "store", s.Name, "error", err)
		}
	}
	return nil
}

// weigh finds what a plan touches, and whether it is any news to the other servers.
func (c *change) weigh(ctx context.Context, bound *plan.Plan, how api.Manner) (step pausing, isNews bool, _ error) {
	stored, err := c.staging.Tables(ctx)
	isNews = !bound.IsCurrent() || !maps.EqualFunc(stored, bound.Project.Tables, project.Table.Equal)
	step = pausing{ID: rand.Text(), From: c.from, Touched: lifecycle.Set{}, Interrupt: how.Interrupt}
	if running := c.plan(); running != nil {
		step.Touched = bound.Touches(running)
		maps.Copy(step.Touched, c.missed)
	} else if isNews { // there is no plan here to compare it with
		step.Touched[lifecycle.Everything] = true
	}
	return step, isNews, err
}

// quiesce takes all servers through each phase together, since a call at one may be waiting for a task at another.
func (c *change) quiesce(ctx context.Context, step pausing, everywhere bool) (open func(), err error) {
	elsewhere := func(next phase) error {
		if step.Phase = next; !everywhere {
			return nil
		}
		return c.errands.pause.Everywhere(ctx, step)
	}
	if !step.Interrupt {
		if err := elsewhere(draining); err != nil {
			return nil, err
		}
	}
	if open, err = c.gate.Close(ctx, step.Touched, c.patience(), step.Interrupt); err != nil {
		return nil, err
	}
	if err = elsewhere(closing); err == nil {
		err = elsewhere(stopping)
	}
	if err != nil {
		open()
		return nil, err
	}
	c.tasks.Stop(step.Touched)
	return open, nil
}

// patience is how long a change waits for calls. It lets any query end.
func (a *App) patience() time.Duration {
	if running := a.plan(); running != nil {
		return grace + running.Project.Limits.QueryTime
	}
	return grace
}

// resumeOthers returns once they have the new plan or know that they differ, unless that takes long.
func (c *change) resumeOthers(step pausing) {
	ctx, cancel := context.WithTimeout(c.alive, 3*grace)
	defer cancel()
	step.Phase = resuming
	_ = c.errands.pause.Everywhere(ctx, step) // they also go on by themselves
}

func (c *change) commit(ctx context.Context, runner *transfer.Runner, touched lifecycle.Set, isNews bool) error {
	if !isNews {
		return nil
	} else if err := c.staging.KeepTables(ctx, runner.Plan.Project.Tables); err != nil {
		return err
	}
	engine := &advancing{Engine: runner.Engine, advance: func(tx warehouse.Tx) error {
		if err := c.lock.Add(ctx, changeLock); err != nil { // without it, the others may have resumed
			return err
		}
		return c.member.Advance(ctx, tx, c.from, touched)
	}}
	if err := runner.Plan.Install(ctx, c.staging, engine, runner); err != nil || engine.defined || !c.db.IsShared() {
		return err
	}
	return engine.Define(ctx, func(warehouse.Tx) error { return nil })
}

// advancing has the transaction that installs a plan give it its number.
type advancing struct {
	warehouse.Engine
	advance func(warehouse.Tx) error
	defined bool
}

func (e *advancing) Define(ctx context.Context, work func(warehouse.Tx) error) error {
	e.defined = true
	return e.Engine.Define(ctx, func(tx warehouse.Tx) error {
		if err := e.advance(tx); err != nil {
			return err
		}
		return work(tx)
	})
}

// isInstalled asks until the warehouse answers. Neither plan could run before then.
func (a *App) isInstalled(bound *plan.Plan) bool {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 5 * time.Second
	installed, err := backoff.Retry(a.alive, func() (bool, error) { return bound.IsInstalled(a.alive, a.engine) },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return installed && err == nil
}

// takeUp has a plan that is installed run here. What it touches has been stopped.
func (a *App) takeUp(runner *transfer.Runner, touched lifecycle.Set, number int64) error {
	a.current.Store(a.succeed(a.current.Load(), runner, touched))
	defer a.member.Adopt(number, "")
	return a.adopt()
}
