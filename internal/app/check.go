package app

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"freshet/internal/api"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/staging"
	"freshet/internal/warehouse"
)

// Check binds a project, and compares it with its stored data without changing that. The plan cannot be run.
func Check(ctx context.Context, dir string) (bound *plan.Plan, err error) {
	spec, err := project.Read(dir)
	if err != nil {
		return nil, withFurtherMistakes(ctx, spec, err)
	}
	a := &App{dataFolder: dataFolder(spec.Dir)}
	defer func() { err = errors.Join(err, a.Close()) }()
	if bound, err = a.check(ctx, spec); err != nil {
		return nil, err
	}
	return bound, a.examine(ctx, bound)
}

func (a *App) check(ctx context.Context, spec *project.Project) (*plan.Plan, error) {
	if _, err := os.Stat(filepath.Join(a.dataFolder, warehouseFile)); err != nil || spec.Warehouse != "" {
		return a.checkShared(ctx, spec)
	}
	server, err := serverOr(ctx, spec.Dir, a.lock)
	if err != nil {
		return nil, err
	} else if server != nil {
		return a.checkBeside(ctx, spec, server)
	}
	if err := a.openDatabases(ctx, spec); err != nil {
		return nil, err
	}
	return a.bind(ctx, spec, askFirst, nil)
}

// checkShared binds a project whose warehouse any process may read, or that has none yet.
func (a *App) checkShared(ctx context.Context, spec *project.Project) (_ *plan.Plan, err error) {
	if a.engine, err = a.openEngine(ctx, spec, ""); err != nil {
		return nil, err
	}
	_, err = plan.Definitions(ctx, a.engine)
	if _, isNew := errors.AsType[*warehouse.SQLError](a.engine.Blame(err)); isNew {
		return a.bindTo(ctx, spec, askFirst, func(*project.Project) (*plan.Catalog, error) { return &plan.Catalog{}, nil })
	} else if err != nil {
		return nil, err
	}
	if a.db, err = a.openControl(ctx, spec); err != nil {
		return nil, err
	}
	a.staging = staging.New(a.db)
	return a.bind(ctx, spec, askFirst, nil)
}

// checkBeside binds a project without opening its warehouse file, which only one process can.
func (a *App) checkBeside(ctx context.Context, spec *project.Project, server *api.Client) (_ *plan.Plan, err error) {
	if a.engine, err = a.openEngine(ctx, spec, ""); err != nil {
		return nil, err
	}
	definitions, err := definitionsOf(ctx, server)
	if err != nil {
		return nil, err
	}
	if a.db, err = a.openControl(ctx, spec); err != nil {
		return nil, err
	}
	a.staging = staging.New(a.db)
	return a.bindTo(ctx, spec, askFirst, func(*project.Project) (*plan.Catalog, error) {
		return plan.NewCatalog(ctx, a.db, a.staging, definitions)
	})
}

func definitionsOf(ctx context.Context, server *api.Client) (definitions []plan.Definition, _ error) {
	answer, err := server.Get(ctx, "/v1/definitions")
	if err == nil {
		err = json.Unmarshal(answer, &definitions)
	}
	return definitions, err
}

// withFurtherMistakes adds what binding finds in the sound parts of a project, so that all mistakes come at once.
func withFurtherMistakes(ctx context.Context, spec *project.Project, err error) error {
	mistakes, ok := errors.AsType[project.Mistakes](err)
	if !ok || spec == nil {
		return err
	}
	a := &App{}
	if a.engine, err = a.openEngine(ctx, spec, ""); err == nil {
		_, err = plan.Bind(ctx, spec, a.engineFor(spec), &plan.Catalog{})
	}
	further, _ := errors.AsType[project.Mistakes](errors.Join(err, a.Close()))
	return append(mistakes, further...).Err()
}
