package transfer

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// ForErasure is the request of a rebuild that may keep nothing of the rows as they were.
const ForErasure = "erase"

// Rebuild is Replay from the very start, under today's rules and lookups. Transfers that have left the project are left
// out. From then on the journal says that these rules ran, so that a later undo does not bring back the old ones.
func (v *Revision) Rebuild(ctx context.Context, request string) (store.Counts, error) {
	counts, err := v.Store.Revise(ctx, v.tx, func(was store.State) (origins []store.Origin, err error) {
		reloads, err := v.amendJournal(ctx, was)
		if err != nil {
			return nil, err
		}
		start, starts, err := v.startOfRebuild(ctx, was)
		if err != nil {
			return nil, err
		}
		if err := v.rewind(ctx, 0); err != nil {
			return nil, err
		}
		if err := (&replay{Revision: v, was: was, today: true, starts: starts}).run(ctx, start); err != nil {
			return nil, err
		}
		for _, reload := range reloads {
			origin, err := v.reload(ctx, reload.book, reload.position)
			if origins = append(origins, origin); err != nil {
				return nil, err
			}
		}
		if request != ForErasure {
			if err := v.Store.KeepRetired(ctx, v.tx, was); err != nil {
				return nil, err
			}
		}
		return append(origins, store.Origin{
			Request: request, Input: store.ByRevision, Span: store.Range{After: start}, ArrivedAt: control.Now(),
		}), v.Store.Amend(ctx, v.tx, "void = true", fmt.Sprintf("input = '%s'", store.ErasedElsewhere))
	})
	if err != nil {
		return counts, err
	}
	return counts, inTurn(ctx, v.save, func(ctx context.Context) error { return v.Store.MarkCurrent(ctx, v.tx) })
}

// reload is a transfer that takes the rows which its store had at a position, in place of all the changes up to there.
type reload struct {
	book     *book
	position int64
}

func (v *Revision) amendJournal(ctx context.Context, was store.State) (reloads []reload, _ error) {
	present := "0"
	for _, t := range v.Plan.Into(v.Store) {
		b := v.books[t.ID]
		present += fmt.Sprint(", ", t.ID)
		if err := v.Store.Amend(ctx, v.tx, fmt.Sprint("rules_version = ", t.Version), fmt.Sprint("transfer = ", t.ID)); err != nil {
			return nil, err
		}
		if !t.Follows() {
			continue
		}
		reach, err := v.log(t).reach(ctx, v.tx)
		if err != nil {
			return nil, err
		}
		renumbered, err := v.isRenumbered(ctx, t)
		if err != nil {
			return nil, err
		} else if whole := reach.After == 0 && was.ForgottenUpTo == 0 && !renumbered; !t.Subtracts() && (!t.Keyed || whole) {
			continue
		}
		position, err := v.startAfresh(ctx, b)
		if t.IsRealtime() {
			position = reach.UpTo
		}
		if err != nil {
			return nil, err
		} else if position > 0 {
			reloads = append(reloads, reload{b, max(position, reach.After)})
		}
	}
	for _, b := range v.eachBook() {
		if v.Histories[b.ID].Current == nil { // if it comes back, it has everything to deliver
			if _, err := v.startAfresh(ctx, b); err != nil {
				return nil, err
			}
		}
	}
	return reloads, v.Store.Amend(ctx, v.tx, "void = true", "transfer not in ("+present+")")
}

// isRenumbered reports whether a transfer has kept rows or stack entries under numbers that an erasure from its input
// may have moved. No undo could replay those.
func (v *Revision) isRenumbered(ctx context.Context, t *plan.Transfer) (bool, error) {
	erased, err := t.From.Store.HasErased(ctx, v.tx)
	if err != nil || !erased || t.Keeps() {
		return erased, err
	}
	keptBack, err := v.tx.Compute(ctx, "_kept_back", t.Stack().KeptBack("true"))
	return keptBack > 0, err
}

// startAfresh undoes all of a transfer's requests, and gives the position that the activated ones had reached.
func (v *Revision) startAfresh(ctx context.Context, b *book) (position int64, err error) {
	requests, err := b.find(ctx, "status <> 'undone' and kind <> 'replay'")
	if position = b.Reached; err != nil || len(requests) == 0 {
		return position, err
	}
	if i := slices.IndexFunc(requests, (*Request).IsPending); i >= 0 {
		position = requests[i].reachedBefore
	}
	if err := v.forget(ctx, b, store.Range{UpTo: b.Records}); err != nil {
		return 0, err
	}
	for _, request := range requests {
		v.markUndone(b, request)
	}
	b.Reached, b.Records, v.Outcome = 0, 0, Outcome{}
	return position, v.Store.Amend(ctx, v.tx, "void = true", fmt.Sprint("transfer = ", b.ID))
}

// startOfRebuild gives the activation after which the journal is replayed, and for each transfer the one after which its
// own entries are.
func (v *Revision) startOfRebuild(ctx context.Context, was store.State) (start int64, starts map[int]int64, _ error) {
	starts = map[int]int64{}
	for _, t := range v.Plan.Into(v.Store) {
		requests, err := v.books[t.ID].find(ctx, "kind in ('realtime', 'standard') and status <> 'undone'")
		requests = slices.DeleteFunc(requests, func(r *Request) bool { return r.Status == Undone || r.IsPending() || r.Records == 0 })
		if err == nil && len(requests) > 0 {
			starts[t.ID], err = v.startOf(ctx, t, requests, was)
		}
		if err != nil {
			return 0, nil, err
		}
	}
	if len(starts) > 0 {
		start = slices.Min(slices.Collect(maps.Values(starts)))
	}
	return start, starts, nil
}

// startOf gives the activation from which on a transfer's input is whole. Where it has been pruned, a load that replaced
// all the transfer's rows makes up for what came before. The replay still starts as early as it can, since an undo of
// that load brings the earlier ones back, and they have to be under today's rules.
func (v *Revision) startOf(ctx context.Context, t *plan.Transfer, requests []*Request, was store.State) (_ int64, err error) {
	latest := 0
	for i, request := range requests {
		if request.replacedAll() {
			latest = i
		}
	}
	for i, request := range requests[:latest+1] {
		if i > 0 && request.Extent != store.Replacing || i < latest && request.base < max(was.PrunedUpTo, was.ForgottenUpTo) {
			continue
		}
		if err = v.canStartAt(ctx, t, request, was); err == nil && i == 0 {
			return 0, nil
		} else if err == nil {
			return request.base, nil
		}
	}
	return 0, err
}

// replacedAll reports whether the request has left no earlier row in place. It spares those of the records that were
// stacked, or that a filter with variables left out.
func (r *Request) replacedAll() bool {
	spared := r.Failed+r.Held+r.Superseded+r.Discarded > 0 || r.Transfer.OnlySelects() && r.Filtered > 0
	return r.Extent == store.Replacing && r.Status != Red && (!spared || r.Transfer.Accumulates())
}

func (v *Revision) canStartAt(ctx context.Context, t *plan.Transfer, request *Request, was store.State) error {
	if request.base < was.ForgottenUpTo {
		return v.refuse(inputPruned)
	}
	origin := store.Origin{Request: request.ID, Input: inputKind(t), Span: request.Span, Records: request.Numbers, Extent: request.Extent}
	_, err := v.inputOf(ctx, t, origin)
	return err
}

func (v *Revision) reload(ctx context.Context, b *book, position int64) (store.Origin, error) {
	request, table := b.draft(Standard), fmt.Sprint("_reloaded", b.ID)
	request.Span, request.Extent, request.reachedBefore = store.Range{UpTo: position}, store.Full, 0
	records, err := v.log(b.Transfer).extract(ctx, v.tx, table, stretch{span: request.Span, extent: store.Full})
	if err == nil {
		request.Variables, err = Values{}.complete(ctx, v.tx, b.Transfer)
	}
	if err == nil {
		records, err = v.withoutDeleted(ctx, b.Transfer, records, position, math.MaxInt64)
	}
	if err != nil {
		return store.Origin{}, err
	}
	request.Numbers, b.Reached, b.Records = records.numbers, position, records.numbers.UpTo
	b.enter(request)
	m := v.newMember(b, request, records)
	m.wary = v.wary
	s := &step{tx: v.tx, members: []*member{m}, origin: store.Origin{
		Input: store.FromChanges, Span: request.Span, Records: request.Numbers, Extent: store.Full, ArrivedAt: control.Now(),
	}}
	if err := inTurn(ctx, s.prepare, s.activate, m.account); err != nil {
		return store.Origin{}, err
	}
	v.Stacked += request.Failed + request.Held
	b.close(request)
	return s.origins()[0], nil
}

// withoutDeleted is for records that are the rows which a transfer's input had at a position. It leaves out those that
// were deleted here by command, before an activation, and have not changed upstream since.
func (v *Revision) withoutDeleted(ctx context.Context, t *plan.Transfer, records batch, position, before int64) (batch, error) {
	if !t.Keyed || t.Subtracts() || t.KeyRules() == nil {
		return records, nil
	}
	table, dialect := fmt.Sprint("_deleted", t.ID, "_", before), v.tx.Dialect()
	const deleted = `select distinct i._record
		from (
			select activation, input, max(case when transfer = %d then input_up_to end) over (order by activation) as reached
			from freshet.activations where store = %d and activation < %d
		) a
		join %s gone on gone._closed = a.activation and a.input = '%s'
		join (%s) r on %s
		join %s i on i._record = r._record
		join %s up on %s and up._opened <= least(a.reached, %d) and (up._closed = 0 or up._closed > %[11]d)
		where a.reached is not null`
	count, err := v.tx.Compute(ctx, table, fmt.Sprintf(deleted, t.ID, v.Store.ID, before, v.Store.Versions(), store.ByDelete,
		Results(dialect, t, t.KeyRules(), nil, records.table), v.Store.Matching(dialect, "r", "gone", t.To.Key),
		records.table, t.From.Store.Versions(), t.From.Store.Matching(dialect, "up", "i", t.From.Schema.Key), position))
	if err != nil || count == 0 {
		return records, err
	}
	records.overtaken += count
	return records.where(ctx, v.tx, "_record not in (select _record from "+table+")")
}

// rebuildSums rebuilds a store whose sums were made under other rules than those that would subtract from them.
func (r *Runner) rebuildSums(ctx context.Context, target *store.Store) error {
	err := Warily(func(wary bool) error {
		return r.Engine.Write(ctx, []string{target.Name}, func(tx warehouse.Tx) error {
			if state, err := target.State(ctx, tx); err != nil || state.Outdated != store.OldSums {
				return err
			}
			v, err := r.OpenRevision(ctx, tx, target, wary)
			if err == nil {
				_, err = v.Rebuild(ctx, "rebuild")
			}
			return err
		})
	})
	r.OnChange(target.Name)
	return err
}

// inputOf gives the input from which an activation's records can be extracted again, unless they are gone.
func (v *Revision) inputOf(ctx context.Context, version *plan.Transfer, origin store.Origin) (input, error) {
	var from input = copiedInput{version}
	needed := origin.Records.UpTo - 1 // copies are pruned by whole requests, and single ones may have been erased
	switch {
	case origin.Input == store.FromExtract:
	case version.From.Source == nil && version.From.Store == nil:
		return nil, v.refuse("%q has been dropped", version.From.Name)
	case origin.Input == store.FromChanges && origin.Extent != store.Delta:
		from, needed = v.log(version), origin.Span.UpTo
	default:
		from, needed = v.log(version), origin.Span.After
	}
	reach, err := from.reach(ctx, v.tx)
	gone := needed < reach.After || needed > reach.UpTo
	if origin.Input == store.FromExtract {
		gone = needed < reach.After || origin.Records.After > reach.UpTo || reach.Len() == 0
	}
	if err == nil && gone {
		err = v.refuse("the records of request %s have been pruned from %q", origin.Request, version.From.Name)
	}
	return from, err
}
