package transfer

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
)

// Replay ends a revision. It takes the store back to before the first activation that is affected, runs the later ones
// again under the rules of their time, and activates the difference under the name of a request.
func (v *Revision) Replay(ctx context.Context, request string) (counts store.Counts, err error) {
	origin := store.Origin{Request: request, Input: store.ByRevision, ArrivedAt: control.Now()}
	switch {
	case v.base == unaffected:
	case !slices.Contains(v.removals, ""):
		origin.Span.After = v.base
		counts, err = v.Store.Remove(ctx, v.tx, "("+strings.Join(v.removals, ") or (")+")", origin)
	default:
		if origin.Span.After, err = v.Store.StartOfReplay(ctx, v.tx, v.base); err != nil {
			return counts, err
		}
		counts, err = v.Store.Revise(ctx, v.tx, func(was store.State) ([]store.Origin, error) {
			if origin.Span.After < was.PrunedUpTo {
				return nil, v.refuse("its history from then has been pruned")
			} else if origin.Span.After < was.ForgottenUpTo {
				return nil, v.refuse(inputPruned)
			}
			if err := v.rewind(ctx, origin.Span.After); err != nil {
				return nil, err
			}
			return []store.Origin{origin}, (&replay{Revision: v, was: was}).run(ctx, origin.Span.After)
		})
	}
	if err != nil {
		return counts, err
	}
	return counts, v.save(ctx)
}

const inputPruned = "records that it was loaded from have been pruned"

func (v *Revision) refuse(format string, args ...any) error {
	remedy, into := "send corrections, or reload its source with freshet load --full", v.Plan.Into(v.Store)
	switch {
	case len(into) == 1 && into[0].Follows() && into[0].Subtracts():
		remedy = "run freshet rebuild " + v.Store.Name
	case len(into) > 0 && !slices.ContainsFunc(into, func(t *plan.Transfer) bool { return t.From.Source != nil }):
		remedy = "correct them upstream, or drop the store and let it fill again"
	case slices.ContainsFunc(into, func(t *plan.Transfer) bool { return t.From.Name != into[0].From.Name }):
		remedy = "send corrections, or reload each of its sources with freshet load --full"
	}
	return problem.New(problem.Conflict, "store %q cannot be computed again, because %s; to put its rows right, %s",
		v.Store.Name, fmt.Sprintf(format, args...), remedy)
}

func (v *Revision) rewind(ctx context.Context, base int64) error {
	for _, b := range v.eachBook() {
		rewind := statements.Render("rewind recalled", struct {
			Table string
			Base  int64
		}{RecalledTable(b.ID), base})
		if _, err := v.tx.Exec(ctx, rewind); err != nil {
			return err
		}
	}
	return v.Store.Rewind(ctx, v.tx, base)
}

// replay goes through the journal. How records are cut into batches does not change the rows, so it takes the many small
// activations of real time in a few large steps.
type replay struct {
	*Revision
	was   store.State
	today bool // the rules are not those of their time
	// starts has, by transfer, the activation up to which its entries are passed over.
	starts map[int]int64

	lanes  []*lane // what the next step takes
	erased bool    // some of the records so far have been
}

// lane is activations that took one stretch of one input, through the same versions of the same transfers.
type lane struct {
	entries  []store.Activation // the first, one for each transfer; their origins are widened to cover the others
	versions []*plan.Transfer
	last     int64 // the number of the last
}

func (r *replay) run(ctx context.Context, after int64) error {
	const entriesAtOnce = 5000
	var together []store.Activation // siblings' entries of one commit
	for numbers := (store.Range{After: after, UpTo: r.was.LastActivation}); numbers.Len() > 0; {
		entries, err := r.Store.Journal(ctx, r.tx, numbers, entriesAtOnce)
		if err != nil {
			return err
		} else if len(entries) == 0 {
			break
		}
		for _, entry := range entries {
			if len(together) > 0 && (!entry.ActivatedAt.Equal(together[0].ActivatedAt) || entry.Records != together[0].Records ||
				entry.Span != together[0].Span || entry.Input != together[0].Input) {
				if err := r.take(ctx, together); err != nil {
					return err
				}
				together = nil
			}
			if numbers.After = entry.Number; !entry.Void && entry.Number > r.starts[entry.Transfer] {
				together = append(together, entry)
			}
		}
	}
	if len(together) > 0 {
		if err := r.take(ctx, together); err != nil {
			return err
		}
	}
	return r.flush(ctx)
}

func (r *replay) take(ctx context.Context, entries []store.Activation) error {
	switch entry := entries[0]; entry.Input {
	case store.ByRevision, store.ByErasure:
		return nil
	case store.ErasedElsewhere:
		if err := r.flush(ctx); err != nil || r.today || !r.erased {
			return err
		}
		return problem.New(problem.Conflict, "records that store %q had from then have been erased for another store, and "+
			"their rows would go too; erase those here as well, or run freshet rebuild %[1]s first", r.Store.Name)
	case store.ByDelete:
		if entry.Changes > 0 && entry.Number <= r.was.PrunedUpTo {
			return r.refuse("the rows that were deleted by command on %s have been pruned from its history", entry.ActivatedAt.Format(time.DateOnly))
		}
		err := r.flush(ctx)
		if err == nil && entry.Changes > 0 {
			err = r.Store.RemoveAgain(ctx, r.tx, entry.Number)
		}
		return err
	}
	next, err := r.lane(entries)
	if err != nil || len(next.entries) == 0 || r.join(next) {
		return err
	}
	err = r.flush(ctx)
	r.lanes = []*lane{next}
	return err
}

func (r *replay) lane(entries []store.Activation) (*lane, error) {
	l := &lane{last: entries[len(entries)-1].Number}
	for _, entry := range entries {
		history := r.Histories[entry.Transfer]
		if history == nil {
			return nil, r.refuse("the transfer of request %s has been dropped", entry.Request)
		}
		version, err := history.Current, error(nil)
		if !r.today {
			if version, err = history.Version(entry.RulesVersion); err != nil {
				return nil, err
			}
		}
		l.entries, l.versions = append(l.entries, entry), append(l.versions, version)
	}
	return l, nil
}

// join adds a lane to the next step, if the step can take it.
func (r *replay) join(next *lane) bool {
	records := next.origin().Records.Len()
	for _, l := range r.lanes {
		records += l.origin().Records.Len()
	}
	if records*int64(len(r.Store.Fields))*bytesPerField > 2*r.BatchSize && len(r.lanes) > 0 {
		return false
	}
	i := slices.IndexFunc(r.lanes, func(l *lane) bool { return l.isContinuedBy(next) })
	if i >= 0 && next.origin().Input == store.FromChanges && r.lanes[i].origin().Request != next.origin().Request {
		return false // where changes have been erased, the others would move up into the numbers of an earlier request
	}
	interleaves := len(r.lanes) > 1 || len(r.lanes) == 1 && i < 0
	for j, l := range r.lanes {
		if interleaves && j != i && !l.mixesWith(next) {
			return false
		}
	}
	if i < 0 {
		r.lanes = append(r.lanes, next)
		return true
	}
	for j := range next.entries {
		widened := &r.lanes[i].entries[j]
		widened.Span.UpTo, widened.Records.UpTo = next.origin().Span.UpTo, next.origin().Records.UpTo
	}
	r.lanes[i].last = next.last
	return true
}

func (l *lane) origin() store.Origin { return l.entries[0].Origin }

// isPlain reports whether the lane is an ordinary run of records.
func (l *lane) isPlain() bool {
	o := l.origin()
	return (o.Input == store.FromStaging || o.Input == store.FromChanges) && o.Extent == store.Delta && !o.Alone && o.Variables == ""
}

func (l *lane) isContinuedBy(next *lane) bool {
	a, b := l.origin(), next.origin()
	return l.isPlain() && next.isPlain() && slices.Equal(l.versions, next.versions) && a.Records.UpTo == b.Records.After &&
		(a.Span.UpTo == b.Span.After || a.Input == store.FromChanges && a.Span.UpTo < b.Span.After)
}

// mixesWith reports whether two lanes can be folded in one activation. Neither may read the store while it is evaluated.
func (l *lane) mixesWith(other *lane) bool {
	for _, ours := range l.versions {
		for _, theirs := range other.versions {
			if ours.ID == theirs.ID || readsStore(ours) || readsStore(theirs) || !reflect.DeepEqual(ours.Target().Version, theirs.Target().Version) {
				return false
			}
			for _, rule := range ours.Rules {
				if same := theirs.Rule(rule.Field); same != nil && same.Aggregation != rule.Aggregation {
					return false
				}
			}
		}
	}
	return l.isPlain() && other.isPlain()
}

func readsStore(t *plan.Transfer) bool { return t.From.Partial() || t.Leaves() }
