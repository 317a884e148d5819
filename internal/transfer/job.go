package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// errTooLong has a job done again, with half its batch.
var errTooLong = errors.New("the batch has to be cut shorter")

// job takes what is waiting, in one transaction. The sources of a stream are all taken up to the same seal, so their
// stores show one committed state of their database.
type job struct {
	*Runner
	pace Pace
	// leadersFirst takes turns, so that transfers that are far behind and those that are up to date all get on.
	leadersFirst bool
	limit        int64 // the last seal to take; 0 for none
	wary         bool  // see member.wary

	books  []*book
	tracks []*track
	half   int64 // the seal with which the first half of the batch ends; 0 if it cannot be cut
	steps  []*step
	Rest
}

func (j *job) run(ctx context.Context, tx warehouse.Tx, transfers []*plan.Transfer) (err error) {
	j.Red = map[*plan.Transfer]string{}
	if j.books, err = openBooks(ctx, tx, transfers...); err != nil {
		return err
	}
	stirred, err := j.openTracks(ctx)
	if err != nil {
		return err
	}
	for _, t := range stirred {
		if err := t.offer(ctx, tx, j); err != nil {
			return Blamed(err, t.transfers()...)
		}
	}
	if err := j.take(ctx, tx, j.bound(stirred)); err != nil {
		return err
	}
	for _, t := range stirred {
		for _, b := range t.books {
			if err := j.close(ctx, t, b); err != nil {
				return Blamed(err, b.Transfer)
			}
		}
	}
	for _, b := range j.books {
		if b.RedRequest > 0 {
			j.Red[b.Transfer] = RequestID(b.Transfer, b.RedRequest)
		}
	}
	return nil
}

// openTracks sorts the books by their input, and gives the tracks in which there may be something to do.
func (j *job) openTracks(ctx context.Context) (stirred []*track, _ error) {
	byName := map[string]*track{}
	for _, b := range j.books {
		if byName[b.From.Name] == nil {
			byName[b.From.Name] = &track{name: b.From.Name, input: j.log(b.Transfer), head: math.MaxInt64}
			j.tracks = append(j.tracks, byName[b.From.Name])
		}
		byName[b.From.Name].books = append(byName[b.From.Name].books, b)
	}
	if len(j.tracks) == 1 {
		return j.tracks, nil
	}
	heads, err := j.Staging.Heads(ctx)
	for _, t := range j.tracks {
		if t.head = heads[t.name]; t.isBehind(t.head) || !j.pace.Quiet(t.name) {
			stirred = append(stirred, t)
		}
	}
	return stirred, err
}

// bound cuts the tracks' offers down to one batch, and gives the tracks that have a part in it.
func (j *job) bound(tracks []*track) []*track {
	tracks = slices.DeleteFunc(slices.Clone(tracks), func(t *track) bool { return len(t.cuts) == 0 })
	front := slices.MaxFunc(j.books, func(a, b *book) int { return cmp.Compare(a.seal, b.seal) }).seal
	leaders := slices.DeleteFunc(slices.Clone(tracks), func(t *track) bool { return t.cuts[0].seal <= front })
	if j.leadersFirst && len(leaders) > 0 {
		tracks = leaders
	}
	var cuts []cut
	last := cmp.Or(j.limit, math.MaxInt64)
	for _, t := range tracks {
		if cuts = append(cuts, t.cuts...); t.cuts[len(t.cuts)-1].position < t.head {
			last = min(last, t.cuts[len(t.cuts)-1].seal)
		}
	}
	slices.SortFunc(cuts, func(a, b cut) int { return cmp.Compare(a.seal, b.seal) })
	var seals []int64
	var size int64
	for _, c := range cuts {
		if size += c.size; len(seals) > 0 && c.seal == seals[len(seals)-1] {
			continue
		} else if len(seals) > 0 && (c.seal > last || size > j.BatchSize) {
			break
		}
		seals = append(seals, c.seal)
	}
	if len(seals) > 1 {
		j.half = seals[len(seals)/2-1]
	}
	return slices.DeleteFunc(tracks, func(t *track) bool {
		t.cuts = slices.DeleteFunc(t.cuts, func(c cut) bool { return c.seal > seals[len(seals)-1] })
		return len(t.cuts) == 0
	})
}

func (j *job) take(ctx context.Context, tx warehouse.Tx, tracks []*track) error {
	members := map[*book]*member{}
	origins := map[string]store.Origin{}
	for i, t := range tracks {
		extracted, origin, err := t.extract(ctx, tx, fmt.Sprint("_extracted", i, "_records"))
		if origins[t.name] = origin; err != nil {
			return Blamed(err, t.transfers()...)
		}
		for _, b := range t.due {
			b.Reached, b.Records, b.seal = origin.Span.UpTo, extracted.numbers.UpTo, t.cuts[len(t.cuts)-1].seal
			if extracted.numbers.Len() == 0 {
				continue
			}
			request, err := b.realtimeRequest(ctx, t.cuts[0].sourceRequest, origin, extracted.shift)
			if err != nil {
				return Blamed(err, b.Transfer)
			}
			m := j.newMember(b, request, extracted)
			m.alone, m.wary, m.extent = t.alone, j.wary, origin.Extent
			m.halts = func(v *errorstack.Verdicts) bool { return exceeded(m.Spec.Errors, v.Failed, m.request.Failed) }
			members[b] = m
		}
	}
	for _, b := range j.books { // in the plan's order, so that a lookup sees the rest of its source transaction
		if m := members[b]; m != nil {
			j.join(m, origins[b.From.Name])
		}
	}
	if err := run(ctx, j.steps); err != nil {
		return err
	}
	for _, s := range j.steps {
		for _, m := range s.members {
			if m.halted && j.half > 0 { // what came before the push with the bad record is loaded
				return errTooLong
			}
			if err := m.account(ctx); err != nil {
				return Blamed(err, m.Transfer)
			}
		}
	}
	return nil
}

func (j *job) join(m *member, origin store.Origin) {
	for _, s := range j.steps {
		if s.store() == m.To && s.members[0].From.Name == m.From.Name {
			s.members = append(s.members, m)
			return
		}
	}
	j.steps = append(j.steps, &step{tx: m.tx, members: []*member{m}, origin: origin})
}

// close ends a book's request if its time has come, and saves the book.
func (j *job) close(ctx context.Context, t *track, b *book) error {
	end, err := b.closeIfEnded(ctx, t.input)
	if err != nil {
		return err
	}
	if !end.IsZero() && (j.Deadline.IsZero() || end.Before(j.Deadline)) {
		j.Deadline = end
	}
	return b.save(ctx)
}

// account stacks the records that were kept back, and counts all of them in the request.
func (m *member) account(ctx context.Context) error {
	m.request.Add(m.outcome())
	m.request.Add(Counts{
		Records: m.batch.withdrawn + m.batch.erased + m.batch.overtaken + m.batch.emptied, Applied: m.batch.emptied,
		Undone: m.batch.withdrawn, Discarded: m.batch.erased, Filtered: m.batch.overtaken,
	})
	if err := m.stack(ctx, m.batch.table, m.halted); err != nil {
		return err
	}
	if m.halted {
		m.book.RedRequest = m.request.Number
		m.request.stop(m.verdicts.Recent)
	} else {
		m.noteWarnings()
	}
	return m.settle(ctx)
}
