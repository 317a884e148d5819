// Package app wires the parts together: it opens a project, and starts and stops what runs in it.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/control"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/query"
	"freshet/internal/source/push"
	"freshet/internal/staging"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/duckdb"
	"freshet/internal/warehouse/postgres"
)

// Version is the release. The build sets it.
var Version = "0.1.0-dev"

// The databases in the data folder of an embedded project.
const (
	controlFile   = "control.sqlite"
	warehouseFile = "warehouse.duckdb"
)

// App is an open project.
type App struct {
	Handler   http.Handler
	Token     string // the owner's
	Transfers *transfer.Runner
	Daemon    *daemon.Daemon

	dataFolder string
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

// bind opens the databases, and binds the project to what is in them.
func (a *App) bind(ctx context.Context, spec *project.Project) (*control.DB, *transfer.Runner, error) {
	db, engine, err := a.openDatabases(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	if err := warehouse.Migrate(ctx, engine); err != nil {
		return nil, nil, fmt.Errorf("opening the warehouse: %w", err)
	}
	log := staging.New(db)
	catalog, err := plan.LoadCatalog(ctx, db, log, engine)
	if err != nil {
		return nil, nil, err
	}
	bound, err := plan.Bind(ctx, spec, engine, catalog)
	// While it is activated, a batch takes some ten times its size.
	const largestBatch = 96 << 20
	runner := &transfer.Runner{Plan: bound, Staging: log, Engine: engine, BatchSize: min(memoryOf(spec)/40, largestBatch)}
	return db, runner, err
}

func (a *App) openDatabases(ctx context.Context, spec *project.Project) (db *control.DB, engine warehouse.Engine, err error) {
	if spec.Warehouse != "" {
		db, err = control.OpenPostgres(ctx, spec.Warehouse)
	} else {
		db, err = control.OpenSQLite(ctx, filepath.Join(a.dataFolder, controlFile))
	}
	if err != nil {
		return nil, nil, err
	}
	a.closers = append(a.closers, db.Close)
	if engine, err = openEngine(ctx, spec, filepath.Join(a.dataFolder, warehouseFile)); err != nil {
		return nil, nil, err
	}
	a.closers = append(a.closers, engine.Close)
	return db, engine, nil
}

// openEngine opens the project's warehouse. Without a path, an embedded one is empty and in memory.
func openEngine(ctx context.Context, spec *project.Project, path string) (warehouse.Engine, error) {
	if spec.Warehouse != "" {
		return postgres.Open(ctx, spec.Warehouse, spec.Timezone)
	}
	memory := memoryOf(spec)
	return duckdb.Open(ctx, duckdb.Options{Path: path, Memory: memory / 2, Zone: spec.Timezone})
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
