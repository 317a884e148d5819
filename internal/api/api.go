// Package api is Freshet's HTTP interface. The commands are its clients, whether or not a server runs.
package api

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"freshet/internal/auth"
	"freshet/internal/daemon"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/source/push"
	"freshet/internal/transfer"
)

// Parts are what the API works with.
type Parts struct {
	Transfers *transfer.Runner
	Daemon    *daemon.Daemon
	Queries   *query.Service
	Receivers map[string]*push.Receiver // by source
	Tokens    *auth.Tokens
	Version   string
	// BodyMemory bounds the bytes of the pushed bodies that are held at one time.
	BodyMemory int64
}

type server struct {
	Parts
	plan   *plan.Plan
	bodies *semaphore.Weighted
}

// NewHandler serves the API.
func NewHandler(parts Parts) http.Handler {
	s := &server{Parts: parts, plan: parts.Transfers.Plan}
	s.bodies = semaphore.NewWeighted(max(parts.BodyMemory, s.plan.Project.Limits.Body+bodyStep))

	config := huma.DefaultConfig("Freshet", parts.Version)
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page would load scripts from a CDN
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	routes := http.NewServeMux()
	api := humago.New(routes, config)
	s.routePush(api, routes)
	s.routeQuery(api)
	s.routeRequests(api)
	s.routeErrors(api)
	s.routeSimulation(api)
	route(api, http.MethodGet, "/v1/status", "Report lag and state", func(ctx context.Context, _ *struct{}) (daemon.Status, error) {
		return s.Daemon.Status(ctx)
	})
	route(api, http.MethodGet, "/v1/definitions", "List the definitions under which the data is stored",
		func(ctx context.Context, _ *struct{}) ([]plan.Definition, error) {
			return plan.Definitions(ctx, s.Transfers.Engine)
		})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" || r.URL.Path == "/readyz" { // a server listens only once it is ready
			_, _ = w.Write([]byte("ok\n"))
			return
		}
		caller, ok := s.Tokens.Caller(tokenOf(r))
		if !ok {
			w.Header().Set("WWW-Authenticate", `Bearer realm="Freshet"`)
			writeProblem(w, http.StatusUnauthorized, "the token is missing or unknown; send Authorization: Bearer TOKEN, "+
				"with the server's "+auth.EnvironmentVariable+" or the content of .freshet/"+auth.OwnerFile)
			return
		}
		if handler, pattern := routes.Handler(r); pattern == "" {
			handler.ServeHTTP(unrouted{w, r}, r)
			return
		}
		if isUnspecific(strings.ToLower(r.Header.Get("Content-Type"))) {
			r.Header.Set("Content-Type", "application/json")
		}
		routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

type callerKey struct{}

func callerOf(ctx context.Context) string {
	caller, _ := ctx.Value(callerKey{}).(string)
	return caller
}

func tokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// unrouted turns the router's plain-text refusals into problem documents.
type unrouted struct {
	http.ResponseWriter
	request *http.Request
}

func (u unrouted) WriteHeader(status int) {
	writeProblem(u.ResponseWriter, status, "there is no route "+u.request.Method+" "+u.request.URL.Path+"; see /openapi.json")
}

func (unrouted) Write(text []byte) (int, error) { return len(text), nil }

// route registers a handler whose result is the body of the answer.
func route[In, Out any](api huma.API, method, path, summary string, handle func(context.Context, *In) (Out, error)) {
	type answer struct{ Body Out }
	operation := huma.Operation{
		OperationID: huma.GenerateOperationID(method, path, answer{}), Method: method, Path: path, Summary: summary,
		MaxBodyBytes: 16 << 20,
	}
	huma.Register(api, operation, func(ctx context.Context, in *In) (*answer, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, refusal(ctx, err)
		}
		return &answer{out}, nil
	})
}

var statuses = map[problem.Kind]int{
	problem.Internal:    http.StatusInternalServerError,
	problem.Invalid:     http.StatusBadRequest,
	problem.Forbidden:   http.StatusForbidden,
	problem.NotFound:    http.StatusNotFound,
	problem.Conflict:    http.StatusConflict,
	problem.TooLarge:    http.StatusRequestEntityTooLarge,
	problem.Unsupported: http.StatusUnsupportedMediaType,
	problem.Timeout:     http.StatusUnprocessableEntity, // trying the same again would not help
	problem.Unavailable: http.StatusServiceUnavailable,
}

func statusOf(ctx context.Context, err error) int {
	kind := problem.KindOf(err)
	if kind == problem.Internal && ctx.Err() == nil {
		slog.Error("a call failed", "error", err)
	}
	return statuses[kind]
}

// refusal is how an error reaches the caller of a route.
func refusal(ctx context.Context, err error) error {
	status := statusOf(ctx, err)
	refused := huma.NewError(status, err.Error())
	if status == http.StatusServiceUnavailable {
		return huma.ErrorWithHeaders(refused, http.Header{"Retry-After": {"1"}})
	}
	return refused
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // a client that has gone cannot be told
}
