package alert

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"freshet/internal/control"
)

// Probe finds the troubles of sources and transfers.
type Probe func(context.Context) ([]Trouble, error)

// ErrUnknown is for a probe that cannot tell just now. No alert starts or ends.
var ErrUnknown = errors.New("a server has not said how its work stands")

// Look reports what a probe finds.
func (s *Service) Look(ctx context.Context, probe Probe) error {
	troubles, err := probe(ctx)
	if errors.Is(err, ErrUnknown) {
		return nil
	} else if err != nil {
		return err
	}
	return s.Report(ctx, func(control.Reader) ([]Trouble, error) { return troubles, nil }, Red, Lag, Stacked)
}

// Stir says that something has happened which a probe may find. It does not block.
func (s *Service) Stir() {
	if s.stirred.Ring(); s.IsOn() {
		s.member.Tell(topicStirred, "")
	}
}

// Watch looks when it is stirred, and from time to time for what only the clock brings about. It spends a fiftieth of
// the time on that at most, and far less in a project at rest.
func (s *Service) Watch(ctx context.Context, lag time.Duration, probe Probe) {
	const shortestPause = 100 * time.Millisecond
	s.queued.Ring() // the webhook may be a new one
	for next := time.Now(); s.stirred.Wait(ctx, next); {
		began := time.Now()
		if err := s.Look(ctx, probe); err != nil && ctx.Err() == nil {
			slog.Error("looking for troubles to alert on failed", "error", err)
		}
		took := min(time.Since(began), time.Second)
		next = time.Now().Add(max(min(lag/4, 15*time.Second), 200*took))
		select {
		case <-time.After(max(shortestPause, 50*took)):
		case <-ctx.Done():
		}
	}
}
