package app

import (
	"cmp"
	"context"
	"errors"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/format"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/source"
	"freshet/internal/source/cdc"
	"freshet/internal/source/odp"
	"freshet/internal/source/poll"
)

// polling keeps the connections that polls share.
var polling = &poll.Kind{}

func kindOf(pull *project.Pull) source.Kind {
	if pull.ODP != nil {
		return odp.Kind{}
	} else if pull.CDC && !pull.DirectOnly {
		return cdc.Kind{}
	}
	return polling
}

// streams gives a plan's pulled streams, by name.
func (a *App) streams(bound *plan.Plan) map[string]source.Stream {
	streams := map[string]source.Stream{}
	for _, s := range bound.Sources {
		if s.Spec.Pull != nil {
			stream := source.Stream{Project: bound.Project, Staging: a.staging}
			if a.db != nil {
				stream.Secret = a.db.Secret
			}
			stream.Sources = append(streams[s.Stream].Sources, source.Pulled{Source: s.Source, Spec: s.Spec, Layout: s.Layout})
			streams[s.Stream] = stream
		}
	}
	return streams
}

// readers keeps those of the streams that a change does not touch.
func (a *App) readers(earlier daemon.Readers, bound *plan.Plan, touched lifecycle.Set) daemon.Readers {
	readers := daemon.Readers{}
	for name, stream := range a.streams(bound) {
		if stream.Sources[0].Spec.Pull.DirectOnly {
			continue
		} else if readers[name] = earlier[name]; readers[name] == nil || touched.Meets(lifecycle.Stream(name), lifecycle.Settings) {
			readers[name] = kindOf(stream.Sources[0].Spec.Pull).NewReader(stream)
		}
	}
	return readers
}

// pulls gives a task for each pulled stream. Only a server has any.
func (a *App) pulls(e *edition) []lifecycle.Task {
	if !a.serving.Load() {
		return nil
	}
	return e.Daemon.Pulls(func(ctx context.Context) error {
		// The change stops the task that asks for it, so it cannot run in that.
		refreshed := make(chan error, 1)
		go func() { refreshed <- a.refresh(a.alive) }()
		select {
		case err := <-refreshed:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// refresh makes the project that runs follow the tables in its databases. Edits in its folder wait for an apply.
func (a *App) refresh(ctx context.Context) error {
	c, err := a.beginChange(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	if err := a.member.Refusal(); err != nil { // it would undo what has been applied meanwhile
		return err
	}
	bound, err := a.bind(ctx, a.Transfers().Plan.Project, askToFollow, nil)
	if err != nil {
		return err
	}
	return c.install(ctx, bound, api.Manner{}, "the database")
}

// load asks for a pulled source to be read.
type load struct {
	Source string
	Full   bool
}

// Pull implements api.Databases. A stream has one position, so it is read where its daemon is.
func (a *App) Pull(ctx context.Context, name string, full bool) error {
	_, err := a.errands.pull.Do(ctx, load{name, full})
	return err
}

// pullHere goes through the gate by itself, and anew each time that the tables turn out to have changed.
func (a *App) pullHere(ctx context.Context, name string, full bool) error {
	const mostChanges = 5
	for changes := 0; ; changes++ {
		err := a.pull(ctx, name, full)
		if _, blocked := errors.AsType[*source.Blocked](err); blocked {
			return problem.New(problem.Conflict, "%w", err)
		} else if !errors.Is(err, source.ErrOutdated) || changes == mostChanges {
			return err
		} else if err := a.refresh(ctx); err != nil {
			return err
		}
	}
}

func (a *App) pull(ctx context.Context, name string, full bool) error {
	before, err := a.Transfers().Plan.Source(name)
	if err != nil {
		return err
	}
	ctx, leave, err := a.gate.Enter(ctx, "load "+name, []lifecycle.Object{lifecycle.Stream(before.Stream), lifecycle.Settings})
	if err != nil {
		return err
	}
	defer leave()
	current := a.current.Load()
	if now, err := current.Transfers.Plan.Source(name); err != nil || now.Stream != before.Stream || current.readers[now.Stream] == nil {
		return problem.New(problem.Conflict, "source %q was changed during this call; run it again", name)
	}
	defer current.Daemon.Hurry(name) // the load may have mended what its stream was failing on
	return current.readers[before.Stream].Load(ctx, name, full)
}

// Scan implements api.Databases.
func (a *App) Scan(ctx context.Context, s *project.Source, visit func(*format.Row) error) error {
	return kindOf(s.Pull).Scan(ctx, a.Transfers().Plan.Project, s, visit)
}

// examine finds what is wrong with the databases that a plan reads. Mistakes are its error, and the rest are notes.
func (a *App) examine(ctx context.Context, bound *plan.Plan) error {
	var mistakes project.Mistakes
	for _, stream := range a.streams(bound) {
		c := stream.Connection()
		findings, err := kindOf(stream.Sources[0].Spec.Pull).Check(ctx, stream)
		if err != nil {
			findings = append(findings, source.Finding{Text: bound.Project.Conceal(err.Error())})
		}
		for _, finding := range findings {
			into := &mistakes
			if finding.Warning {
				into = &bound.Project.Notes
			}
			into.Add(cmp.Or(finding.At, c.At), "connection %q: %s", c.Name, finding.Text)
		}
	}
	if len(mistakes) > 0 { // one restart of the database can then mend all
		for _, note := range bound.Project.Notes {
			mistakes.Add(note.Place, "warning: %s", note.Message)
		}
	}
	return mistakes.Err()
}
