// Package monitor is the web pages. Like the commands it is a client of the API, which it calls with the session of
// whoever has signed in. So it decides nothing about access, and shows a refusal in the API's words.
//
// A page is rendered whole on the server. A live one is fetched again every few seconds, and merged into the document.
package monitor

import (
	"context"
	"net"
	"net/http"

	"github.com/klauspost/compress/gzhttp"

	"freshet/internal/auth"
	"freshet/internal/problem"
)

// Parts are what the monitor works with.
type Parts struct {
	API     http.Handler
	Tokens  *auth.Tokens
	Sampler *Sampler
	Address *net.TCPAddr // of the listener
	Version string
}

type monitor struct {
	Parts
	// alive ends with the server. Actions run under it, so that closing a tab does not cut a load short.
	alive context.Context
}

// New serves the pages, their assets and their actions.
func New(alive context.Context, parts Parts) http.Handler {
	m, routes := &monitor{parts, alive}, http.NewServeMux()
	routes.HandleFunc("GET /assets/{stamp}/{file...}", serveAsset)
	routes.HandleFunc("GET /sign-in", m.followLink)
	routes.HandleFunc("POST /sign-in", m.takeToken)
	routes.HandleFunc("POST /sign-out", m.signOut)
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                          (*visit).overview,
		"GET /find":                         (*visit).find,
		"GET /sources":                      listOf(sourceKind),
		"GET /sources/{name}":               objectOf(sourceKind),
		"GET /sources/{name}/records":       (*visit).stagedRecords,
		"GET /transfers":                    listOf(transferKind),
		"GET /transfers/{name}":             objectOf(transferKind),
		"GET /transfers/{name}/simulation":  (*visit).simulationForm,
		"POST /transfers/{name}/simulation": (*visit).simulate,
		"GET /transfers/{name}/errors":      (*visit).errorStack,
		"GET /transfers/{name}/errors/{id}": (*visit).editor,
		"GET /errors":                       (*visit).errorStacks,
		"GET /stores":                       listOf(storeKind, viewKind),
		"GET /stores/{name}":                objectOf(storeKind),
		"GET /stores/{name}/rows":           (*visit).rows,
		"GET /stores/{name}/history":        (*visit).history,
		"GET /views/{name}":                 objectOf(viewKind),
		"GET /requests":                     (*visit).requests,
		"GET /requests/{id}":                (*visit).request,
		"GET /daemons":                      (*visit).daemons,
		"GET /chains":                       (*visit).chains,
		"GET /chains/{name}":                (*visit).chain,
		"GET /runs/{id}":                    (*visit).run,
		"GET /sql":                          (*visit).console,
		"POST /sql":                         (*visit).answer,
		"POST /sql/download":                (*visit).download,
		"POST /do/{action}":                 (*visit).act,
	} {
		routes.Handle(pattern, m.signedIn(serve))
	}
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		m.visitOf(w, r).refuse(problem.New(problem.NotFound, "there is no page %s %s; the API is under /v1, see /openapi.json", r.Method, r.URL.Path))
	})
	return guard(parts.Address, gzhttp.GzipHandler(routes))
}
