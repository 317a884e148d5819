package app

import (
	"context"

	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/source/files"
)

// loaders keeps those of the sources that a change does not touch. A new one tries a refused file again.
func (a *App) loaders(earlier map[string]*files.Loader, bound *plan.Plan, touched lifecycle.Set) map[string]*files.Loader {
	loaders := map[string]*files.Loader{}
	for _, s := range bound.Sources {
		if loaders[s.Name] = earlier[s.Name]; loaders[s.Name] == nil || touched.Meets(lifecycle.Source(s.Name), lifecycle.Settings) {
			loaders[s.Name] = files.NewLoader(a.staging, s.Source, s.Layout, s.Spec.Files, bound.Project.Dir, a.db.Secret)
		}
	}
	return loaders
}

// watches gives a task for each files source that a real-time transfer reads. Only a server has any.
func (a *App) watches(e *edition) (tasks []lifecycle.Task) {
	for name, loader := range e.Loaders {
		if a.serving.Load() && loader.HasPath() && len(e.Transfers.Plan.RealtimeFrom(name)) > 0 {
			tasks = append(tasks, e.Daemon.Attend(name, func(ctx context.Context, enough <-chan struct{}) { loader.Watch(ctx, enough, &a.fileEvents) }))
		}
	}
	return tasks
}

func (a *App) obstacle(source string) (cause, remedy string) {
	if loader := a.current.Load().Loaders[source]; loader != nil {
		return loader.Obstacle()
	}
	return "", ""
}
