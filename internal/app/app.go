// Package app wires the parts together: it opens a project, and starts and stops what runs in it.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/project"
	"freshet/internal/query"
	"freshet/internal/source/push"
	"freshet/internal/transfer"
)

// Version is the release. The build sets it.
var Version = "0.1.0-dev"

// App is an open project.
type App struct {
	Handler   http.Handler
	Token     string // the owner's
	Transfers *transfer.Runner
	Daemon    *daemon.Daemon

	dataFolder string
	lost       <-chan error // see control.Claim; nil for an embedded project
	closers    []func() error
}

// Open opens the project in a folder, and makes its data fit it. Nothing runs until Start. If another process has the
// project open, the error is ErrBusy.
func Open(ctx context.Context, dir string) (_ *App, err error) {
	spec, err := project.Read(dir)
	if err != nil {
		return nil, withFurtherMistakes(ctx, spec, err)
	}
	a := &App{dataFolder: dataFolder(spec.Dir)}
	defer func() {
		if err != nil {
			err = errors.Join(err, a.Close())
		}
	}()
	if err := a.lock(); err != nil {
		return nil, err
	}
	if a.Token, err = auth.EnsureOwnerToken(a.dataFolder); err != nil {
		return nil, err
	}
	if spec.Warehouse != "" {
		claim, err := control.ClaimPostgres(ctx, spec.Warehouse)
		if err != nil {
			return nil, err
		}
		a.lost, a.closers = claim.Lost, append(a.closers, claim.Release)
	}
	db, runner, err := a.bind(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := runner.Plan.Install(ctx, runner.Staging, runner.Engine, runner); err != nil {
		return nil, fmt.Errorf("making the data fit the project: %w", err)
	}
	for _, s := range runner.Plan.Rebuilds() {
		slog.Info("the rules of a store have changed, so it is computed again from the change log", "store", s.Name)
	}
	receivers := map[string]*push.Receiver{}
	for _, source := range runner.Plan.Sources {
		receivers[source.Name] = push.NewReceiver(runner.Staging, source.Source, source.Layout, db.Secret)
	}
	queries := query.New(runner)
	a.Transfers, a.Daemon = runner, daemon.New(runner, queries)
	a.Handler = api.NewHandler(api.Parts{
		Transfers: runner, Daemon: a.Daemon, Queries: queries, Receivers: receivers, Tokens: auth.NewTokens(a.Token),
		Version: Version, BodyMemory: memoryOf(spec) / 8,
	})
	return a, nil
}

// memoryOf gives the bytes that the whole process may use.
func memoryOf(spec *project.Project) int64 {
	if spec.Memory > 0 {
		return spec.Memory
	}
	available, _ := memlimit.FromSystem() // 0 if it is not known
	if container, err := memlimit.FromCgroup(); err == nil && container < available {
		available = container
	}
	return max(int64(available/2), 512<<20)
}

// LimitMemory tells Go's collector its share of the project's memory. It is for a process that has one project open.
func (a *App) LimitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryOf(a.Transfers.Plan.Project) / 3)
	}
}

// Start sets real time running, until Close.
func (a *App) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		a.Daemon.Run(ctx)
	}()
	a.closers = append(a.closers, func() error {
		cancel()
		<-stopped
		return nil
	})
}

// Close stops what runs, and lets go of the data.
func (a *App) Close() (err error) {
	for _, closeOne := range slices.Backward(a.closers) {
		err = errors.Join(err, closeOne())
	}
	a.closers = nil
	return err
}

// Client calls the app's API within the process.
func (a *App) Client() *api.Client { return api.InProcess(a.Handler, a.Token) }
