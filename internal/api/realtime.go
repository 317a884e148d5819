package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/daemon"
)

// Sources chooses sources.
type Sources struct {
	Sources []string `json:"sources,omitempty" doc:"Left out: all that have a real-time transfer"`
}

// RealtimePath is the route that starts or stops real time.
func RealtimePath(on bool) string {
	if on {
		return "/v1/realtime/start"
	}
	return "/v1/realtime/stop"
}

type sourcesCall struct {
	Body Sources `required:"false"`
}

type daemonCall struct {
	Number int `path:"number"`
}

func (s *server) routeRealtime(api huma.API) {
	route(api, http.MethodPost, RealtimePath(true), "Start real time for sources", s.startRealtime)
	route(api, http.MethodPost, RealtimePath(false), "Stop real time for sources, and close their requests",
		func(ctx context.Context, in *sourcesCall) ([]daemon.Switched, error) {
			return s.Daemon.StopRealtime(ctx, in.Body.Sources, callerOf(ctx))
		})
	route(api, http.MethodGet, "/v1/daemons", "List the daemons", func(context.Context, *struct{}) ([]daemon.Listing, error) {
		return s.Daemon.Daemons(), nil
	})
	turn := func(on bool) func(context.Context, *daemonCall) ([]daemon.Listing, error) {
		return func(ctx context.Context, in *daemonCall) ([]daemon.Listing, error) {
			err := s.Daemon.Turn(ctx, in.Number, on, callerOf(ctx))
			return s.Daemon.Daemons(), err
		}
	}
	route(api, http.MethodPost, "/v1/daemons/{number}/start", "Start a daemon", turn(true))
	route(api, http.MethodPost, "/v1/daemons/{number}/stop", "Stop a daemon, which keeps its sources", turn(false))
}

// startRealtime answers once what was staged meanwhile has arrived, so that what is done next sees it.
func (s *server) startRealtime(ctx context.Context, in *sourcesCall) ([]daemon.Switched, error) {
	switched, err := s.Daemon.StartRealtime(ctx, in.Body.Sources, callerOf(ctx))
	for _, one := range switched {
		if err == nil {
			err = s.followUp(ctx, one.Source)
		}
	}
	return switched, err
}
