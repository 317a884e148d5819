package feed

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/store"
)

// subscriber is a row of the table subscribers.
type subscriber struct {
	store int
	// born is when the store was first defined. That tells it from one that had its id in a warehouse which was lost.
	born int64
	name string
	id   int64 // not that of an earlier one of the name

	confirmed *position // by its last call; nil if that had no token
	offered   *position // in the last answer; nil if that had nothing new
	serial    int64     // of its newest token
	// It can have been given only versions that were opened up to served, and not closed up to started.
	started, served int64
	movedAt         time.Time

	url      string
	notified int64  // the activation up to which it has been told, or -1
	failure  string // of the last try at that
}

// position is nil for one that has not read yet.
func (s *subscriber) position() *position { return cmp.Or(s.confirmed, s.offered) }

// holds reports whether all that is needed from a position on is being kept for it.
func (s *subscriber) holds(at *position) bool {
	return s.position() != nil && s.position().reached() <= at.reached()
}

// hasReached reports whether it needs nothing up to an activation.
func (s *subscriber) hasReached(activation int64) bool {
	return s.position() == nil || s.position().reached() >= activation
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,99}$`)

func vetName(name string) error {
	if name == "" {
		return problem.New(problem.Invalid, "say who reads, with ?subscriber=NAME; the first read makes the subscriber")
	} else if !validName.MatchString(name) {
		return problem.New(problem.Invalid, "a subscriber cannot be named %q; use up to 100 letters, digits and _ . @ -, "+
			"starting with a letter, a digit or _", problem.Excerpt(name))
	}
	return nil
}

func (s *Service) selectSubscribers(ctx context.Context, where string, args ...any) (all []*subscriber, _ error) {
	const query = `select store, born, name, id, confirmed, offered, serial, started, served, moved_at, url, notified, failure
		from subscribers `
	err := control.Select(s.db, query+where+" order by store, name", args...).Each(ctx, func(rows *sql.Rows) error {
		var one subscriber
		var confirmed, offered string
		var damaged [2]error
		err := rows.Scan(&one.store, &one.born, &one.name, &one.id, &confirmed, &offered, &one.serial, &one.started, &one.served,
			control.Time(&one.movedAt), &one.url, &one.notified, &one.failure)
		one.confirmed, damaged[0] = s.parse(confirmed)
		one.offered, damaged[1] = s.parse(offered)
		all = append(all, &one)
		return errors.Join(err, damaged[0], damaged[1])
	})
	return all, err
}

func birth(ctx context.Context, from control.Reader, of *store.Store) (born int64, err error) {
	const query = "select min(defined_at) from freshet.definitions where kind = 'store' and id = $1"
	err = control.Select(from, query, of.ID).Into(ctx, &born)
	return born, err
}

// subscribersOf reads the warehouse only for a store that has any.
func (s *Service) subscribersOf(ctx context.Context, from control.Reader, of *store.Store) ([]*subscriber, error) {
	all, err := s.selectSubscribers(ctx, "where store = $1", of.ID)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	born, err := birth(ctx, from, of)
	return slices.DeleteFunc(all, func(one *subscriber) bool { return one.born != born }), err
}

// find gives a new subscriber, which is not stored yet, if there is none of the name.
func (s *Service) find(ctx context.Context, from control.Reader, of *store.Store, name string) (*subscriber, error) {
	born, err := birth(ctx, from, of)
	if err != nil {
		return nil, err
	}
	found, err := s.selectSubscribers(ctx, "where store = $1 and born = $2 and name = $3", of.ID, born, name)
	if len(found) > 0 {
		return found[0], err
	}
	return &subscriber{store: of.ID, born: born, name: name, id: rand.Int64N(1 << 48), notified: -1}, err
}

// save stores a subscriber if it is new, and sets some of its columns. The parameters start with $2.
func (s *Service) save(ctx context.Context, one *subscriber, assignments string, args ...any) error {
	return s.db.Write(ctx, func(tx control.Tx) error {
		const insert = "insert into subscribers (id, store, born, name) values ($1, $2, $3, $4) on conflict do nothing"
		_, err := tx.Exec(ctx, insert, one.id, one.store, one.born, one.name)
		if err == nil {
			_, err = tx.Exec(ctx, "update subscribers set "+assignments+" where id = $1", append([]any{one.id}, args...)...)
		}
		return err
	})
}

func (s *Service) exec(ctx context.Context, statement string, args ...any) error {
	return s.db.Write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	})
}

// Names lists the subscribers of a store, which may have left the project.
func (s *Service) Names(ctx context.Context, store int) ([]string, error) {
	query := control.Select(s.db, "select name from subscribers where store = $1 order by name", store)
	return control.Collect(ctx, query, func(name *string) []any { return []any{name} })
}

// Remove ends a subscription. Its tokens are void, and nothing is kept for it any more.
func (s *Service) Remove(ctx context.Context, of *store.Store, name string) (err error) {
	own, leave, err := s.sit(ctx, seatName{of.ID, name})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, leave()) }()
	one, err := s.existing(ctx, of, name)
	if err != nil {
		return err
	}
	own.keep(nil)
	defer s.reviewURLs()
	return s.exec(ctx, "delete from subscribers where id = $1", one.id)
}

func (s *Service) existing(ctx context.Context, of *store.Store, name string) (*subscriber, error) {
	var all []*subscriber
	err := s.engine.Read(ctx, func(from control.Reader) (err error) {
		all, err = s.subscribersOf(ctx, from, of)
		return err
	})
	if err != nil {
		return nil, err
	}
	var known []string
	for _, one := range all {
		if known = append(known, one.name); one.name == name {
			return one, nil
		}
	}
	return nil, problem.New(problem.NotFound, "store %q has no subscriber %q%s", of.Name, problem.Excerpt(name), problem.Suggest(name, known))
}
