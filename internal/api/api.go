// Package api is Freshet's HTTP interface. The commands are its clients, whether or not a server runs.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"freshet/internal/alert"
	"freshet/internal/auth"
	"freshet/internal/chain"
	"freshet/internal/daemon"
	"freshet/internal/feed"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/retention"
	"freshet/internal/source/files"
	"freshet/internal/source/push"
	"freshet/internal/transfer"
)

// Parts are what the API works with.
type Parts struct {
	Transfers *transfer.Runner
	Daemon    *daemon.Daemon
	Chains    *chain.Scheduler
	Alerts    *alert.Service
	Feeds     *feed.Service
	Queries   *query.Service
	Receivers map[string]*push.Receiver // by source
	Loaders   map[string]*files.Loader  // by source
	Tokens    *auth.Tokens
	Calls     *Calls
	Changer   Changer
	Databases Databases
	Version   string
	Bodies    BodyMemory
	SpoolDir  string // the data folder
}

type server struct {
	Parts
	plan   *plan.Plan
	bodies *semaphore.Weighted
}

// NewHandler serves the routes of one plan, behind a Front.
func NewHandler(parts Parts) http.Handler {
	s := &server{Parts: parts, plan: parts.Transfers.Plan, bodies: parts.Bodies.free}
	api, routes := newAPI(parts.Version)
	s.routePush(api, routes)
	s.routeSOAP(api, routes)
	s.routeLoad(api)
	s.routeQuery(api)
	s.routeRequests(api)
	s.routeErrors(api)
	s.routeSimulation(api)
	s.routeTransfers(api)
	s.routeRepairs(api)
	s.routeTrace(api)
	s.routeFeeds(api)
	s.routeVerify(api)
	s.routeRealtime(api)
	s.routeChains(api)
	s.routeTokens(api)
	s.routeMetrics(api, routes)
	route(api, http.MethodPost, "/v1/prune", "Delete what retention no longer keeps", func(ctx context.Context, _ *struct{}) (retention.Pruned, error) {
		return retention.New(s.Transfers, s.Feeds).Pass(ctx, time.Now())
	})
	routeChanges(api, s.Changer)
	s.routeObjects(api)
	route(api, http.MethodGet, "/v1/status", "Report lag and state", s.status)
	route(api, http.MethodGet, "/v1/outline", "Describe the graphs of the data flow and of the chains", s.outline)
	route(api, http.MethodGet, "/v1/definitions", "List the definitions under which the data is stored",
		func(ctx context.Context, _ *struct{}) ([]plan.Definition, error) {
			return plan.Definitions(ctx, s.Transfers.Engine)
		})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, pattern := routes.Handler(r)
		if pattern == "" {
			handler.ServeHTTP(unrouted{w, r}, r)
			return
		}
		if isUnspecific(strings.ToLower(r.Header.Get("Content-Type"))) && !isSOAP(r) {
			r.Header.Set("Content-Type", "application/json")
		}
		if role := needs[pattern].role; r.Method == http.MethodPost && (role == auth.Operate || role == auth.Admin) {
			s.serveCommand(routes, w, r)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

// serveCommand leaves what a command has not finished to the workers, since its caller may never repeat it.
func (s *server) serveCommand(routes http.Handler, connection http.ResponseWriter, r *http.Request) {
	w := &answered{ResponseWriter: connection}
	if routes.ServeHTTP(w, r); w.code() >= http.StatusInternalServerError || r.Context().Err() != nil {
		s.Daemon.Recover()
	}
}

func newAPI(version string) (huma.API, *http.ServeMux) {
	config := huma.DefaultConfig("Freshet", version)
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page would load scripts from a CDN
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.OnAddOperation = append(config.OnAddOperation, describeNeed)
	routes := http.NewServeMux()
	return humago.New(routes, config), routes
}

// schemaName tells a chain's run from a transfer's.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if strings.Contains(t.String(), "chain.") {
		return "Chain" + name
	}
	return name
}

type callerKey struct{}

// WithCaller has the calls that are made within the process go by another name than their token's.
func WithCaller(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, name)
}

func callerOf(ctx context.Context) string {
	caller, _ := ctx.Value(callerKey{}).(string)
	return cmp.Or(caller, auth.GrantOf(ctx).Name)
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

// largestCall bounds the bodies that are not records.
const largestCall = 16 << 20

// route registers a handler whose result is the body of the answer.
func route[In, Out any](api huma.API, method, path, summary string, handle func(context.Context, *In) (Out, error)) {
	type answer struct{ Body Out }
	operation := huma.Operation{
		OperationID: huma.GenerateOperationID(method, path, answer{}), Method: method, Path: path, Summary: summary,
		MaxBodyBytes: largestCall,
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

// StatusOf gives the HTTP status for a kind of problem.
func StatusOf(kind problem.Kind) int { return statuses[kind] }

func statusOf(ctx context.Context, err error) int {
	kind := problem.KindOf(err)
	if kind == problem.Internal && ctx.Err() == nil {
		slog.Error("a call failed", "error", err)
	}
	return statuses[kind]
}

// refusal is how an error reaches the caller of a route.
func refusal(ctx context.Context, err error) error {
	if invalid, ok := asInvalidProject(err); ok {
		return invalid
	}
	err = orInterrupted(ctx, err)
	status := statusOf(ctx, err)
	refused := huma.NewError(status, err.Error())
	if status == http.StatusServiceUnavailable {
		return huma.ErrorWithHeaders(refused, http.Header{"Retry-After": {"1"}})
	}
	return refused
}

// writeError is refusal for a route that writes its own answer.
func writeError(ctx context.Context, w http.ResponseWriter, err error) {
	err = orInterrupted(ctx, err)
	writeProblem(w, statusOf(ctx, err), err.Error())
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // a client that has gone cannot be told
}
