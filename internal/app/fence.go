package app

import (
	"context"
	"maps"
	"sync/atomic"

	"freshet/internal/cluster"
	"freshet/internal/lifecycle"
	"freshet/internal/problem"
	"freshet/internal/warehouse"
)

// fence knows the edition in which each object was last touched. The gate goes by what calls say that they use. The
// fence goes by what they write, so that a call that says too little fails, and spoils nothing.
type fence struct {
	touchedIn atomic.Pointer[map[lifecycle.Object]int]
}

// raise shuts out the editions before the given one, until lower.
func (f *fence) raise(touched lifecycle.Set, edition int) (lower func()) {
	was, now := f.touchedIn.Load(), map[lifecycle.Object]int{}
	if was != nil {
		maps.Copy(now, *was)
	}
	for object := range touched {
		now[object] = edition
	}
	f.touchedIn.Store(&now)
	return func() { f.touchedIn.Store(was) }
}

// fenced is the engine of one edition. Its writes also pass the member's fence, against the changes at other servers.
type fenced struct {
	warehouse.Engine
	edition int
	fence   *fence
	member  *cluster.Member
}

func (a *App) fenced(engine warehouse.Engine, edition int) fenced {
	return fenced{engine, edition, &a.fence, a.member}
}

func (e fenced) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	return cluster.Explain(ctx, e.Engine.Write(ctx, stores, func(tx warehouse.Tx) error {
		// No change can be installed during a write, so what holds here holds until the commit.
		if err := e.member.Fence(ctx, tx); err != nil {
			return err
		}
		touchedIn := e.fence.touchedIn.Load()
		for _, name := range stores {
			if touchedIn != nil && max((*touchedIn)[lifecycle.Store(name)], (*touchedIn)[lifecycle.Everything]) > e.edition {
				return problem.New(problem.Conflict, "store %q or a transfer into it was changed during this call; run it again", name)
			}
		}
		return work(tx)
	}))
}
