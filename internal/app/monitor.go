package app

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"freshet/internal/monitor"
)

// withMonitor serves the monitor on all paths that are not the API's, until stop is called.
func (a *App) withMonitor(address *net.TCPAddr) (_ http.Handler, stop func()) {
	ctx, cancel := context.WithCancel(a.alive)
	sampler := monitor.NewSampler(a.Client(), a.moved)
	var sampling sync.WaitGroup
	sampling.Go(func() { sampler.Run(ctx) })
	pages := monitor.New(ctx, monitor.Parts{API: a.Handler, Tokens: a.Tokens, Sampler: sampler, Address: address, Version: Version})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isAPI(r.URL.Path) {
			a.Handler.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	}), func() { cancel(); sampling.Wait() }
}

func isAPI(path string) bool {
	return strings.HasPrefix(path, "/v1/") || strings.HasPrefix(path, "/openapi") || slices.Contains([]string{"/metrics", "/healthz", "/readyz"}, path)
}
