package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"freshet/internal/alert"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/source"
)

// Readers has a reader for each stream that is pulled.
type Readers map[string]source.Reader

// puller keeps a reader running.
type puller struct {
	source.Reader
	hurried lifecycle.Bell

	mutex   sync.Mutex
	failure *failure
	since   time.Time // the first of the failures
}

func succeedPullers(earlier map[string]*puller, readers Readers) map[string]*puller {
	pullers := map[string]*puller{}
	for stream, reader := range readers {
		if pullers[stream] = earlier[stream]; pullers[stream] == nil || pullers[stream].Reader != reader {
			pullers[stream] = &puller{Reader: reader, hurried: lifecycle.NewBell()}
		}
	}
	return pullers
}

// Pulls gives a task for each pulled stream. It calls refresh when the tables in the stream's database have changed.
func (d *Daemon) Pulls(refresh func(context.Context) error) (tasks []lifecycle.Task) {
	for stream, p := range d.pullers {
		attempts := d.plan.Streams()[stream][0].Spec.MaxAttempts
		tasks = append(tasks, d.attend(stream, func(_, on context.Context, term <-chan struct{}) {
			note := func(err error) *failure { return p.note(err, attempts, stream) }
			err := p.Run(on, term, func() { note(nil) })
			if errors.Is(err, source.ErrOutdated) {
				// The change that this makes ends the task. If there is none, the reader is not to be asked again at once.
				err = cmp.Or(refresh(on), problem.New(problem.Unavailable, "%w", err))
			}
			if err == nil || on.Err() != nil {
				return
			} else if f := note(err); f.gaveUp {
				p.hurried.Wait(on, time.Time{})
			} else {
				p.hurried.Wait(on, f.retryAt)
			}
		}))
	}
	return tasks
}

// note gives a copy of the failure that there is after an outcome, or nil.
func (p *puller) note(err error, maxAttempts int, stream string) *failure {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.failure == nil {
		p.since = time.Now()
	}
	if p.failure = p.failure.after(err, maxAttempts, slog.String("stream", stream)); p.failure == nil {
		return nil
	}
	return new(*p.failure)
}

// stall words the failure that there is, if any, and says since when.
func (p *puller) stall(source string) (*told, time.Time) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.failure == nil {
		return nil, time.Time{}
	}
	return (*told)(p.failure.stall(source, source)), p.since
}

// HeardUpTo is the query.HeardUpTo of the newest plan.
func (d *Daemon) HeardUpTo(ctx context.Context, s *plan.Source) (time.Time, error) {
	stopped, p := d.roster.StoppedAt(s.Name), d.newest.Load().pullers[s.Stream]
	if p == nil {
		return stopped, nil
	}
	state, err := p.State(ctx, s.Name)
	if !stopped.IsZero() && stopped.Before(state.FreshAt) {
		return stopped, err
	}
	return state.FreshAt, err
}

// Copy says how far the reading of all of a source's rows has come, or gives nil.
func (d *Daemon) Copy(ctx context.Context, s *plan.Source) *source.Copy {
	r, _ := d.newest.Load().gather(ctx, []string{s.Name}) // without one there is no progress to show
	return r.Sources[s.Name].Pulled.Copy
}

// Pulling is how a source that reads a database stands.
type Pulling struct {
	State       string       `json:"state" enum:"current,copying,paused,stopped,failing,red"`
	FreshAsOf   time.Time    `json:"fresh_as_of" doc:"All that the database had then is staged; the year 1970 before its first load"`
	Copy        *source.Copy `json:"copy,omitempty"`
	Connection  string       `json:"connection"`
	RetainedLog *int64       `json:"retained_log_bytes,omitempty" doc:"That the database keeps for the connection"`
	Notes       []string     `json:"notes,omitempty"`

	failingSince time.Time
}

// pulling gives nil for a source that is not pulled.
func (d *Daemon) pulling(ctx context.Context, s *plan.Source, reported sourceReport) (*Pulling, *Stall) {
	p := d.pullers[s.Stream]
	if p == nil {
		return nil, nil
	}
	state := reported.Pulled
	status := &Pulling{State: "current", FreshAsOf: state.FreshAt, Copy: state.Copy, Connection: s.Spec.Pull.Connection.Name, Notes: s.Spec.Pull.Found.Notes}
	if retainer, ok := p.Reader.(source.Retainer); ok {
		if bytes, known := retainer.Retained(ctx); known {
			status.RetainedLog = &bytes
		}
	}
	var stall *Stall
	switch heard := d.roster.roll().runsAny(d.workers[s.Name].inputs); {
	case state.Paused != nil:
		stall = &Stall{s.Name, Paused, state.Paused.Cause, state.Paused.Remedy}
		status.State = Paused
	case heard && reported.Failure != nil:
		stall = (*Stall)(reported.Failure)
		status.State, status.failingSince = stall.State, reported.Since
	case state.Copy != nil:
		status.State = Copying
	case !heard:
		status.State = Stopped
	}
	return status, stall
}

// pullingTroubles finds what is worth an alert in a pulled source. A database that is out of reach gets as long as the lag.
func (d *Daemon) pullingTroubles(s SourceStatus) (troubles []alert.Trouble) {
	settings, p := d.plan.Project.Alerts, s.Pulling
	if p.RetainedLog != nil && *p.RetainedLog > settings.RetainedLog {
		troubles = append(troubles, alert.Trouble{
			Kind: alert.RetainedLog, Subject: plan.StreamOf(p.Connection), Remedy: lookThere,
			Text: "The database of connection " + p.Connection + " keeps " + humanize.Bytes(uint64(*p.RetainedLog)) + " of its log for Freshet",
		})
	}
	found, _ := d.plan.Source(s.Name) // the status is of this plan
	if lag := time.Since(p.FreshAsOf) - found.Spec.Pull.Every; lag > settings.Lag && p.State != Stopped && p.FreshAsOf.After(source.Never) {
		troubles = append(troubles, alert.Trouble{
			Kind: alert.Lag, Subject: "source/" + s.Name, Remedy: lookThere, OnlyGoesOn: p.State != "current" || time.Since(d.roster.onSince(s.Name)) < settings.Lag,
			Text: "Source " + s.Name + " is " + lag.Round(time.Second).String() + " behind its database",
		})
	}
	return troubles
}
