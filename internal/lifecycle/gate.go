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
	mutex  sync.Mutex
	calls  map[*call]bool
	closed Set
	opened chan struct{}
}

type call struct {
	name      string
	uses      []Object
	interrupt context.CancelCauseFunc
	left      chan struct{}
}

// Enter waits until none of the objects is being changed. None is changed then until leave, unless the context that it
// gives has ended with ErrInterrupted.
func (g *Gate) Enter(ctx context.Context, name string, uses []Object) (_ context.Context, leave func(), _ error) {
	g.mutex.Lock()
	for g.closed.Meets(uses...) {
		opened := g.opened
		g.mutex.Unlock()
		select {
		case <-opened:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
		g.mutex.Lock()
	}
	defer g.mutex.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	entered := &call{name, uses, cancel, make(chan struct{})}
	if g.calls == nil {
		g.calls = map[*call]bool{}
	}
	g.calls[entered] = true
	return ctx, func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		delete(g.calls, entered)
		close(entered.left)
		cancel(nil)
	}, nil
}

// Close returns once no call uses a touched object, and holds new ones until open. If a call outlasts the patience, it
// gives up and leaves the gate open. One caller at a time may have it closed.
func (g *Gate) Close(ctx context.Context, touched Set, patience time.Duration, interrupt bool) (open func(), _ error) {
	// The gate stays open during the first wait, or one long call would hold up all the short ones.
	if !interrupt {
		if err := await(ctx, g.using(touched), patience); err != nil {
			return nil, err
		}
	}
	g.mutex.Lock()
	g.closed, g.opened = touched, make(chan struct{})
	g.mutex.Unlock()
	open = func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.closed = nil
		close(g.opened)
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
