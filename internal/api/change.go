package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/cluster"
	"freshet/internal/plan"
	"freshet/internal/project"
)

// Changer changes the project that runs. What is wrong with the project comes as project.Mistakes.
type Changer interface {
	// Apply takes the project as it is in its folder.
	Apply(ctx context.Context, how Manner, by string) ([]plan.Change, error)
	// Drop removes the data of objects.
	Drop(ctx context.Context, names []string, how Manner, by string) (Dropped, error)
	// Edited reports whether the project in the folder differs from the one that runs.
	Edited() bool
	// Backup writes a backup as a tar stream. Changes wait for it.
	Backup(ctx context.Context, to io.Writer) error
	// Servers lists the processes that share the warehouse.
	Servers(ctx context.Context) ([]cluster.Server, error)
}

// Manner is how a change is made.
type Manner struct {
	DryRun    bool `json:"dry_run,omitempty" doc:"Only say what would change"`
	Interrupt bool `json:"interrupt,omitempty" doc:"End the calls that use what changes, in place of waiting for them"`
}

// Applied is the answer to an apply.
type Applied struct {
	DryRun    bool             `json:"dry_run"`
	Changes   []plan.Change    `json:"changes"`
	Differing []cluster.Server `json:"differing_servers,omitempty" doc:"Those that cannot follow until they have the same files"`
}

// Drop asks for objects' data to be removed.
type Drop struct {
	Names []string `json:"names" minItems:"1" nullable:"false" doc:"Each NAME, or KIND/NAME"`
	Manner
}

// Dropped is the answer to a Drop.
type Dropped struct {
	DryRun  bool          `json:"dry_run"`
	Objects []Loss        `json:"objects" doc:"Those that were named, and the transfers into and out of them"`
	Changes []plan.Change `json:"changes" doc:"What is applied along with it"`
}

// Loss is what dropping one object removes.
type Loss struct {
	plan.Drop
	plan.Contents
	Notes []string `json:"notes,omitempty"`
}

// NewChangeHandler serves the routes that need no plan to be running.
func NewChangeHandler(changer Changer, version string) http.Handler {
	api, routes := newAPI(version)
	routeChanges(api, changer)
	return routes
}

func routeChanges(api huma.API, changer Changer) {
	routeBackup(api, changer.Backup)
	type call struct{ Body *Manner }
	route(api, http.MethodPost, "/v1/apply", "Take the project as it is in the server's folder", func(ctx context.Context, in *call) (Applied, error) {
		var how Manner
		if in.Body != nil {
			how = *in.Body
		}
		changes, err := changer.Apply(ctx, how, callerOf(ctx))
		applied := Applied{DryRun: how.DryRun, Changes: changes}
		if err == nil && !how.DryRun {
			servers, _ := changer.Servers(ctx) // the change is made all the same, and status has them
			applied.Differing = slices.DeleteFunc(servers, func(s cluster.Server) bool { return s.State != cluster.Differs })
		}
		return applied, err
	})
	route(api, http.MethodPost, "/v1/drop", "Remove objects' data", func(ctx context.Context, in *struct{ Body Drop }) (Dropped, error) {
		return changer.Drop(ctx, in.Body.Names, in.Body.Manner, callerOf(ctx))
	})
}

// invalidProject is the problem document for a project with mistakes.
type invalidProject struct {
	huma.ErrorModel
	Problems project.Mistakes `json:"problems"`
}

func asInvalidProject(err error) (*invalidProject, bool) {
	mistakes, ok := errors.AsType[project.Mistakes](err)
	const status = http.StatusUnprocessableEntity
	return &invalidProject{huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: mistakes.Error()}, mistakes}, ok
}
