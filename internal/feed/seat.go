package feed

import (
	"context"
	"time"
)

// seat is what one subscriber has in memory. Its calls take turns in it.
type seat struct {
	turn  chan struct{}
	spool *spool // of the stretch that it is in the middle of, or nil

	// These need the service's mutex.
	users  int
	leftAt time.Time
}

type seatName struct {
	store      int
	subscriber string
}

// sit waits until neither an erasure nor another call of the subscriber is under way.
func (s *Service) sit(ctx context.Context, name seatName) (_ *seat, leave func(), _ error) {
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	s.mutex.Lock()
	own := s.seats[name]
	if own == nil {
		own = &seat{turn: make(chan struct{}, 1)}
		s.seats[name] = own
	}
	own.users++
	s.mutex.Unlock()
	giveUp := func() {
		defer s.turns.Release(1)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		own.leftAt = time.Now()
		if own.users--; own.users == 0 && (own.spool == nil || s.halted.Err() != nil) {
			own.keep(nil)
			delete(s.seats, name)
		}
	}
	select {
	case own.turn <- struct{}{}:
		return own, func() { <-own.turn; giveUp() }, nil
	case <-ctx.Done():
		giveUp()
		return nil, nil, ctx.Err()
	}
}

// keep replaces the seat's spool.
func (s *seat) keep(next *spool) {
	if s.spool != nil {
		s.spool.close()
	}
	s.spool = next
}

// dropSpools frees those that have not been used after a time.
func (s *Service) dropSpools(unusedSince time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for name, one := range s.seats {
		if one.users == 0 && !one.leftAt.After(unusedSince) {
			one.keep(nil)
			delete(s.seats, name)
		}
	}
}
