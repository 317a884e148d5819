// Package feed serves a store's rows, and then its changes, to named subscribers.
//
// A feed is read from the store's versions, and keeps no copy of them. It is cut into stretches: the versions of some
// whole activations, in a fixed order. The first read is the stretches of those that were current after one activation,
// and the changes are the stretches after that. A stretch is sorted and encoded once, into a spool, and pages are taken
// from there. The spool is only a cache: a position is a stretch and an offset, which give the same records whenever the
// stretch is read again, wherever its versions have been moved meanwhile. Pruning waits for the subscribers, and an
// erasure leaves a gap for each version that it takes out (erase.go).
//
// Subscribers are in the control database, so that no read waits for an activation.
package feed

import (
	"context"
	"embed"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

//go:embed *.sql
var sqlFiles embed.FS

var statements = sqltext.ParseTemplates(sqlFiles)

// Service has the feeds of all stores. It outlasts a change of plan.
type Service struct {
	// Stretch is about how many records are sorted at once. One activation is never cut.
	Stretch int64

	db       *control.DB
	member   *cluster.Member
	engine   warehouse.Engine
	spoolDir string

	turns    *semaphore.Weighted // a call takes one, and an erasure all
	arriving atomic.Int32        // the reads under way that may need history which no stored position holds yet
	review   lifecycle.Bell      // rung when a URL is set or removed, or the plan changes
	halted   context.Context
	halt     context.CancelFunc

	mutex   sync.Mutex
	seats   map[seatName]*seat
	changed map[string]chan struct{} // by store; closed at its next commit
}

const allTurns = math.MaxInt32

// New makes a service that keeps its temporary files in a folder.
func New(member *cluster.Member, engine warehouse.Engine, spoolDir string) *Service {
	s := &Service{
		Stretch: 250_000, db: member.DB, member: member, engine: engine, spoolDir: spoolDir, turns: semaphore.NewWeighted(allTurns),
		seats: map[seatName]*seat{}, changed: map[string]chan struct{}{}, review: lifecycle.NewBell(),
	}
	s.halted, s.halt = context.WithCancel(context.Background())
	member.Listen(cluster.TopicData, s.Announce)
	member.Listen(topicErased, func(string) { s.dropSpools(time.Now()) })
	member.Follow(topicURLs, func(context.Context) {
		s.review.Ring()
		s.dropSpools(time.Now().Add(-idle)) // only one of the servers tidies
	})
	return s
}

const topicURLs, topicErased cluster.Topic = "urls", "erased"

// Halt ends all waits, and the reading of stretches, for good.
func (s *Service) Halt() {
	s.halt()
	s.dropSpools(time.Now())
}

// births gives subscriber.born for each store that has data, by id.
func births(ctx context.Context, from control.Reader) (map[int]int64, error) {
	const query = `select id, min(defined_at) from freshet.definitions
		where kind = 'store' and id in (select store from freshet.stores) group by id`
	rows, err := control.Collect(ctx, control.Select(from, query), func(row *[2]int64) []any { return []any{&row[0], &row[1]} })
	born := map[int]int64{}
	for _, row := range rows {
		born[int(row[0])] = row[1]
	}
	return born, err
}

// Announce says that a store has been activated. It does not block.
func (s *Service) Announce(name string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if changed := s.changed[name]; changed != nil {
		close(changed)
		delete(s.changed, name)
	}
}

// Adopt says that the plan has changed, so that whoever waits looks again.
func (s *Service) Adopt() {
	s.mutex.Lock()
	for _, changed := range s.changed {
		close(changed)
	}
	clear(s.changed)
	s.mutex.Unlock()
	s.review.Ring()
}

// Watch begins to listen for a store's next activation. The function that it gives waits for that, and reports whether
// it came before the deadline, if that is not the zero time.
func (s *Service) Watch(name string) (await func(ctx context.Context, deadline time.Time) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.changed[name] == nil {
		s.changed[name] = make(chan struct{})
	}
	changed := s.changed[name]
	return func(ctx context.Context, deadline time.Time) bool {
		var due <-chan time.Time
		if !deadline.IsZero() {
			due = time.After(time.Until(deadline))
		}
		select {
		case <-changed:
			return true
		case <-due:
		case <-ctx.Done():
		case <-s.halted.Done():
		}
		return false
	}
}
