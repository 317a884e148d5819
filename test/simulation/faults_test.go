package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// manner is how a commit fails. One that is lost has happened all the same. After a crash nothing commits any more, and
// the project is opened again.
type manner struct{ lost, crash bool }

// manners has two pairs, in each of which the second can meet the commit when it is repeated after the first.
var manners = []manner{{false, true}, {true, false}, {false, false}, {true, true}}

func (m manner) String() string {
	return map[bool]string{false: "an error", true: "a crash"}[m.crash] + map[bool]string{false: " before", true: " after"}[m.lost]
}

// occasion is a commit point, and what tells its commits apart.
type occasion struct {
	point   string
	records bool   // it stages some or takes some from staging, and does not just move a position
	within  string // see choose
}

type fault struct {
	occasion
	manner
}

var errFault = errors.New("the simulation has failed this commit")

// saboteur runs a project in this process, and fails each commit that changes something, in each manner once.
type saboteur struct {
	*world
	points points

	closed chan struct{}
	app    *app.App
	end    context.CancelFunc

	*ledger  // its mutex guards what follows too
	chance   *rand.Rand
	armed    bool
	starting bool // a start that has failed is followed by another, so it stays armed
	act      string
	met      map[occasion]bool // during this act
}

// ledger has the faults that have been dealt. The scenes share it, so that what they all commit is failed just once.
type ledger struct {
	sync.Mutex
	dealt map[fault]bool
}

// share gives the manners in which this engine fails a point. The other engine has the rest.
//
// Records whose answer is lost go to DuckDB. On PostgreSQL a server that has just had company looks for news unasked,
// which would hide that nobody has announced them.
func (s *saboteur) share(at occasion) []manner {
	firstOnDuckDB := at.records || (uint64(crc32.ChecksumIEEE([]byte(at.point)))+*seed)%2 == 0
	if *deep || onOneEngine[at.point] {
		return manners
	} else if firstOnDuckDB == (s.site.URL == "") {
		return manners[:2]
	}
	return manners[2:]
}

func (s *saboteur) next(at occasion) *fault {
	for _, m := range s.share(at) {
		if !s.dealt[fault{at, m}] {
			return &fault{at, m}
		}
	}
	return nil
}

// choose gives nil for a commit that is to succeed. One that has records is failed in each scene, and with -deep all
// are, in each act.
func (s *saboteur) choose(at occasion) *fault {
	s.Lock()
	defer s.Unlock()
	switch {
	case *deep && !s.starting:
		at.within = s.Name() + " " + s.act
	case *deep || at.records:
		at.within = s.Name()
	case s.starting:
		at.within = "a start"
	}
	s.met[at] = true
	chosen := s.next(at)
	// Letting some pass gets to the later commits of a loop.
	if chosen == nil || !s.armed && !s.starting || *deep && !s.starting && s.chance.IntN(3) == 0 {
		return nil
	}
	// A crash would mend what an error has left undone, so after an error there is no more harm until the next comparison.
	s.dealt[*chosen], s.armed = true, s.armed && (chosen.crash || s.starting)
	return chosen
}

func (s *saboteur) interposer(life context.Context, crash func()) control.Interposer {
	return func(write func(func(control.Tx) error) error, work func(control.Tx) error) error {
		point := s.points.here()
		if point == "" {
			s.Errorf("a commit comes from no point that was found in the code:\n%s", debug.Stack())
		}
		var chosen *fault
		strike := func() error {
			if s.suffer(fmt.Sprint(chosen.manner, " ", point)); chosen.crash {
				crash()
			}
			return errFault
		}
		err := write(func(tx control.Tx) error {
			var did effects
			if err := work(did.watch(tx)); err != nil {
				return err
			} else if life.Err() != nil {
				return errFault
			} else if did.change {
				chosen = s.choose(occasion{point: point, records: did.records})
			}
			if chosen != nil && !chosen.lost {
				return strike()
			}
			return nil
		})
		if chosen != nil && chosen.lost && err == nil {
			return strike()
		} else if chosen != nil && chosen.lost {
			s.Lock()
			defer s.Unlock()
			delete(s.dealt, *chosen) // it has failed by itself
		}
		return err
	}
}

func (s *saboteur) start() (context.Context, *api.Client, error) {
	life, end := context.WithCancel(context.Background())
	s.setStarting(true)
	defer s.setStarting(false)
	opened, err := app.Open(control.WithInterposer(life, s.interposer(life, end)), s.site.Dir)
	if s.end = end; err != nil {
		end()
		return life, nil, err
	}
	ready, failed, closed := make(chan struct{}), make(chan error, 1), make(chan struct{})
	serving, endServing := context.WithCancel(context.Background())
	go func() {
		failed <- opened.Serve(serving, app.Listening{HTTP: "127.0.0.1:0"}, func(string) { close(ready) })
	}()
	select {
	case <-ready:
	case err = <-failed:
		end()
	}
	// A crash waits for no call, and for no worker to settle as a shutdown does.
	s.app, s.closed = opened, closed
	context.AfterFunc(life, func() {
		_ = opened.Close() // whatever it commits fails
		endServing()
		close(closed)
	})
	// The workers' first passes would make up for whatever the next fault leaves undone, so they come before it.
	s.setStarting(false)
	for _, t := range opened.Transfers().Plan.Transfers {
		_ = opened.Daemon().Await(life, t.From.Name) // the comparison judges the outcome
	}
	return life, opened.Client(), err
}

func (s *saboteur) setStarting(starting bool) {
	s.Lock()
	defer s.Unlock()
	s.starting = starting
}

func (s *saboteur) stop() {
	if s.end(); s.app != nil {
		<-s.closed
		s.app = nil
	}
}

func (s *saboteur) arm(act string) {
	s.Lock()
	defer s.Unlock()
	if s.armed = act != ""; act != s.act {
		s.act = act
		clear(s.met)
	}
}

func (s *saboteur) wantsAgain() bool {
	s.Lock()
	defer s.Unlock()
	defer clear(s.met)
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.met)), func(at occasion) bool { return s.next(at) != nil })
}

// effects is what a transaction has done.
type effects struct {
	change, records bool
}

func (did *effects) watch(tx control.Tx) control.Tx {
	if ofWarehouse, ok := tx.(warehouse.Tx); ok {
		return warehouseTx{ofWarehouse, did}
	}
	return controlTx{tx, did}
}

type controlTx struct {
	control.Tx
	did *effects
}

func (tx controlTx) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	changed, err := tx.Tx.Exec(ctx, statement, args...)
	tx.did.change = tx.did.change || changed > 0
	tx.did.records = tx.did.records || strings.HasPrefix(statement, "insert into package_entries")
	return changed, err
}

// warehouseTx does not go by the rows, which a script counts only for its last statement.
type warehouseTx struct {
	warehouse.Tx
	did *effects
}

func (tx warehouseTx) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	tx.did.change = true
	tx.did.records = tx.did.records || strings.HasPrefix(statement, "insert into freshet.activations") && strings.Contains(statement, "'staging'")
	return tx.Tx.Exec(ctx, statement, args...)
}
