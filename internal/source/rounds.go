package source

import (
	"context"
	"errors"
	"time"
)

// Rounds is the Run of a Reader that reads at intervals.
type Rounds struct {
	due time.Time // of the next round, while Run has returned for a recycle
}

// Run calls round at once, and again after each pause that it gives. A Blocked round ends nothing: it is shown as the
// source's state, and is looked at again.
func (r *Rounds) Run(ctx context.Context, recycle <-chan struct{}, works func(), round func() (time.Duration, error)) error {
	due := r.due
	for r.due = (time.Time{}); ; works() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-recycle:
			if ctx.Err() == nil { // after a stop, the next start reads at once
				r.due = due
			}
			return nil
		case <-time.After(time.Until(due)):
		}
		pause, err := round()
		if _, blocked := errors.AsType[*Blocked](err); err != nil && !blocked {
			return err
		}
		due = time.Now().Add(pause)
	}
}

// StartOver says that the source has lost its position.
func (p Pulled) StartOver(cause string) *Blocked {
	return &Blocked{Cause: cause, Remedy: "to read all its rows anew: freshet load " + p.Name + " --full"}
}

// Manner is why a round is made.
type Manner int

// The manners.
const (
	Routine Manner = iota
	Asked          // by load
	Anew           // by load --full
)

// MannerOfLoad gives the manner for Reader.Load.
func MannerOfLoad(full bool) Manner {
	if full {
		return Anew
	}
	return Asked
}
