package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/auth"
	"freshet/internal/problem"
)

// need is what a route asks of a token.
type need struct {
	role auth.Role
	// scope refuses a token that has the role, but not for this call. It is nil if scopes do not matter to the route.
	scope func(auth.Grant, *http.Request) error
}

var (
	anyToken = need{}
	toPush   = need{auth.Push, func(g auth.Grant, r *http.Request) error {
		if !g.CoversSource(r.PathValue("name")) {
			return problem.New(problem.Forbidden, "token %q may push only to %s", g.Name, strings.Join(g.Sources, ", "))
		}
		return nil
	}}
	toQuery = need{role: auth.Read} // query.Service knows what the SQL reads
	toRead  = need{auth.Read, func(g auth.Grant, r *http.Request) error {
		if !g.CoversStore(r.PathValue("name")) {
			return g.OutOfScope()
		}
		return nil
	}}
	toWatch = need{auth.Read, func(g auth.Grant, _ *http.Request) error {
		if len(g.Stores) > 0 {
			return fmt.Errorf("%w, and this is about the whole project", g.OutOfScope())
		}
		return nil
	}}
	toOperate    = need{role: auth.Operate}
	toAdminister = need{role: auth.Admin}
)

// needs has every route. Records as they arrived can hold what no store has, so reading those is for operators.
var needs = map[string]need{
	"GET /v1/caller": anyToken,

	"POST /v1/sources/{name}/records": toPush,
	"POST /v1/sources/{name}/soap":    toPush,
	"GET /v1/sources/{name}/soap":     toPush,
	"POST /v1/sources/{name}/files":   toPush,

	"POST /v1/query":             toQuery,
	"POST /v1/sign-in-links":     toQuery,
	"GET /v1/stores/{name}/feed": toRead,

	"GET /metrics":               toWatch,
	"GET /v1/status":             toWatch,
	"GET /v1/outline":            toWatch,
	"GET /v1/definitions":        toWatch,
	"GET /v1/objects/{name}":     toWatch,
	"GET /v1/requests":           toWatch,
	"GET /v1/daemons":            toWatch,
	"GET /v1/subscribers":        toWatch,
	"GET /v1/chains":             toWatch,
	"GET /v1/chains/{name}/runs": toWatch,
	"GET /v1/runs/{id}":          toWatch,

	"GET /v1/requests/{id}":                                  toOperate,
	"POST /v1/requests/{id}/release":                         toOperate,
	"POST /v1/requests/{id}/undo":                            toOperate,
	"POST /v1/sources/{name}/load":                           toOperate,
	"POST /v1/sources/{name}/close":                          toOperate,
	"POST /v1/transfers/{name}/run":                          toOperate,
	"POST /v1/transfers/{name}/simulate":                     toOperate,
	"POST /v1/transfers/{name}/undo-previous":                toOperate,
	"GET /v1/transfers/{name}/errors":                        toOperate,
	"GET /v1/transfers/{name}/errors/causes":                 toOperate,
	"GET /v1/transfers/{name}/errors/count":                  toOperate,
	"GET /v1/transfers/{name}/errors/log":                    toOperate,
	"POST /v1/transfers/{name}/errors/edit":                  toOperate,
	"POST /v1/transfers/{name}/errors/retry":                 toOperate,
	"POST /v1/transfers/{name}/errors/discard":               toOperate,
	"GET /v1/stores/{name}/trace":                            toOperate,
	"POST /v1/stores/{name}/activate":                        toOperate,
	"POST /v1/stores/{name}/rebuild":                         toOperate,
	"POST /v1/stores/{name}/delete":                          toOperate,
	"POST /v1/stores/{name}/verify":                          toOperate,
	"POST /v1/stores/{name}/subscribers/{subscriber}/notify": toOperate,
	"POST /v1/stores/{name}/subscribers/{subscriber}/remove": toOperate,
	"POST /v1/realtime/start":                                toOperate,
	"POST /v1/realtime/stop":                                 toOperate,
	"POST /v1/daemons/{number}/start":                        toOperate,
	"POST /v1/daemons/{number}/stop":                         toOperate,
	"POST /v1/chains/{name}/run":                             toOperate,
	"POST /v1/chains/{name}/enable":                          toOperate,
	"POST /v1/chains/{name}/disable":                         toOperate,
	"POST /v1/events/{name}":                                 toOperate,
	"POST /v1/runs/{id}/resume":                              toOperate,
	"POST /v1/runs/{id}/skip":                                toOperate,
	"POST /v1/runs/{id}/cancel":                              toOperate,
	"POST /v1/prune":                                         toOperate,

	"POST /v1/stores/{name}/erase":  toAdminister,
	"POST /v1/apply":                toAdminister,
	"POST /v1/backup":               toAdminister,
	"POST /v1/drop":                 toAdminister,
	"GET /v1/tokens":                toAdminister,
	"POST /v1/tokens":               toAdminister,
	"POST /v1/tokens/{name}/revoke": toAdminister,
}

// describeNeed puts a route's role into the OpenAPI description. A route without one must never be served.
func describeNeed(_ *huma.OpenAPI, operation *huma.Operation) {
	needed, ok := needs[operation.Method+" "+operation.Path]
	if !ok {
		panic("add " + operation.Method + " " + operation.Path + " to needs, in api/access.go")
	} else if needed.role != "" {
		operation.Security = []map[string][]string{{"token": {string(needed.role)}}}
	}
}

func (n need) check(grant auth.Grant, r *http.Request) error {
	switch {
	case n.role != "" && !grant.Has(n.role):
		return problem.New(problem.Forbidden, "this needs the role %s, and token %q has only %s; see freshet token create --help",
			n.role, grant.Name, grant.RoleNames())
	case n.scope != nil:
		return n.scope(grant, r)
	default:
		return nil
	}
}

// guard lets a call through to next if its token allows it. Routes that are not in needs do not exist, or are the
// OpenAPI description.
func guard(tokens *auth.Tokens, calls *Calls, next http.HandlerFunc) http.Handler {
	routes := http.NewServeMux()
	admit := func(pattern string, needed need) {
		routes.HandleFunc(pattern, func(connection http.ResponseWriter, r *http.Request) {
			w, began := &answered{ResponseWriter: connection}, time.Now()
			grant, err := tokens.Check(r.Context(), tokenOf(r))
			if err == nil {
				err = needed.check(grant, r)
			}
			ctx := auth.WithGrant(r.Context(), grant)
			switch {
			case errors.Is(err, auth.ErrUnknown):
				challenge(w, r)
			case err != nil:
				writeError(ctx, w, err)
			default:
				next(w, r.WithContext(ctx))
			}
			calls.note(r, needed, callerOf(ctx), w.code(), time.Since(began))
		})
	}
	for pattern, needed := range needs {
		admit(pattern, needed)
	}
	admit("/", anyToken)
	return routes
}

func challenge(w http.ResponseWriter, r *http.Request) {
	if w.Header().Set("WWW-Authenticate", `Bearer realm="Freshet"`); isSOAP(r) { // some clients send a password only when asked
		w.Header().Set("WWW-Authenticate", `Basic realm="Freshet"`)
	}
	writeProblem(w, http.StatusUnauthorized, auth.ErrUnknown.Error()+"; send Authorization: Bearer TOKEN, "+
		"with one from freshet token create, or the content of .freshet/"+auth.OwnerFile)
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
