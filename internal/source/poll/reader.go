package poll

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/source"
	"freshet/internal/source/database"
	"freshet/internal/staging"
)

// reader polls one source. All that it knows between two polls is in staging.
type reader struct {
	source.Pulled
	project *project.Project
	staging *staging.Staging
	secret  []byte
	pool    *database.Pool

	turn    chan struct{} // held by whoever has sent to it
	rounds  source.Rounds
	copying atomic.Pointer[source.Copy]
	blocked atomic.Pointer[source.Blocked]
	conn    atomic.Pointer[database.Conn] // during a poll
}

func (r *reader) Run(ctx context.Context, recycle <-chan struct{}, works func()) error {
	defer r.pool.Hold()()
	return r.rounds.Run(ctx, recycle, works, func() (time.Duration, error) {
		began := time.Now()
		err := r.poll(ctx, source.Routine)
		if err != nil { // a source that is blocked is looked at less often if that takes much reading
			return max(r.Spec.Pull.Every, 10*time.Since(began)), err
		}
		return r.Spec.Pull.Every, nil
	})
}

func (r *reader) Load(ctx context.Context, _ string, full bool) error {
	return r.poll(ctx, source.MannerOfLoad(full))
}

func (r *reader) State(ctx context.Context, _ string) (source.State, error) {
	mark, err := r.staging.Mark(ctx, r.Stream)
	state := source.State{FreshAt: cmp.Or(mark.FreshAt, source.Never), Copy: r.copying.Load()}
	state.Copy = r.withWaiting(state.Copy)
	state.Paused = cmp.Or(r.refusal(), r.blocked.Load())
	if at, _ := decodePosition(mark.Position); at.Lost != "" && state.Copy == nil { // one that cannot be read fails the poll
		state.Paused = r.StartOver(at.Lost)
	}
	return state, err
}

// withWaiting shows a poll as a copy for as long as its database keeps it waiting.
func (r *reader) withWaiting(shown *source.Copy) *source.Copy {
	const noticeable = 5 * time.Second
	conn := r.conn.Load()
	if conn == nil || conn.SilentFor() < noticeable {
		return shown
	}
	waiting := *cmp.Or(shown, &source.Copy{Why: "it is polled"})
	waiting.Waiting = "the database, which has sent nothing for " + conn.SilentFor().String() + " (look there for a lock or a slow query)"
	return &waiting
}

// refusal says why the project cannot follow what has become of the table, or is nil.
func (r *reader) refusal() *source.Blocked {
	if refused := r.Spec.Pull.Found.Refused; refused != nil {
		return &source.Blocked{Cause: refused.Reason, Remedy: "mend that in the database, or edit the project and run freshet apply"}
	}
	return nil
}

func (r *reader) poll(ctx context.Context, why source.Manner) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer r.copying.Store(nil)
	err := r.pool.Use(ctx, func(conn *database.Conn) error {
		r.conn.Store(conn)
		defer r.conn.Store(nil)
		if changed, err := conn.HasChanged(ctx, r.Spec.Pull); err != nil {
			return err
		} else if changed {
			return source.ErrOutdated
		} else if refusal := r.refusal(); refusal != nil {
			return refusal
		}
		e := &extraction{reader: r, conn: conn, why: why, draft: r.staging.NewDraft(r.Source)}
		return errors.Join(e.run(ctx), e.draft.Discard(context.WithoutCancel(ctx)))
	})
	blocked, _ := errors.AsType[*source.Blocked](err)
	if r.blocked.Store(blocked); err != nil && blocked == nil {
		if concealed := r.project.Conceal(err.Error()); concealed != err.Error() { // a query may hold a secret
			return problem.New(problem.KindOf(err), "%s", concealed)
		}
	}
	return err
}
