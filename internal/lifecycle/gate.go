package lifecycle

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/internal/problem"
)

// ErrInterrupted is the cause with which the context of an interrupted call ends.
var ErrInterrupted = problem.New(problem.Conflict, "the call was interrupted, to change what it was using; run it again")

// Gate knows the calls under way, and holds new ones while what they use is changed. The zero Gate is open.
type Gate struct {
	// Admit, if it is set, may refuse a call that is about to enter. Otherwise the call runs under the context that it gives.
	Admit func(ctx context.Context, name string) (_ context.Context, stop func(), _ error)

	mutex  sync.Mutex
	calls  map[*call]bool
	closed map[chan struct{}]Set // each channel is closed when its objects are open again
}

type call struct {
	name      string
	uses      []Object
	interrupt context.CancelCauseFunc
	left      chan struct{}
}

// Enter waits until none of the objects is being changed. None is changed then until leave, unless the context that it
// gives has ended with ErrInterrupted.
func (g *Gate) Enter(ctx context.Context, name string, uses []Object) (_ context.Context, leave func(), err error) {
	admitted, stop := ctx, func() {}
	for {
		if g.Admit != nil {
			if admitted, stop, err = g.Admit(ctx, name); err != nil {
				return nil, nil, err
			}
		}
		g.mutex.Lock()
		opened := g.obstacle(uses)
		if opened == nil {
			break
		}
		g.mutex.Unlock()
		stop()
		select {
		case <-opened:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	defer g.mutex.Unlock()
	ctx, cancel := context.WithCancelCause(admitted)
	entered := &call{name, uses, cancel, make(chan struct{})}
	if g.calls == nil {
		g.calls = map[*call]bool{}
	}
	g.calls[entered] = true
	return ctx, func() {
		defer stop()
		g.mutex.Lock()
		defer g.mutex.Unlock()
		delete(g.calls, entered)
		close(entered.left)
		cancel(nil)
	}, nil
}

func (g *Gate) obstacle(uses []Object) chan struct{} {
	for opened, touched := range g.closed {
		if touched.Meets(uses...) {
			return opened
		}
	}
	return nil
}

// Drain waits for the calls that use a touched object now, and leaves the gate open. Close begins with it, or one long
// call would hold up all the short ones.
func (g *Gate) Drain(ctx context.Context, touched Set, patience time.Duration) error {
	return await(ctx, g.using(touched), patience)
}

// Close returns once no call uses a touched object, and holds new ones until open. If a call outlasts the patience, it
// gives up and leaves the gate open.
func (g *Gate) Close(ctx context.Context, touched Set, patience time.Duration, interrupt bool) (open func(), _ error) {
	if !interrupt {
		if err := g.Drain(ctx, touched, patience); err != nil {
			return nil, err
		}
	}
	opened := make(chan struct{})
	g.mutex.Lock()
	if g.closed == nil {
		g.closed = map[chan struct{}]Set{}
	}
	g.closed[opened] = touched
	g.mutex.Unlock()
	open = func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		delete(g.closed, opened)
		close(opened)
	}
	calls := g.using(touched)
	if interrupt && await(ctx, calls, courtesy) != nil {
		for _, c := range calls {
			c.interrupt(ErrInterrupted)
		}
	}
	if err := await(ctx, calls, patience); err != nil {
		open()
		return nil, err
	}
	return open, nil
}

// courtesy is how long calls get before they are interrupted, which spares the short ones.
const courtesy = time.Second

func (g *Gate) using(touched Set) (calls []*call) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for c := range g.calls {
		if touched.Meets(c.uses...) {
			calls = append(calls, c)
		}
	}
	return calls
}

func await(ctx context.Context, calls []*call, patience time.Duration) error {
	timeout := time.After(patience)
	for _, c := range calls {
		select {
		case <-c.left:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return problem.New(problem.Conflict, "nothing was changed, because after %s this still uses what would change: %s; "+
				"try again when it has ended, or end it with --interrupt", patience, strings.Join(remaining(calls), ", "))
		}
	}
	return nil
}

func remaining(calls []*call) (names []string) {
	for _, c := range calls {
		select {
		case <-c.left:
		default:
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
