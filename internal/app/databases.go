package app

import (
	"context"
	"fmt"
	"path/filepath"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/staging"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/duckdb"
	"freshet/internal/warehouse/postgres"
)

// The databases in the data folder of an embedded project.
const (
	controlFile   = "control.sqlite"
	warehouseFile = "warehouse.duckdb"
)

// openDatabases opens both, until Close.
func (a *App) openDatabases(ctx context.Context, spec *project.Project) (err error) {
	if spec.Warehouse == "" {
		if err := control.VerifySQLiteLog(filepath.Join(a.dataFolder, controlFile)); err != nil {
			return err
		}
	}
	if a.db, err = a.openControl(ctx, spec); err != nil {
		return err
	}
	a.staging = staging.New(a.db)
	if err := a.join(ctx, spec); err != nil {
		return err
	}
	if a.engine, err = a.openEngine(ctx, spec, filepath.Join(a.dataFolder, warehouseFile)); err != nil {
		return err
	}
	if err := warehouse.Migrate(ctx, a.engine); err != nil {
		return fmt.Errorf("opening the warehouse: %w", err)
	}
	return nil
}

// engineFor gives the engine with errors that do not quote a project's secrets.
func (a *App) engineFor(spec *project.Project) warehouse.Engine {
	return warehouse.Concealing(a.engine, spec.Conceal)
}

// openControl opens the project's control database, until Close.
func (a *App) openControl(ctx context.Context, spec *project.Project) (db *control.DB, err error) {
	if spec.Warehouse != "" {
		db, err = control.OpenPostgres(ctx, a.address(spec))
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
		engine, err = postgres.Open(ctx, a.address(spec), spec.Timezone)
	} else {
		engine, err = duckdb.Open(ctx, duckdb.Options{Path: path, Memory: memoryOf(spec) / 2, Zone: spec.Timezone})
	}
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, engine.Close)
	return warehouse.Interposed(ctx, engine), nil
}
