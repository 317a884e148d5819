package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/auth"
	"freshet/internal/plan"
	"freshet/internal/problem"
)

// SignInLink opens the monitor once, as the token that has asked for it.
type SignInLink struct {
	Path   string    `json:"path" doc:"To follow the server's URL"`
	EndsAt time.Time `json:"ends_at"`
}

// SignInLinksPath is the route that makes one.
const SignInLinksPath = "/v1/sign-in-links"

type authorised struct{ token string }

func (a *authorised) Resolve(call huma.Context) []error {
	a.token = tokenOf(&http.Request{Header: http.Header{"Authorization": {call.Header("Authorization")}}})
	return nil
}

func (s *server) routeTokens(api huma.API) {
	route(api, http.MethodGet, "/v1/caller", "Say what the call's own token allows", func(ctx context.Context, _ *struct{}) (auth.Grant, error) {
		return auth.GrantOf(ctx), nil
	})
	route(api, http.MethodGet, "/v1/tokens", "List the tokens", func(ctx context.Context, _ *struct{}) ([]auth.Token, error) {
		return s.Tokens.List(ctx)
	})
	route(api, http.MethodPost, "/v1/tokens", "Make a token", func(ctx context.Context, in *struct{ Body auth.Grant }) (auth.Token, error) {
		if err := s.checkScopes(in.Body); err != nil {
			return auth.Token{}, err
		}
		return s.Tokens.Create(ctx, in.Body, callerOf(ctx))
	})
	route(api, http.MethodPost, "/v1/tokens/{name}/revoke", "Revoke a token", func(ctx context.Context, in *named) (auth.Token, error) {
		return s.Tokens.Revoke(ctx, in.Name)
	})
	route(api, http.MethodPost, SignInLinksPath, "Make a link that opens the monitor once", func(ctx context.Context, in *authorised) (SignInLink, error) {
		code, err := s.Tokens.Link(ctx, in.token)
		return SignInLink{"/sign-in?code=" + code, time.Now().Add(auth.LinkLife).UTC().Truncate(time.Second)}, err
	})
}

// checkScopes catches a misspelt name now, and not when the token's first call is refused.
func (s *server) checkScopes(grant auth.Grant) error {
	for _, name := range grant.Sources {
		if _, err := s.plan.Source(name); err != nil {
			return err
		}
	}
	var readable []string
	for _, ref := range s.plan.Objects() {
		if ref.Kind == plan.StoreKind || ref.Kind == plan.ViewKind {
			readable = append(readable, ref.Name)
		}
	}
	for _, name := range grant.Stores {
		if !slices.Contains(readable, name) {
			return problem.Unknown("store or view", name, readable)
		}
	}
	return nil
}
