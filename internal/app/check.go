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
	if _, err := os.Stat(filepath.Join(a.dataFolder, warehouseFile)); err != nil || spec.Warehouse != "" {
		return a.checkBeside(ctx, spec, func(engine warehouse.Engine) ([]plan.Definition, error) {
			definitions, err := plan.Definitions(ctx, engine)
			if _, isNew := errors.AsType[*warehouse.SQLError](engine.Blame(err)); isNew {
				return nil, nil
			}
			return definitions, err
		})
	}
	server, err := serverOr(ctx, dir, a.lock)
	if err != nil {
		return nil, err
	} else if server != nil {
		return a.checkBeside(ctx, spec, func(warehouse.Engine) ([]plan.Definition, error) { return definitionsOf(ctx, server) })
	}
	_, runner, err := a.bind(ctx, spec)
	if err != nil {
		return nil, err
	}
	return runner.Plan, nil
}

// checkBeside binds a project without opening its warehouse file, which only one process can.
func (a *App) checkBeside(ctx context.Context, spec *project.Project, stored func(warehouse.Engine) ([]plan.Definition, error)) (*plan.Plan, error) {
	engine, err := a.openEngine(ctx, spec, "")
	if err != nil {
		return nil, err
	}
	definitions, err := stored(engine)
	if err != nil {
		return nil, err
	}
	catalog := &plan.Catalog{}
	if len(definitions) > 0 {
		db, err := a.openControl(ctx, spec)
		if err != nil {
			return nil, err
		}
		if catalog, err = plan.NewCatalog(ctx, db, staging.New(db), definitions); err != nil {
			return nil, err
		}
	}
	return plan.Bind(ctx, spec, engine, catalog)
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
	_, err = a.checkBeside(ctx, spec, func(warehouse.Engine) ([]plan.Definition, error) { return nil, nil })
	further, _ := errors.AsType[project.Mistakes](errors.Join(err, a.Close()))
	return append(mistakes, further...).Err()
}
