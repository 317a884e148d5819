package feed

import (
	"context"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/store"
)

// Subscriber is where one stands.
type Subscriber struct {
	Store   string    `json:"store"`
	Name    string    `json:"name"`
	State   string    `json:"state" enum:"new,first read,behind,current"`
	Due     int64     `json:"due" doc:"About how many records it has not confirmed"`
	Lag     float64   `json:"lag_seconds" doc:"The age of the oldest change among those"`
	MovedAt time.Time `json:"moved_at,omitzero" doc:"When it last confirmed or was given something"`

	HoldsHistory bool   `json:"holds_history" doc:"Versions that retention.history would prune are kept for it"`
	HoldsErased  bool   `json:"holds_erased_keys" doc:"Erased keys are kept until it has confirmed their deletes"`
	Notified     bool   `json:"notified" doc:"It has a URL, which is never shown"`
	Failure      string `json:"notification_failure,omitempty"`
}

// subscription is a subscriber of one of a plan's stores.
type subscription struct {
	*subscriber
	of *store.Store
}

// subscriptions chooses among those of a plan's stores by a clause of SQL.
func (s *Service) subscriptions(ctx context.Context, bound *plan.Plan, where string) (found []subscription, _ error) {
	subscribers, err := s.selectSubscribers(ctx, where)
	if err != nil || len(subscribers) == 0 {
		return nil, err
	}
	err = s.engine.Read(ctx, func(from control.Reader) error {
		born, err := births(ctx, from)
		for _, who := range subscribers {
			if i := slices.IndexFunc(bound.Stores, func(s *store.Store) bool { return s.ID == who.store }); i >= 0 && born[who.store] == who.born {
				found = append(found, subscription{who, bound.Stores[i]})
			}
		}
		return err
	})
	return found, err
}

// Subscribers lists those of a plan's stores.
func (s *Service) Subscribers(ctx context.Context, bound *plan.Plan) ([]Subscriber, error) {
	all, err := s.subscriptions(ctx, bound, "")
	listed := make([]Subscriber, len(all))
	if err != nil || len(all) == 0 {
		return listed, err
	}
	return listed, s.engine.Read(ctx, func(from control.Reader) error {
		states, err := store.States(ctx, from)
		for i := 0; i < len(all) && err == nil; i++ {
			listed[i], err = all[i].status(ctx, from, states[all[i].store], bound.Project.Retention.History)
		}
		return err
	})
}

func (s subscription) status(ctx context.Context, from control.Reader, state store.State, kept time.Duration) (Subscriber, error) {
	status := Subscriber{Store: s.of.Name, Name: s.name, State: "new", Due: state.Rows, MovedAt: s.movedAt, Notified: s.url != "", Failure: s.failure}
	at := s.position()
	if at == nil {
		return status, nil
	}
	records, since, err := due(ctx, from, s.of, s.subscriber, store.Range{After: at.reached(), UpTo: state.LastActivation})
	if err != nil {
		return status, err
	}
	if records > 0 {
		status.Lag = time.Since(since).Seconds()
		status.HoldsHistory = kept != project.Forever && time.Since(since) > kept
	}
	switch {
	case s.confirmed == nil && at.records > 0:
		status.State, status.Due = "first read", records+at.left+at.records
	case at.inFirstRead():
		status.State, status.Due = "first read", records+at.left
	case !at.done:
		status.State, status.Due = "behind", max(records-at.offset, 1)
	case records > 0:
		status.State, status.Due = "behind", records
	default:
		status.State, status.Due = "current", 0
	}
	erasures, err := erasuresOf(ctx, from, s.subscriber)
	status.HoldsErased = slices.ContainsFunc(erasures, func(e erasure) bool { return !s.hasReached(e.Activation) })
	return status, err
}
