package repair

import (
	"context"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// undoPrefix and a request's id are the _request of the changes that take it out.
const undoPrefix = "undo-"

// Withdraw undoes a source's request everywhere. Each store ends as if it had never arrived.
func (r Repair) Withdraw(ctx context.Context, source *plan.Source, number int64) (Report, error) {
	if source.Spec.IsCDC() {
		return Report{}, problem.New(problem.Conflict, "the requests of source %q are what its database has committed, and "+
			"cannot be undone; mend the rows there, or read them all again: freshet load %[1]s --full", source.Name)
	}
	request, err := r.Staging.Request(ctx, source.Name, number)
	if err == nil && request.IsOpen() && !r.DryRun {
		if _, err = r.Staging.CloseRequest(ctx, source.Source); err == nil {
			request, err = r.Staging.Request(ctx, source.Name, number)
		}
	}
	if err != nil {
		return Report{}, err
	}
	stores, staged := r.Plan.Reached(source.Name), transfer.Staged(request)
	return r.write(ctx, stores, func(w *work) error {
		withdrawals, err := transfer.Withdrawals(ctx, w.tx, source.Name)
		if _, withdrawn := withdrawals[number]; withdrawn {
			return problem.New(problem.Conflict, "request %s is undone already", request.ID())
		} else if err != nil {
			return err
		}
		revisions, err := w.open(ctx, stores...)
		if err != nil {
			return err
		}
		const withdraw = "insert into freshet.withdrawals values ($1, $2, $3, $4, $5, $6)"
		if _, err := w.tx.Exec(ctx, withdraw, source.Name, number, staged.After, staged.UpTo, r.By, control.Now().UnixMicro()); err != nil {
			return err
		}
		w.Undone = []string{request.ID()}
		for _, revision := range revisions {
			if err := revision.Withdraw(ctx, source.Name, staged); err != nil {
				return err
			}
			if err := w.replay(ctx, revision, request.ID()); err != nil {
				return err
			}
		}
		w.Records = request.Records
		return nil
	})
}

// Undo takes a transfer's request out of its store, with the transfer's later ones.
func (r Repair) Undo(ctx context.Context, t *plan.Transfer, number int64) (Report, error) {
	return r.write(ctx, []*store.Store{t.To}, func(w *work) error {
		revisions, err := w.open(ctx, t.To)
		if err != nil {
			return err
		}
		if err := revisions[0].Undo(ctx, t, number); err != nil {
			return err
		}
		return w.replay(ctx, revisions[0], transfer.RequestID(t, number))
	})
}

// UndoPrevious takes all of a transfer's earlier requests out of its store. With keepNewest, these are the ones before
// the newest that has been activated.
func (r Repair) UndoPrevious(ctx context.Context, t *plan.Transfer, keepNewest bool) (Report, error) {
	if !t.Spec.Once {
		return Report{}, problem.New(problem.Conflict, "what is undone would be due again; give transfer %q once: true", t.Name)
	}
	return r.write(ctx, []*store.Store{t.To}, func(w *work) error {
		revisions, err := w.open(ctx, t.To)
		if err != nil {
			return err
		}
		var newest int64
		const query = "select coalesce(max(number), 0) from freshet.requests where transfer = $1 and status = 'green' and kind = 'standard' and records > 0"
		if err := control.Select(w.tx, query, t.ID).Into(ctx, &newest); err != nil {
			return err
		} else if keepNewest {
			newest--
		}
		if err := revisions[0].UndoUpTo(ctx, t, newest); err != nil {
			return err
		}
		return w.replay(ctx, revisions[0], "previous")
	})
}

func (w *work) replay(ctx context.Context, revision *transfer.Revision, request string) error {
	err := w.change(ctx, revision.Store, func() (store.Counts, error) { return revision.Replay(ctx, undoPrefix+request) })
	w.add(revision.Outcome)
	return err
}
