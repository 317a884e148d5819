package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"freshet/internal/plan"
	"freshet/internal/project"
)

// Check binds a project without changing anything that it has stored. The plan cannot be run.
//
// If the project has data, and no server has it open, that includes how it differs from the stored definitions.
func Check(ctx context.Context, dir string) (_ *plan.Plan, err error) {
	spec, err := project.Read(dir)
	if err != nil {
		return nil, withFurtherMistakes(ctx, spec, err)
	}
	a := &App{dataFolder: dataFolder(spec.Dir)}
	if _, err := os.Stat(filepath.Join(a.dataFolder, lockFile)); err != nil {
		return bindAlone(ctx, spec)
	}
	if err := a.lock(); errors.Is(err, ErrBusy) {
		return bindAlone(ctx, spec)
	} else if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	_, runner, err := a.bind(ctx, spec)
	if err != nil {
		return nil, err
	}
	return runner.Plan, nil
}

// bindAlone binds a project as if it had no data.
func bindAlone(ctx context.Context, spec *project.Project) (*plan.Plan, error) {
	engine, err := openEngine(ctx, spec, "")
	if err != nil {
		return nil, err
	}
	bound, err := plan.Bind(ctx, spec, engine, &plan.Catalog{})
	return bound, errors.Join(err, engine.Close())
}

// withFurtherMistakes adds what binding finds in the sound parts of a project, so that all mistakes come at once.
func withFurtherMistakes(ctx context.Context, spec *project.Project, err error) error {
	mistakes, ok := errors.AsType[project.Mistakes](err)
	if !ok || spec == nil {
		return err
	}
	_, err = bindAlone(ctx, spec)
	further, _ := errors.AsType[project.Mistakes](err)
	return append(mistakes, further...).Err()
}
