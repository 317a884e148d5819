package feed

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// arrivals is the lock that stands for Service.arriving among servers.
func arrivals(of *store.Store) string { return fmt.Sprint("feed arrivals ", of.ID) }

// NeededAfter gives the activation up to which no subscriber needs a store's closed versions. That holds for as long as
// the transaction has the store.
func (s *Service) NeededAfter(ctx context.Context, tx warehouse.Tx, of *store.Store) (int64, error) {
	if free, err := s.db.TryLock(ctx, tx, arrivals(of)); err != nil || !free || s.arriving.Load() > 0 {
		return 0, err
	}
	subscribers, err := s.subscribersOf(ctx, tx, of)
	needed := int64(math.MaxInt64)
	for _, who := range subscribers {
		if at := who.position(); at != nil {
			needed = min(needed, at.reached())
		}
	}
	return needed, err
}

// idle is how long a spool is kept unused.
const idle = 10 * time.Minute

// Tidy removes what nobody needs any more: idle spools, the subscribers of dropped stores, and the erased keys whose
// deletes are confirmed. If there were such keys, a scrub is owed.
func (s *Service) Tidy(ctx context.Context, now time.Time) error {
	s.dropSpools(now.Add(-idle))
	if script, err := s.unneeded(ctx); err != nil || script == "" {
		return err
	}
	resume, err := s.Pause(ctx)
	if err != nil {
		return err
	}
	defer resume()
	script, err := s.unneeded(ctx) // again, now that no subscriber moves
	if err != nil || script == "" {
		return err
	}
	return s.engine.Write(ctx, nil, func(tx warehouse.Tx) error {
		_, err := tx.Exec(ctx, script+"insert into freshet.scrubs values ('freshet.erasures')")
		return err
	})
}

// unneeded deletes the subscribers of stores that are gone, and gives the SQL that deletes the keys which none is owed.
func (s *Service) unneeded(ctx context.Context) (script string, _ error) {
	subscribers, err := s.selectSubscribers(ctx, "") // first, so that none is of a store which is too new to be seen
	if err != nil {
		return "", err
	}
	var born map[int]int64
	var erasures []erasure
	err = s.engine.Read(ctx, func(from control.Reader) (err error) {
		if erasures, err = selectErasures(ctx, from, ""); err == nil && len(subscribers) > 0 {
			born, err = births(ctx, from)
		}
		return err
	})
	for _, who := range subscribers {
		if err == nil && born[who.store] != who.born {
			err = s.exec(ctx, "delete from subscribers where id = $1", who.id)
		}
	}
	seen := map[string]bool{}
	for _, e := range erasures {
		if slices.ContainsFunc(subscribers, func(who *subscriber) bool { return who.id == e.subscriber && !who.hasReached(e.Activation) }) {
			seen[e.Table()] = true
		}
	}
	for _, e := range erasures {
		if !seen[e.Table()] {
			seen[e.Table()] = true
			script += fmt.Sprintf("drop table if exists %s; delete from freshet.erasures where store = %d and activation = %d;", e.Table(), e.store, e.Activation)
		}
	}
	return script, err
}
