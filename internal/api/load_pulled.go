package api

import (
	"cmp"
	"context"
	"time"

	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/source/files"
	"freshet/internal/verify"
)

// Databases reaches those that sources read. Its calls outlast a change of plan, so the caller has left the gate.
type Databases interface {
	verify.Databases
	// IdleSlots has a note on each replication slot that nothing reads.
	IdleSlots(ctx context.Context) ([]string, error)
}

func onlyPulled(s *plan.Source) error {
	return problem.New(problem.Conflict, "source %q reads a database, and takes no other records; "+
		"add a source with push: {} and a transfer into the same store", s.Name)
}

// pull loads a source that reads a database. The outcome is the requests that have got records meanwhile.
func (l *loading) pull(ctx context.Context, s *plan.Source) (Loaded, error) {
	loaded, log := NothingLoaded(), l.Transfers.Staging
	if len(l.Files) > 0 {
		return loaded, onlyPulled(s)
	} else if s.Spec.Pull.DirectOnly {
		return loaded, problem.New(problem.Conflict, "only direct transfers read source %q, so there is nothing to load; query their views", s.Name)
	}
	before, err := log.Head(ctx, s.Name)
	if err != nil {
		return loaded, err
	}
	name := cmp.Or(s.Spec.Pull.Table.Value, s.Name)
	if err := l.pullWithProgress(ctx, s, name); err != nil {
		return loaded, err
	}
	if _, err := log.CloseRequest(ctx, s.Source); err != nil {
		return loaded, err
	}
	after, err := log.ClosedHead(ctx, s.Name)
	if err != nil {
		return loaded, err
	}
	var outcomes []files.Outcome
	if after > before {
		const mostListed = 1000
		requests, err := log.RequestsWithin(ctx, s.Name, before, after, mostListed)
		if err != nil {
			return loaded, err
		}
		for _, request := range requests {
			outcomes = append(outcomes, files.Outcome{File: name, Request: request.Number})
		}
	}
	return l.follow(ctx, s, loaded, outcomes)
}

func (l *loading) pullWithProgress(ctx context.Context, s *plan.Source, name string) error {
	pulled := make(chan error, 1)
	go func() { pulled <- l.Databases.Pull(ctx, s.Name, l.Full) }()
	for {
		select {
		case err := <-pulled:
			return err
		case <-time.After(200 * time.Millisecond):
			if copied := l.Daemon.Copy(ctx, s); copied != nil {
				l.tell(LoadEvent{Step: "copying", File: name, Done: copied.Rows, Size: max(copied.Expected, copied.Rows)})
			}
		}
	}
}
