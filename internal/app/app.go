// Package app wires the parts together: it opens a project, and starts and stops what runs in it.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/repair"
	"freshet/internal/source/files"
	"freshet/internal/staging"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// Version is the release. The build sets it.
var Version = "0.1.0-dev"

// App is an open project. Its databases stay for as long as it is open, and its plan changes with each apply.
type App struct {
	Handler http.Handler
	Token   string // the owner's
	Tokens  *auth.Tokens

	opened     *project.Project // as it was read when the databases were opened
	dataFolder string
	db         *control.DB
	staging    *staging.Staging
	engine     warehouse.Engine
	member     *cluster.Member
	memberID   string // empty unless the project is opened to run
	errands    errands
	closers    []func() error
	restoring  bool

	current atomic.Pointer[edition]
	calls   *api.Calls
	gate    lifecycle.Gate
	fence   fence
	alive   context.Context // ends at Close

	conductors
	serving    atomic.Bool
	sqlAddress string
	fileEvents files.Events

	turn      chan struct{} // the lock on what follows, held by whoever has sent to it
	started   bool
	tasks     lifecycle.Tasks
	paused    *pause // for another server's change
	unadopted bool   // the conductors have yet to take the current plan
}

// Open opens the project in a folder, and makes its data fit it. Nothing runs until Start. If another process has the
// project open, the error is ErrBusy.
func Open(ctx context.Context, dir string) (*App, error) {
	a, err := OpenData(ctx, dir)
	if err != nil {
		return nil, err
	}
	if err := a.takeOpened(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	if err := repair.Scrub(ctx, a.Transfers()); err != nil {
		slog.Error("an erasure could not be finished", "error", err)
	}
	return a, nil
}

// OpenData is Open that leaves the data as it is. There is no plan, and no route but apply and drop, until one of those
// has been called.
func OpenData(ctx context.Context, dir string) (_ *App, err error) {
	spec, err := project.Read(dir)
	if err != nil {
		return nil, withFurtherMistakes(ctx, spec, err)
	}
	a := &App{opened: spec, dataFolder: dataFolder(spec.Dir), turn: make(chan struct{}, 1), memberID: cluster.NewID()}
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
	var end context.CancelFunc
	a.alive, end = context.WithCancel(context.Background())
	a.closers = append(a.closers, func() error { end(); return nil })
	a.current.Store(&edition{routes: api.NewChangeHandler(a, Version)})
	if err := a.openDatabases(ctx, spec); err != nil {
		return nil, err
	}
	if err := a.staging.DiscardDrafts(ctx); err != nil {
		return nil, err
	}
	a.closers = append(a.closers, func() error {
		a.halt()
		end()
		a.Stop()
		a.member.Retire()
		return nil
	})
	a.Tokens, a.calls = auth.New(a.db, a.Token), api.NewCalls()
	a.Handler = api.Front{
		Tokens: a.Tokens, Calls: a.calls, Gate: &a.gate, Routes: func() http.Handler { return a.current.Load().routes },
		Ready: a.ready,
	}.Handler()
	return a, a.openConductors(ctx)
}

// Transfers is the runner of the current plan.
func (a *App) Transfers() *transfer.Runner { return a.current.Load().Transfers }

// plan is nil until the first has been installed.
func (a *App) plan() *plan.Plan {
	if runner := a.Transfers(); runner != nil {
		return runner.Plan
	}
	return nil
}

// Feeds has the subscribers of all stores.
func (a *App) Feeds() *feed.Service { return a.feeds }

// Daemon is that of the current plan.
func (a *App) Daemon() *daemon.Daemon { return a.current.Load().Daemon }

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
		debug.SetMemoryLimit(memoryOf(a.opened) / 3)
	}
}

// Start sets the background tasks running, until Stop or Close.
func (a *App) Start() {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	a.started = true
	a.startTasks()
}

func (a *App) startTasks() {
	if current := a.current.Load(); a.started && current.number > 0 {
		a.member.Volunteer(true)
		a.tasks.Run(slices.DeleteFunc(a.tasksOf(current), func(t lifecycle.Task) bool { return a.paused.stops(t) }))
	}
}

// Stop stops the background tasks, after any change that is under way.
func (a *App) Stop() {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	a.started = false
	a.member.Volunteer(false)
	a.tasks.Run(nil)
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
