package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// A store's activation queue is its transfers' standard requests that are waiting. They hold no rows: activating one
// takes its records from the input again, apart from those on the error stack.

func outdatedRequest(t *plan.Transfer, request *Request) error {
	return problem.New(problem.Conflict, "transfer %q has changed since request %s began; run freshet transfer %[1]s, "+
		"which starts it again under today's rules", t.Name, request.ID)
}

// Activate activates the requests in a store's queue, in order. It gives those, and the ones that still wait.
func (r *Runner) Activate(ctx context.Context, target *store.Store) ([]Request, error) {
	return r.activateWaiting(ctx, r.Plan.Into(target), true)
}

func (r *Runner) queue(ctx context.Context, transfers []*plan.Transfer) (queue []Request, err error) {
	err = r.Engine.Read(ctx, func(from control.Reader) error {
		for _, t := range transfers {
			pending, err := Pending(ctx, from, t)
			if err != nil {
				return err
			}
			queue = append(queue, pending...)
		}
		return nil
	})
	slices.SortStableFunc(queue, func(a, b Request) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return queue, err
}

// activateWaiting goes through the queue. A request that has to wait holds up only those of its own transfer.
func (r *Runner) activateWaiting(ctx context.Context, transfers []*plan.Transfer, byOperator bool) (requests []Request, _ error) {
	queue, err := r.queue(ctx, transfers)
	for _, next := range queue {
		t, request := next.Transfer, &next
		awaited := request.Awaits()
		if err == nil && (awaited == "" || byOperator && awaited == "freshet activate "+t.To.Name) {
			request, err = r.activateRequest(ctx, t, request.Number)
		}
		if err != nil {
			break
		}
		requests = append(requests, *request)
	}
	return requests, err
}

func (r *Runner) activateRequest(ctx context.Context, t *plan.Transfer, number int64) (request *Request, err error) {
	err = Warily(func(wary bool) error {
		return r.change(ctx, t, func(b *book) error {
			pending, err := b.find(ctx, IsPending)
			if err != nil {
				return err
			}
			if request, err = b.request(ctx, number); err != nil || request.Status != Waiting || pending[0] != request {
				return err
			}
			return r.takeToStore(ctx, b, request, wary)
		})
	})
	if err != nil || request.Status != Green {
		return request, err
	}
	r.OnChange(t.To.Name)
	if request.Failed+request.Held == 0 {
		return request, nil
	}
	// What stood in front of its held records, or was missing from a lookup, may have changed while it waited.
	if err := errors.Join(r.RetryLookups(ctx, t), r.releaseHeld(ctx, t)); err != nil {
		return nil, err
	}
	return r.Request(ctx, t, number)
}

func (r *Runner) takeToStore(ctx context.Context, b *book, request *Request, wary bool) error {
	records, err := r.standardInput(b.Transfer).extract(ctx, b.tx, "_extracted_records", request.stretch())
	if err != nil {
		return err
	}
	m := r.newMember(b, request, records)
	m.wary, m.useKept = wary, b.Keeps() && request.judged > request.Numbers.After
	m.halts = func(v *errorstack.Verdicts) bool {
		return stops(b.Transfer, request, v.Failed, request.Failed) || holds(b.Transfer, request, v.Failed, 0)
	}
	s := &step{tx: b.tx, members: []*member{m}, origin: store.Origin{
		Input: inputKind(b.Transfer), Span: request.Span, Records: request.Numbers, Extent: request.Extent, ArrivedAt: control.Now(),
	}}
	if err := inTurn(ctx, m.leaveOutKeptBack, s.prepare); err != nil {
		return err
	}
	if m.halted = m.halted || holds(b.Transfer, request, 0, m.survey.warned); !m.halted {
		if err := b.noteBase(ctx, request); err != nil {
			return err
		}
		if err := s.activate(ctx); err != nil {
			return err
		}
	}
	outcome := m.outcome()
	outcome.Warnings = m.survey.warned
	request.forgetWarnings()
	outcome.Add(Counts{Records: m.batch.emptied, Applied: m.batch.emptied})
	request.recount(outcome)
	m.noteWarnings()
	if err := m.stack(ctx, m.batch.table, false); err != nil {
		return err
	}
	if err := m.settle(ctx); err != nil {
		return err
	}
	if m.halted { // if that was for an overflow, the journal has an entry that must not be replayed
		own := fmt.Sprintf("transfer = %d and request = %s", b.ID, sqltext.String(request.ID)) // a dropped transfer may have had the name
		return errors.Join(b.To.Amend(ctx, b.tx, "void = true", own), b.turnRed(ctx, request))
	}
	return r.finish(ctx, b, request, wary)
}

// finish closes a request that has been activated. The records that were mended while it was red become visible with it.
func (r *Runner) finish(ctx context.Context, b *book, request *Request, wary bool) error {
	b.close(request)
	if request.Records == 0 && request.Extent == store.Replacing {
		request.Messages = append(request.Messages, Message{Text: "the load is empty, so no row was deleted"})
	}
	if b.From.Store != nil {
		if _, err := b.tx.Exec(ctx, "delete from "+CopiedTable(b.Transfer)+" where "+request.Numbers.Holds("_record")); err != nil {
			return err
		}
	}
	mended := &retry{Runner: r, transfer: b.Transfer, wary: wary, done: request.Waiting == 0, chosen: func(s errorstack.Stack) string {
		return "select _record from " + s.Table() + " where _state = 'waiting' and " + request.Numbers.Holds("_record")
	}}
	for !mended.done {
		if err := mended.next(ctx, b); err != nil {
			return err
		}
	}
	request.Discarded, request.Waiting = request.Discarded+request.Waiting, 0 // they were erased meanwhile
	return nil
}

// reconsider judges the stacked records of a standard request again, and lets the request go on if that, or an
// operator's release, has ended what kept it red or waiting.
func (r *Runner) reconsider(ctx context.Context, t *plan.Transfer, number int64, release bool) (request *Request, _ error) {
	err := r.change(ctx, t, func(b *book) (err error) {
		if request, err = b.request(ctx, number); err != nil || !request.IsPending() {
			return err
		} else if request.RulesVersion != t.Version {
			return outdatedRequest(t, request)
		}
		if request.Status == Red {
			if err := r.judgeAgain(ctx, b, request); err != nil {
				return err
			}
		}
		request.Released = request.Released || release && (request.Failed == 0 || t.Spec.Errors.Mode != project.Stop)
		if request.Status != Red {
			return nil
		} else if stops(t, request, request.Failed, 0) || holds(t, request, request.Failed, request.Warnings) {
			return b.turnRed(ctx, request)
		}
		request.Status = Open
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r.carryOut(ctx, request)
}

// judgeAgain applies nothing. The entries that pass now wait on the stack for their request's activation.
func (r *Runner) judgeAgain(ctx context.Context, b *book, request *Request) error {
	entries, err := b.entries(ctx, b.Stack(), b.Transfer, request.Numbers.Holds("s._record"), "_retried_entries")
	if err != nil || entries.records == 0 {
		return err
	}
	m := r.newMember(b, request, entries)
	m.whole.numbers, m.halts = request.Numbers, func(*errorstack.Verdicts) bool { return true }
	_, err = m.restate(ctx, func() error { return (&step{tx: b.tx, members: []*member{m}}).prepare(ctx) })
	return err
}

// abandon undoes a transfer's pending requests, from the first that has to start again. Their records are due once more.
func (r *Runner) abandon(ctx context.Context, t *plan.Transfer, differs func(*Request) bool) error {
	queue, err := r.queue(ctx, []*plan.Transfer{t})
	if err != nil || !slices.ContainsFunc(queue, func(request Request) bool { return differs(&request) }) {
		return err
	}
	return r.Engine.Write(ctx, []string{t.To.Name}, func(tx warehouse.Tx) error {
		v, err := r.OpenRevision(ctx, tx, t.To, false)
		if err != nil {
			return err
		}
		b := v.books[t.ID]
		pending, err := b.find(ctx, IsPending)
		if first := slices.IndexFunc(pending, differs); err == nil && first >= 0 {
			pending[first].note("it was started again before it had been activated", pending[first].Records)
			err = v.takeBack(ctx, b, pending[first:], true)
		}
		if err != nil {
			return err
		}
		return v.save(ctx)
	})
}
