package feed

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"freshet/internal/alert"
	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
)

// SetURL says where a subscriber is told that it has something to read, and makes the subscriber if it is new. An empty
// URL ends that.
func (s *Service) SetURL(ctx context.Context, of *store.Store, name, address string) (err error) {
	if parsed, err := url.Parse(address); address != "" && (err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return problem.New(problem.Invalid, "the URL is not valid; write it like https://host/path")
	} else if err := vetName(name); err != nil {
		return err
	}
	_, leave, err := s.sit(ctx, seatName{of.ID, name})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, leave()) }()
	var who *subscriber
	if address == "" {
		who, err = s.existing(ctx, of, name)
	} else {
		err = s.engine.Read(ctx, func(from control.Reader) (err error) {
			who, err = s.find(ctx, from, of, name)
			return err
		})
	}
	if err != nil {
		return err
	}
	defer s.reviewURLs()
	defer s.Announce(of.Name) // for a URL that is set again
	defer s.member.Tell(cluster.TopicData, of.Name)
	return s.save(ctx, who, "url = $2, notified = -1, failure = ''", address)
}

func (s *Service) reviewURLs() {
	s.review.Ring()
	s.member.Tell(topicURLs, "")
}

// Notify tells the subscribers that have a URL, until the context ends. Each has a goroutine, so that one which does not
// answer holds up no other.
func (s *Service) Notify(ctx context.Context, current func() *plan.Plan) {
	type target struct {
		id         int64
		store, url string
	}
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[target]context.CancelFunc{}
	for again := time.Now(); s.review.Wait(ctx, again); {
		bound := current()
		if again = (time.Time{}); bound == nil {
			continue
		}
		all, err := s.subscriptions(ctx, bound, "where url <> ''")
		if err != nil {
			again = time.Now().Add(5 * time.Second)
			continue
		}
		earlier := stops
		stops = map[target]context.CancelFunc{}
		for _, one := range all {
			name := target{one.id, one.of.Name, one.url}
			if stops[name] = earlier[name]; stops[name] == nil {
				var own context.Context
				own, stops[name] = context.WithCancel(ctx)
				running.Go(func() { s.keepTelling(own, one) })
			}
			delete(earlier, name)
		}
		for _, stop := range earlier {
			stop()
		}
	}
}

func (s *Service) keepTelling(ctx context.Context, to subscription) {
	const shortestPause = 100 * time.Millisecond // one call stands for all the activations meanwhile
	pauses := backoff.NewExponentialBackOff()
	for ctx.Err() == nil && s.halted.Err() == nil {
		await, pause := s.Watch(to.of.Name), shortestPause
		err := s.tell(ctx, to)
		if err != nil {
			pause = pauses.NextBackOff()
		} else {
			pauses.Reset()
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if err == nil {
			await(ctx, time.Time{})
		}
	}
}

// tell calls the URL if there is something that the subscriber has neither confirmed nor been told of.
func (s *Service) tell(ctx context.Context, to subscription) error {
	found, err := s.selectSubscribers(ctx, "where id = $1 and url = $2", to.id, to.url)
	if err != nil || len(found) == 0 {
		return err
	}
	who := found[0]
	last, news, err := s.newsFor(ctx, subscription{who, to.of})
	if err != nil || !news && who.failure == "" {
		return err
	}
	if news {
		err = post(ctx, to)
	}
	const note = "update subscribers set notified = $3, failure = $4 where id = $1 and url = $2"
	if err == nil {
		return s.exec(ctx, note, who.id, who.url, last, "")
	} else if ctx.Err() != nil || err.Error() == who.failure {
		return err
	}
	if who.failure == "" {
		slog.Error("a subscriber could not be notified, and will be tried again", "store", to.of.Name, "subscriber", who.name, "error", err)
	}
	return errors.Join(err, s.exec(ctx, note, who.id, who.url, who.notified, err.Error()))
}

// newsFor also gives the store's last activation.
func (s *Service) newsFor(ctx context.Context, who subscription) (last int64, news bool, _ error) {
	err := s.engine.Read(ctx, func(from control.Reader) error {
		state, err := who.of.State(ctx, from)
		if last = state.LastActivation; err != nil {
			return err
		}
		told := who.notified
		if at := who.confirmed; at != nil && !at.inFirstRead() {
			told = max(told, at.reached())
		} else if told < 0 {
			news = state.Rows > 0 || at != nil
			return nil
		}
		records, _, err := due(ctx, from, who.of, who.subscriber, store.Range{After: told, UpTo: last})
		news = records > 0
		return err
	})
	return last, news, err
}

// post sends no records and no token, so that the URL's owner learns nothing that it could not read.
func post(ctx context.Context, to subscription) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := json.Marshal(map[string]string{"store": to.of.Name, "subscriber": to.name})
	if err != nil {
		return err
	}
	return alert.Post(ctx, to.url, nil, string(body))
}
