package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"freshet/internal/plan"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// Stall says why a transfer is not moving, and what mends it.
type Stall struct {
	Transfer string `json:"-"`
	State    string `json:"-"`
	Cause    string `json:"cause"`
	Remedy   string `json:"remedy"`
}

func (s *Stall) Error() string {
	return fmt.Sprintf("transfer %q is %s: %s; %s", s.Transfer, s.State, s.Cause, s.Remedy)
}

type failure struct {
	err     error
	backoff *backoff.ExponentialBackOff
	retryAt time.Time
}

func (w *worker) noteOutcome(ctx context.Context, transfers []*plan.Transfer, err error) {
	if ctx.Err() != nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, t := range transfers {
		f := w.failures[t]
		if err == nil {
			if delete(w.failures, t); f != nil {
				slog.Info("a transfer is running again", "transfer", t.Name)
			}
			continue
		}
		if f == nil {
			f = &failure{backoff: backoff.NewExponentialBackOff()}
			f.backoff.InitialInterval, f.backoff.MaxInterval = 100*time.Millisecond, 15*time.Second
		}
		if f.err == nil || f.err.Error() != err.Error() {
			slog.Error("a transfer failed, and will be tried again", "transfer", t.Name, "error", err)
		}
		f.err, f.retryAt, w.failures[t] = err, time.Now().Add(f.backoff.NextBackOff()), f
	}
}

// stall is nil for a transfer that is moving.
func (w *worker) stall(t *plan.Transfer) *Stall {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if request := w.red[t]; request != "" {
		return &Stall{t.Name, "red", "request " + request + " has records that failed", transfer.ReleaseRemedy(t, request)}
	}
	f := w.failures[t]
	if f == nil {
		return nil
	}
	remedy := "it is tried again by itself, and nothing is lost meanwhile"
	if _, rejected := errors.AsType[*warehouse.SQLError](f.err); rejected {
		remedy = "mend its SQL, then: freshet apply; nothing is lost meanwhile"
	}
	return &Stall{t.Name, "failing", f.err.Error(), remedy}
}

// stallOf says what a request is waiting for that is red, or standard and not yet activated.
func stallOf(request *transfer.Request) *Stall {
	stall := &Stall{request.Transfer.Name, string(request.Status), "", "next: " + cmp.Or(request.Awaits(), "freshet activate "+request.Transfer.To.Name)}
	switch request.Status {
	case transfer.Red:
		stall.Cause, stall.Remedy = "request "+request.ID+" "+request.StoppedAt(), request.RedRemedy()
	case transfer.Open:
		stall.Cause, stall.Remedy = "request "+request.ID+" is running, or was interrupted", "if it is not running, "+stall.Remedy
	default:
		stall.Cause = fmt.Sprintf("request %s is waiting, with %d records", request.ID, request.Waiting)
	}
	return stall
}
