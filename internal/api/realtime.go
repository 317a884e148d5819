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

// startRealtime answers once the pushes and files that came meanwhile have arrived, so that what is done next sees them.
func (s *server) startRealtime(ctx context.Context, in *sourcesCall) ([]daemon.Switched, error) {
	switched, err := s.Daemon.StartRealtime(ctx, in.Body.Sources, callerOf(ctx))
	if err != nil {
		return nil, err
	}
	for _, one := range switched {
		if loader := s.Loaders[one.Source]; loader.HasPath() && !one.LeftAlone {
			_, _ = loader.Look(ctx) // real time has started all the same, and status names a file that is refused
		}
		if err := s.followUp(ctx, one.Source); err != nil {
			return nil, err
		}
	}
	return switched, nil
}
