package transfer

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/sqltext"
	"freshet/internal/store"
)

// flush runs the lanes that have been gathered, as one step.
func (r *replay) flush(ctx context.Context) error {
	lanes := r.lanes
	if r.lanes = nil; len(lanes) == 0 {
		return nil
	}
	s := &step{tx: r.tx, origin: lanes[0].origin()}
	var from []*lane // of each member
	for i, l := range lanes {
		members, err := r.members(ctx, l, fmt.Sprint("_replayed", i))
		if err != nil {
			return err
		}
		for _, m := range members {
			s.members, from = append(s.members, m), append(from, l)
		}
	}
	if len(lanes) > 1 {
		if err := r.orderTurns(ctx, s, from); err != nil {
			return err
		}
	}
	if err := run(ctx, []*step{s}); err != nil {
		return err
	}
	for i, m := range s.members {
		if err := r.account(ctx, m, from[i].origin()); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) members(ctx context.Context, l *lane, table string) (members []*member, err error) {
	var records batch
	for i, version := range l.versions {
		entry, b := l.entries[i], r.books[version.ID]
		if i == 0 || version.From.Schema.Version != l.versions[i-1].From.Schema.Version {
			if records, err = r.extract(ctx, b, version, entry.Origin, fmt.Sprint(table, "_", i)); err != nil {
				return nil, err
			}
		}
		m := r.newMember(b, r.replayRequest(b), records)
		if entry.Input == store.FromChanges && entry.Extent == store.Full && version.Follows() { // a rebuild's reload
			if m.batch, err = r.withoutDeleted(ctx, version, records, entry.Span.UpTo, entry.Number); err != nil {
				return nil, err
			}
		}
		m.Transfer, m.extent, m.alone, m.wary, m.rival = version, entry.Extent, entry.Alone, r.wary, nil
		m.useKept, m.again = version.Keeps() && !r.today, r.today
		if m.variables, err = r.variables(ctx, version, entry); err != nil {
			return nil, err
		}
		if err := r.checkNumbers(ctx, m, entry.Origin); err != nil {
			return nil, err
		}
		if entry.Input != store.FromErrorStack {
			if err := m.leaveOutKeptBack(ctx); err != nil {
				return nil, err
			}
		}
		members = append(members, m)
	}
	return members, nil
}

// extract loads the records of an activation again, in the form that a version of its transfer reads.
func (r *replay) extract(ctx context.Context, b *book, version *plan.Transfer, origin store.Origin, table string) (batch, error) {
	if err := r.tx.Drop(ctx, table); err != nil {
		return batch{}, err
	}
	if origin.Input == store.FromErrorStack {
		retried := fmt.Sprintf("_outcome = 'retried' and _left_in = %d and %s", numberOf(origin.Request), origin.Records.Holds("s._record"))
		return b.entries(ctx, b.Stack().Archive(), version, retried, table)
	}
	if origin.Records.Len() == 0 {
		return b.entries(ctx, b.Stack().Archive(), version, "false", table)
	}
	from, err := r.inputOf(ctx, version, origin)
	if err != nil {
		return batch{}, err
	}
	records, err := from.extract(ctx, r.tx, table, stretch{origin.Span, origin.Extent, origin.Records.After, origin.Records})
	r.erased = r.erased || records.erased > 0
	return records, err
}

// checkNumbers deals with a change log from which rows have been erased, so that its records have other numbers now.
func (r *replay) checkNumbers(ctx context.Context, m *member, origin store.Origin) error {
	if origin.Input != store.FromChanges || m.batch.numbers == origin.Records {
		return nil
	}
	if r.erased = true; r.today { // whatever was stacked is judged anew
		_, err := m.book.remove(ctx, origin.Records.Holds("s._record"), func(c *Counts) *int64 { return &c.Superseded })
		return err
	}
	keptBack, err := r.tx.Compute(ctx, m.table("kept_back"), m.Stack().KeptBack(origin.Records.Holds("_record")))
	if err == nil && (keptBack > 0 || m.useKept) {
		return r.refuse("rows of store %q have been erased since request %s; run freshet rebuild %s first", m.From.Name, origin.Request, r.Store.Name)
	}
	return err
}

// variables are those of the activation. A rebuild adds the ones that have been declared since.
func (r *replay) variables(ctx context.Context, version *plan.Transfer, entry store.Activation) (Values, error) {
	values, err := parseValues(entry.Variables)
	if err != nil || !r.today {
		return values, err
	}
	if values, err = values.complete(ctx, r.tx, version); err == nil && values.String() != entry.Variables {
		const entries = "transfer = %d and variables = %s and activation >= %d"
		err = r.Store.Amend(ctx, r.tx, "variables = "+sqltext.String(values.String()),
			fmt.Sprintf(entries, entry.Transfer, sqltext.String(entry.Variables), entry.Number))
	}
	return values, err
}

// orderTurns puts the records of several inputs into the order in which they were first activated.
func (r *replay) orderTurns(ctx context.Context, s *step, from []*lane) error {
	const turns = `select %d as _member, _number, activated_at as _turn
		from freshet.activations cross join lateral generate_series(record_after + 1, record_up_to) as numbers(_number)
		where store = %d and transfer = %d and activation between %d and %d and not void and input = '%s'`
	queries := make([]string, len(from))
	for i, l := range from {
		queries[i] = fmt.Sprintf(turns, i, r.Store.ID, s.members[i].ID, l.entries[0].Number, l.last, l.origin().Input)
	}
	s.turns = "_turns"
	_, err := r.tx.Compute(ctx, s.turns, strings.Join(queries, "\nunion all\n"))
	return err
}

// replayRequest is entered in the book only if a record has to be stacked.
func (v *Revision) replayRequest(b *book) *Request {
	if v.replays[b.ID] == nil {
		v.replays[b.ID] = b.draft(Replay)
		b.close(v.replays[b.ID])
	}
	return v.replays[b.ID]
}

// account stacks the records that do not pass any more: what they were filled from is gone, or the rules have changed.
func (r *replay) account(ctx context.Context, m *member, origin store.Origin) error {
	if m.verdicts.Any() {
		b, records := m.book, m.batch
		if m.From.Schema.Version != b.From.Schema.Version {
			var err error
			if records, err = r.extract(ctx, b, b.Transfer, origin, "_replayed_today"); err != nil {
				return err
			}
		}
		// They may have been applied by a retry. Their own requests go on counting them as that.
		if _, err := b.Stack().Archive().Remove(ctx, r.tx, errorstack.Among(m.verdictTable)); err != nil {
			return err
		}
		outcome := m.outcome()
		outcome = Counts{Failed: outcome.Failed, Held: outcome.Held, Superseded: outcome.Superseded}
		outcome.Records, r.Stacked = outcome.Failed+outcome.Held+outcome.Superseded, r.Stacked+outcome.Failed+outcome.Held
		m.request.Add(outcome)
		b.enter(m.request)
		if err := m.stack(ctx, records.table, false); err != nil {
			return err
		}
	}
	return m.settle(ctx)
}
