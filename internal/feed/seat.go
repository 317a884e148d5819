package feed

import (
	"context"
	"fmt"
	"time"

	"freshet/internal/control"
)

// seat is what one subscriber has in memory. Its calls take turns in it.
type seat struct {
	turn  chan struct{}
	held  *control.Held // the same turn among servers
	spool *spool        // of the stretch that it is in the middle of, or nil

	// These need the service's mutex.
	users  int
	leftAt time.Time
}

type seatName struct {
	store      int
	subscriber string
}

// allFeeds is the lock that stands for Service.turns among servers.
const allFeeds = "feeds"

// sit waits until neither an erasure nor another call of the subscriber is under way, on any server.
func (s *Service) sit(ctx context.Context, name seatName) (_ *seat, leave func() error, _ error) {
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
	case <-ctx.Done():
		giveUp()
		return nil, nil, ctx.Err()
	}
	held, err := s.db.Hold(ctx, control.Lock{Name: allFeeds, Shared: true}, control.Lock{Name: fmt.Sprint("feed ", name)})
	if own.held = held; err != nil {
		<-own.turn
		giveUp()
		return nil, nil, err
	}
	return own, func() error {
		defer func() { <-own.turn; giveUp() }()
		return held.Release()
	}, nil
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
