package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/source"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// The states in which a real-time transfer is not moving.
const (
	Stopped = "stopped"
	Failing = "failing"
	Red     = "red"
	Copying = "copying" // its source
	Paused  = "paused"  // its source, for a cause in that table alone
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

// failure is a step that has failed, and is repeated.
type failure struct {
	err      error
	attempts int // in a row, not counting those that found a database out of reach
	backoff  *backoff.ExponentialBackOff
	retryAt  time.Time
	gaveUp   bool
}

// after gives the failure that there is once a step has ended with an error or without. There may have been none.
func (f *failure) after(err error, maxAttempts int, subject slog.Attr) *failure {
	if err == nil {
		if f != nil {
			slog.Info("a step works again", subject)
		}
		return nil
	}
	if f == nil {
		f = &failure{backoff: backoff.NewExponentialBackOff()}
		f.backoff.InitialInterval, f.backoff.Multiplier, f.backoff.MaxInterval = 100*time.Millisecond, 2, 15*time.Second
	}
	_, blocked := errors.AsType[*source.Blocked](err) // it is red at once, and goes on by itself when the cause is mended
	if f.attempts++; blocked || problem.KindOf(err) == problem.Unavailable {
		f.attempts = 0
	}
	if f.gaveUp = f.attempts >= maxAttempts; f.gaveUp {
		slog.Error("a step has run out of attempts", subject, "attempts", f.attempts, "error", err)
	} else if f.err == nil || f.err.Error() != err.Error() {
		slog.Error("a step failed, and will be tried again", subject, "error", err)
	}
	f.err, f.retryAt = err, time.Now().Add(f.backoff.NextBackOff())
	return f
}

func (f *failure) isDue(hurried bool) bool {
	return hurried || !f.gaveUp && !time.Now().Before(f.retryAt)
}

// stall words a failure. Starting real time for the source tries it again.
func (f *failure) stall(name, input string) *Stall {
	_, rejected := errors.AsType[*warehouse.SQLError](f.err)
	stall := &Stall{name, Failing, f.err.Error(), "it is tried again by itself, and nothing is lost meanwhile"}
	if f.gaveUp {
		stall.State, stall.Cause = Red, fmt.Sprintf("%d attempts in a row have failed: %s", f.attempts, f.err)
		stall.Remedy = "nothing is lost; once the cause is mended: " + strings.TrimSpace("freshet realtime start "+input)
	}
	if blocked, ok := errors.AsType[*source.Blocked](f.err); ok {
		stall.State, stall.Cause, stall.Remedy = Red, blocked.Cause, blocked.Remedy
	} else if rejected {
		stall.Remedy = "mend its SQL, then: freshet apply; nothing is lost meanwhile"
	}
	return stall
}

// stall is nil for a transfer that is moving.
func (w *worker) stall(t *plan.Transfer) *Stall {
	if stopped := w.roster.roll().stopped(t); stopped != nil {
		return stopped
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if request := w.red[t]; request != "" {
		return &Stall{t.Name, Red, "request " + request + " has records that failed", transfer.ReleaseRemedy(t, request)}
	}
	switch f := w.failures[t]; {
	case f == nil:
		return nil
	case len(w.sources) > 0 && t.IsRealtime():
		return f.stall(t.Name, t.From.Name)
	default:
		return f.stall(t.Name, "")
	}
}

// sourceStall is nil unless the source's request cannot be closed.
func (w *worker) sourceStall(source string) *Stall {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.closing[source] == nil {
		return nil
	}
	stall := w.closing[source].stall(source, source)
	stall.Cause = "its request cannot be closed: " + stall.Cause
	return stall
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
