package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"freshet/internal/api"
)

// grace is how long a server that is told to stop waits for the calls under way, again for its transfers to
// catch up, and again for the package in hand. What takes longer is rolled back, and done at the next start.
const grace = 10 * time.Second

// Listening says where a server takes calls.
type Listening struct {
	HTTP string
	SQL  string      // empty for nowhere
	TLS  *tls.Config // nil for none
}

// Serve runs the project and its API until the context ends. It calls ready with the URL for people.
func (a *App) Serve(ctx context.Context, on Listening, ready func(url string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", on.HTTP)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	url := "http://" + reachable(address)
	if on.TLS != nil {
		secured := on.TLS.Clone()
		if url, err = secure(secured, a.dataFolder, address); err != nil {
			return errors.Join(err, listener.Close())
		}
		listener = tls.NewListener(listener, secured)
	} else if !address.IP.IsLoopback() {
		slog.Warn("tokens and records cross the network unencrypted; give --tls-cert and --tls-key, or put a proxy with TLS in front")
	}
	handler, stopMonitor := a.withMonitor(address)
	defer stopMonitor()
	server := &http.Server{
		Handler: api.DropStalled(handler), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	stopSQL, err := a.serveSQL(ctx, on)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer stopSQL()
	if err := a.advertise(url, address); err != nil {
		return errors.Join(err, listener.Close())
	}
	a.serving.Store(true)
	a.member.Serve(url)
	a.calls.Audit.Store(true)
	a.Start()
	a.Conduct()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("the server has started", "url", url, "version", Version)
	defer slog.Info("the server has stopped")
	ready(url)
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	err = errors.Join(err, withdraw(a.dataFolder))
	a.member.StepDown()
	a.halt()
	for _, finish := range []func(context.Context) error{server.Shutdown, a.Daemon().Settle, a.Daemon().Finish} {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		_ = finish(limited) // running out of time loses nothing
		cancel()
	}
	return errors.Join(err, server.Close())
}

// reachable is where this machine reaches a listener.
func reachable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return address.String()
}
