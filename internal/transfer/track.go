package transfer

import (
	"cmp"
	"context"
	"slices"

	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// track is the transfers of one input within a job.
type track struct {
	name  string
	input log
	books []*book
	head  int64

	// What some of them could take in one activation:
	due    []*book
	alone  bool // see member.alone
	extent store.Extent
	cuts   []cut
}

func (t *track) transfers() (all []*plan.Transfer) {
	for _, b := range t.books {
		all = append(all, b.Transfer)
	}
	return all
}

func (t *track) isBehind(position int64) bool {
	return slices.ContainsFunc(t.books, func(b *book) bool { return b.RedRequest == 0 && b.Reached < position })
}

// offer finds what the track could take: cuts of one source request, or one cut that has to be taken whole.
func (t *track) offer(ctx context.Context, tx warehouse.Tx, j *job) error {
	reach, err := t.input.reach(ctx, tx)
	if err != nil {
		return err
	}
	for _, b := range t.books {
		if b.Reached > reach.UpTo {
			return foreignPosition(b, reach.UpTo)
		}
		if b.Reached, err = j.passGap(ctx, b, b.Reached, reach); err != nil {
			return Blamed(err, b.Transfer)
		}
	}
	t.head = min(t.head, reach.UpTo, cmp.Or(j.pace.UpTo(), reach.UpTo))
	upTo := t.choose(j.leadersFirst)
	if len(t.due) == 0 {
		return nil
	}
	whole := store.Range{After: t.due[0].Reached, UpTo: upTo}
	span, extent, err := t.input.part(ctx, whole)
	if t.extent = extent; err != nil {
		return err
	} else if t.alone && span != whole { // in one go across full loads too: the last of them and all after it replace
		span, t.extent = whole, store.Replacing
	}
	if t.cuts, err = t.input.cuts(ctx, tx, span); err != nil {
		return err
	}
	if t.alone || t.extent != store.Delta {
		t.cuts = []cut{joined(t.cuts, span.UpTo)}
	}
	t.cuts = slices.DeleteFunc(t.cuts, func(c cut) bool { return c.sourceRequest != t.cuts[0].sourceRequest })
	return nil
}

// joined makes one cut of several.
func joined(cuts []cut, position int64) cut {
	whole := cut{position: position, seal: cuts[len(cuts)-1].seal, sourceRequest: cuts[0].sourceRequest, arrivedAt: cuts[0].arrivedAt}
	for _, c := range cuts {
		if whole.size += c.size; c.arrivedAt.Before(whole.arrivedAt) {
			whole.arrivedAt = c.arrivedAt
		}
	}
	return whole
}

// choose picks transfers that are at one position, and says how far they may go: to the next ones, which they then join.
func (t *track) choose(leadersFirst bool) (upTo int64) {
	running := slices.DeleteFunc(slices.Clone(t.books), func(b *book) bool { return b.RedRequest > 0 })
	// A transfer that is behind those with which it shares rows catches up first, and in one go. In several, it would
	// write over what they have made of later records.
	for _, b := range running {
		for _, other := range running {
			if b.Shares() && slices.Contains(b.Siblings, other.Transfer) && other.Reached > b.Reached {
				t.due, t.alone = []*book{b}, true
				return other.Reached
			}
		}
	}
	due := slices.DeleteFunc(slices.Clone(running), func(b *book) bool { return b.Reached >= t.head })
	if len(due) == 0 {
		return 0
	}
	byPosition := func(a, b *book) int { return cmp.Compare(a.Reached, b.Reached) }
	from := slices.MinFunc(due, byPosition).Reached
	if leadersFirst {
		from = slices.MaxFunc(due, byPosition).Reached
	}
	upTo = t.head
	for _, b := range running {
		if b.Reached > from {
			upTo = min(upTo, b.Reached)
		}
	}
	t.due = slices.DeleteFunc(due, func(b *book) bool { return b.Reached != from })
	return upTo
}

// extract loads the records of the cuts into a work table.
func (t *track) extract(ctx context.Context, tx warehouse.Tx, table string) (batch, store.Origin, error) {
	whole := joined(t.cuts, t.cuts[len(t.cuts)-1].position)
	origin := store.Origin{
		Input: inputKind(t.due[0].Transfer), Span: store.Range{After: t.due[0].Reached, UpTo: whole.position}, Extent: t.extent,
		ArrivedAt: whole.arrivedAt,
	}
	taken := slices.MaxFunc(t.due, func(a, b *book) int { return cmp.Compare(a.Records, b.Records) }).Records
	extracted, err := t.input.extract(ctx, tx, table, stretch{span: origin.Span, extent: origin.Extent, taken: taken})
	origin.Records = extracted.numbers
	return extracted, origin, err
}
