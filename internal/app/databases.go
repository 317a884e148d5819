package app

import (
	"context"
	"fmt"
	"path/filepath"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/staging"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/duckdb"
	"freshet/internal/warehouse/postgres"
)

// The databases in the data folder of an embedded project.
const (
	controlFile   = "control.sqlite"
	warehouseFile = "warehouse.duckdb"
)

// bind opens the databases, and binds the project to what is in them.
func (a *App) bind(ctx context.Context, spec *project.Project) (*control.DB, *transfer.Runner, error) {
	db, err := a.openControl(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	engine, err := a.openEngine(ctx, spec, filepath.Join(a.dataFolder, warehouseFile))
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

// openControl opens the project's control database, until Close.
func (a *App) openControl(ctx context.Context, spec *project.Project) (db *control.DB, err error) {
	if spec.Warehouse != "" {
		db, err = control.OpenPostgres(ctx, spec.Warehouse)
	} else {
		db, err = control.OpenSQLite(ctx, filepath.Join(a.dataFolder, controlFile))
	}
	if err == nil {
		a.closers = append(a.closers, db.Close)
	}
	return db, err
}

// openEngine opens the project's warehouse, until Close. Without a path, an embedded one is empty and in memory.
func (a *App) openEngine(ctx context.Context, spec *project.Project, path string) (engine warehouse.Engine, err error) {
	if spec.Warehouse != "" {
		engine, err = postgres.Open(ctx, spec.Warehouse, spec.Timezone)
	} else {
		engine, err = duckdb.Open(ctx, duckdb.Options{Path: path, Memory: memoryOf(spec) / 2, Zone: spec.Timezone})
	}
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, engine.Close)
	return warehouse.Concealing(engine, spec.Conceal), nil
}
