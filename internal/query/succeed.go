package query

import (
	"maps"
	"sync"
	"time"

	"freshet/internal/control"
	"freshet/internal/transfer"
)

// floors has the latest freshness that was reported for each store, by id. It outlasts a change of plan.
type floors struct {
	mutex    sync.Mutex
	reported map[int]time.Time
}

func (f *floors) all() map[int]time.Time {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return maps.Clone(f.reported)
}

func (f *floors) raise(store int, fresh time.Time) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if fresh.After(f.reported[store]) || control.IsAhead(f.reported[store]) {
		f.reported[store] = fresh
	}
}

// Succeed gives the service for a new plan, in which freshness goes on from where it is in this one.
func (s *Service) Succeed(transfers *transfer.Runner) *Service {
	next := New(transfers, s.heardUpTo)
	next.floors, next.pools = s.floors, s.pools
	return next
}
