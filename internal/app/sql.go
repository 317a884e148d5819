package app

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"freshet/internal/pgwire"
	"freshet/internal/query"
)

// SQLAddress is where this machine reaches the server over the PostgreSQL protocol. It is empty if there is no such
// place, and until Serve is ready.
func (a *App) SQLAddress() string { return a.sqlAddress }

// serveSQL answers the PostgreSQL protocol until stop, which ends the queries under way and waits for them.
func (a *App) serveSQL(ctx context.Context, on Listening) (stop func(), _ error) {
	if on.SQL == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", on.SQL)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --sql-listen", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	if a.sqlAddress = reachable(address); on.TLS == nil && !address.IP.IsLoopback() {
		slog.Warn("tokens and the results of SQL cross the network unencrypted; give --tls-cert and --tls-key")
	}
	server := &pgwire.Server{
		Tokens: a.Tokens, Gate: &a.gate, Queries: func() *query.Service { return a.current.Load().Queries },
		TLS: on.TLS, SpoolDir: a.dataFolder, Version: Version,
	}
	serving, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		server.Serve(serving, listener)
	}()
	return func() { cancel(); <-stopped }, nil
}
