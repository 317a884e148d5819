package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"freshet/internal/api"
	"freshet/internal/backup"
	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/source"
	"freshet/internal/source/cdc"
	"freshet/internal/source/odp"
)

func (a *App) databases() backup.Databases {
	return backup.Databases{Staging: a.db, Warehouse: a.engine}
}

// Backup implements api.Changer.
func (a *App) Backup(ctx context.Context, to io.Writer) error {
	servers, err := a.Servers(ctx)
	if err != nil {
		return err
	}
	online := a.serving.Load() || slices.ContainsFunc(servers, func(s cluster.Server) bool { return s.URL != "" && s.State != cluster.Lost })
	return a.databases().Take(ctx, backup.Origin{Release: Version, Engine: plan.EngineOf(a.opened), Online: online}, to)
}

// Restored is what a restore has to report.
type Restored struct {
	Backup  backup.Summary   `json:"backup"`
	Engine  string           `json:"engine"`
	Changes []plan.Change    `json:"changes"` // by which the project file differs from that of the backup's day
	Sources []RestoredSource `json:"sources"` // the pulled ones
	Notes   []string         `json:"notes"`
}

// RestoredSource says whether a pulled source can go on from the backup's position.
type RestoredSource struct {
	Name    string `json:"name"`
	Stopped bool   `json:"stopped"`           // by the restore
	Gap     string `json:"gap,omitempty"`     // with the remedy
	Unknown string `json:"unknown,omitempty"` // why there is no telling whether there is one
}

// Restore fills the project in a folder, which has no data and no server, from a backup.
func Restore(ctx context.Context, dir string, from *backup.Folder) (Restored, error) {
	server, a, err := Reach(ctx, dir, OpenData)
	if err != nil {
		return Restored{}, err
	} else if server != nil {
		return Restored{}, problem.New(problem.Conflict, "a server is running this project, at %s; stop it first", server.URL)
	}
	a.LimitMemory()
	a.restoring = true
	r := &restoration{app: a, Restored: Restored{Backup: from.Summary(), Engine: plan.EngineOf(a.opened), Sources: []RestoredSource{}, Notes: []string{}}}
	err = a.databases().Restore(ctx, from, r)
	return r.Restored, errors.Join(err, a.Close())
}

// restoration is a backup.Project.
type restoration struct {
	Restored
	app *App
}

// RefuseCompany passes over a process that is silent. If that comes back, it finds its plan replaced.
func (r *restoration) RefuseCompany(ctx context.Context) error {
	servers, err := r.app.Servers(ctx)
	for _, s := range servers {
		if !s.This && s.IsPresent() {
			return problem.New(problem.Conflict, "another Freshet process, %s, is using this PostgreSQL database; stop it first", s.Name)
		}
	}
	return err
}

func (r *restoration) Fit(ctx context.Context) error {
	_, err := r.app.bind(ctx, r.app.opened, askIfNeeded, nil)
	return err
}

func (r *restoration) Install(ctx context.Context) error {
	a := r.app
	c, err := a.beginChange(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	bound, err := a.bind(ctx, a.opened, askIfNeeded, nil)
	if err != nil {
		return err
	}
	r.Changes = bound.Changes()
	if err := c.install(ctx, bound, api.Manner{}, "restore"); err != nil {
		return err
	}
	for _, t := range bound.Transfers {
		if e := t.Unportable(); e != nil && r.Engine != r.Backup.Engine {
			r.Notes = append(r.Notes, fmt.Sprintf("transfer %q has SQL that %s may compute otherwise than %s did: %s",
				t.Name, r.Engine, r.Backup.Engine, bound.Project.Conceal(problem.Excerpt(e.Text()))))
		}
	}
	streams := a.streams(bound)
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		r.examine(ctx, streams[name])
	}
	unnotified, err := a.feeds.Unnotified(ctx, bound)
	r.Notes = append(r.Notes, unnotified...)
	return errors.Join(err, ctx.Err())
}

// examine lets a stream go on only if it has no gap, and the project that the backup is of was not running. One that was
// may still be, and the two would take each other's changes.
func (r *restoration) examine(ctx context.Context, stream source.Stream) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var gap *source.Blocked
	var err error
	switch pull := stream.Sources[0].Spec.Pull; {
	case pull.DirectOnly:
		return
	case pull.ODP != nil:
		gap, err = odp.Gap(ctx, stream)
	case pull.CDC:
		gap, err = cdc.Gap(ctx, stream)
	}
	for _, s := range stream.Sources {
		one := RestoredSource{Name: s.Name, Stopped: (gap != nil || err != nil || r.Backup.Online) && r.app.Daemon().IsAssigned(s.Name)}
		if gap != nil {
			one.Gap = stream.Project.Conceal(gap.Error())
		} else if err != nil {
			one.Unknown = stream.Project.Conceal(err.Error())
		}
		r.Sources = append(r.Sources, one)
	}
}

func (r *restoration) Finish(ctx context.Context, tx control.Tx) error {
	for _, s := range r.Sources {
		if !s.Stopped {
			continue
		} else if err := daemon.StopRestored(ctx, tx, s.Name); err != nil {
			return err
		}
	}
	return feed.Restored(ctx, tx, time.Now())
}
