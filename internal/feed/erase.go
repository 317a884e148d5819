package feed

import (
	"context"
	"fmt"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// An erasure leaves nothing in the change log. So the keys of the versions that subscribers may have been given are kept
// in a table of their own, until each has confirmed their deletes. They also mark the gaps in the stretches that were
// cut before, which keeps every offset right.

// erasure is a row of freshet.erasures: what one subscriber is owed.
type erasure struct {
	store           int
	subscriber      int64
	Activation      int64
	started, served int64 // see subscriber
	// Restates is true if the rows stay, without some of their values. They follow their deletes as new ones.
	Restates bool
}

// Table has the _opened, _closed and Identity of the versions. Its name has it dropped with the store.
func (e erasure) Table() string {
	return fmt.Sprintf("freshet.store_%d_erased_%d", e.store, e.Activation)
}

// Had is the condition that the subscriber may have been given a version.
func (e erasure) Had() string {
	return fmt.Sprintf("(_opened <= %d and (_closed = 0 or _closed > %d))", e.served, e.started)
}

func selectErasures(ctx context.Context, from control.Reader, where string, args ...any) ([]erasure, error) {
	const query = "select store, subscriber, activation, started, served, restates from freshet.erasures "
	return control.Collect(ctx, control.Select(from, query+where, args...), func(e *erasure) []any {
		return []any{&e.store, &e.subscriber, &e.Activation, &e.started, &e.served, &e.Restates}
	})
}

func erasuresOf(ctx context.Context, from control.Reader, who *subscriber) ([]erasure, error) {
	return selectErasures(ctx, from, "where subscriber = $1", who.id)
}

// due counts the records that some activations have for a subscriber, and gives the time of the first.
func due(ctx context.Context, from control.Reader, of *store.Store, who *subscriber, numbers store.Range) (records int64, since time.Time, err error) {
	const query = `select cast(coalesce(sum(records), 0) as bigint), min(due_at) from (
			select changes as records, activated_at as due_at from freshet.activations where store = %d and %s and changes > 0
			union all
			select records, erased_at from freshet.erasures where subscriber = %d and %[2]s
		) due`
	if numbers.Len() > 0 {
		err = control.Select(from, fmt.Sprintf(query, of.ID, numbers.Holds("activation"), who.id)).Into(ctx, &records, control.Time(&since))
	}
	return records, since, err
}

// Pause waits for the reads under way, and holds new ones until resume. An erasure needs that, so that it knows what each
// subscriber has been given, and no page is served from before it.
func (s *Service) Pause(ctx context.Context) (resume func(), _ error) {
	if err := s.turns.Acquire(ctx, allTurns); err != nil {
		return nil, err
	}
	held, err := s.db.Hold(ctx, control.Lock{Name: allFeeds})
	if err != nil {
		s.turns.Release(allTurns)
		return nil, err
	}
	return func() {
		_ = held.Release() // a transaction that it has guarded would have been lost with it
		s.turns.Release(allTurns)
		s.member.Tell(topicErased, "")
	}, nil
}

// Erase has take remove or blank the versions s of a store that meet a condition, and sees to it that the subscribers
// follow. It names those for whom keys are kept. It needs a Pause.
func (s *Service) Erase(ctx context.Context, tx warehouse.Tx, from *store.Store, condition string, restates bool, take func() error) (waiting []string, _ error) {
	subscribers, err := s.subscribersOf(ctx, tx, from)
	if err != nil {
		return nil, err
	} else if len(subscribers) == 0 {
		return nil, take()
	}
	s.dropSpools(time.Now())
	identity := strings.Join(from.Identity(), ", ")
	if _, err := tx.Compute(ctx, "_unfed", fmt.Sprintf("select _opened, _closed, %s from %s s where %s", identity, from.Versions(), condition)); err != nil {
		return nil, err
	}
	before, err := from.State(ctx, tx)
	if err == nil {
		err = take()
	}
	if err != nil {
		return nil, err
	}
	if after, err := from.State(ctx, tx); err != nil || after.LastActivation == before.LastActivation {
		return nil, err
	}
	e := erasure{store: from.ID, Activation: before.LastActivation + 1}
	script, had := "", []string{}
	for _, who := range subscribers {
		var keys int64
		e.started, e.served = who.started, who.served
		count := fmt.Sprintf("select count(*) from (select distinct %s from _unfed where %s) keys", identity, e.Had())
		if err := control.Select(tx, count).Into(ctx, &keys); err != nil {
			return nil, err
		} else if keys > 0 {
			script += fmt.Sprintf("insert into freshet.erasures values (%d, %d, %d, %d, %d, %t, %d, %d);",
				e.store, who.id, e.Activation, e.started, e.served, restates, keys, control.Now().UnixMicro())
			had, waiting = append(had, e.Had()), append(waiting, who.name)
		}
	}
	if len(waiting) > 0 {
		_, err = tx.Exec(ctx, script+"create table "+e.Table()+" as select * from _unfed where "+strings.Join(had, " or "))
	}
	return waiting, err
}
