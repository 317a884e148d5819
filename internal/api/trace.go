package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/trace"
)

type traceQuery struct {
	Name  string   `path:"name"`
	Key   []string `query:"key,explode" doc:"A value for each field of the key, in order"`
	Limit int      `query:"limit" default:"100" minimum:"1" maximum:"10000" doc:"The most events from one source, error stack or store"`
}

func (s *server) routeTrace(api huma.API) {
	route(api, http.MethodGet, "/v1/stores/{name}/trace", "Follow one key from its arrival through each store",
		func(ctx context.Context, in *traceQuery) (trace.Story, error) {
			target, err := s.plan.Store(in.Name)
			if err != nil {
				return trace.Story{}, err
			}
			return trace.Key(ctx, s.Transfers, target, in.Key, in.Limit)
		})
}
