package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/chain"
)

// Skip names a step of a run.
type Skip struct {
	Step string `json:"step" doc:"Its id, its number, or its kind if the chain has only one of that"`
}

// Raised is the answer to an event.
type Raised struct {
	Event string   `json:"event"`
	Runs  []string `json:"runs" doc:"Of the enabled chains that wait for it"`
}

// Enabled is the answer to enabling or disabling a chain.
type Enabled struct {
	Chain   string `json:"chain"`
	Enabled bool   `json:"enabled"`
}

type runList struct {
	Name  string `path:"name"`
	Limit int    `query:"limit" default:"20" minimum:"1" maximum:"1000"`
}

type runQuery struct {
	ID   string `path:"id" doc:"Or the name of a chain, for its newest run"`
	Wait string `query:"wait" default:"0s" doc:"How long to wait for its end, as in 30s"`
}

type skipCall struct {
	ID   string `path:"id"`
	Body Skip
}

func (s *server) routeChains(api huma.API) {
	route(api, http.MethodGet, "/v1/chains", "List the chains", func(ctx context.Context, _ *struct{}) ([]chain.Overview, error) {
		return s.Chains.Chains(ctx)
	})
	route(api, http.MethodGet, "/v1/chains/{name}/runs", "List a chain's runs, the newest first", func(ctx context.Context, in *runList) ([]*chain.Run, error) {
		return s.Chains.Runs(ctx, in.Name, in.Limit)
	})
	route(api, http.MethodPost, "/v1/chains/{name}/run", "Queue a run", func(ctx context.Context, in *named) (*chain.Run, error) {
		return s.Chains.Start(ctx, in.Name, callerOf(ctx))
	})
	enable := func(enabled bool) func(context.Context, *named) (Enabled, error) {
		return func(ctx context.Context, in *named) (Enabled, error) {
			return Enabled{in.Name, enabled}, s.Chains.Enable(ctx, in.Name, enabled)
		}
	}
	route(api, http.MethodPost, "/v1/chains/{name}/enable", "Let a chain start by itself", enable(true))
	route(api, http.MethodPost, "/v1/chains/{name}/disable", "Keep a chain from starting by itself", enable(false))
	route(api, http.MethodPost, "/v1/events/{name}", "Start the chains that wait for an event", func(ctx context.Context, in *named) (Raised, error) {
		runs, err := s.Chains.Raise(ctx, in.Name)
		return Raised{in.Name, runs}, err
	})
	route(api, http.MethodGet, "/v1/runs/{id}", "Show a run", s.showRun)
	route(api, http.MethodPost, "/v1/runs/{id}/resume", "Have a failed run go on", func(ctx context.Context, in *identified) (*chain.Run, error) {
		return s.Chains.Resume(ctx, in.ID)
	})
	route(api, http.MethodPost, "/v1/runs/{id}/skip", "Have a run go on without a step", func(ctx context.Context, in *skipCall) (*chain.Run, error) {
		return s.Chains.Skip(ctx, in.ID, in.Body.Step, callerOf(ctx))
	})
	route(api, http.MethodPost, "/v1/runs/{id}/cancel", "Cancel a run", func(ctx context.Context, in *identified) (*chain.Run, error) {
		return s.Chains.Cancel(ctx, in.ID)
	})
}

func (s *server) showRun(ctx context.Context, in *runQuery) (*chain.Run, error) {
	patience, err := parseWait(in.Wait)
	if err != nil {
		return nil, err
	}
	return s.Chains.Await(ctx, in.ID, patience)
}
