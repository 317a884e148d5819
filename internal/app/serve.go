package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// grace is how long a server that is told to stop waits for the calls under way, again for its transfers to
// catch up, and again for the package in hand. What takes longer is rolled back, and done at the next start.
const grace = 10 * time.Second

// Serve runs the project and its API until the context ends. It calls ready with the server's URL.
func (a *App) Serve(ctx context.Context, address string, ready func(url string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	server := &http.Server{
		Handler: a.Handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	url := localURL(listener.Addr().(*net.TCPAddr))
	if err := a.advertise(url); err != nil {
		return errors.Join(err, listener.Close())
	}
	a.serving.Store(true)
	a.Start()
	a.Conduct()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	ready(url)
	select {
	case err = <-failed:
	case err = <-a.lost:
		return errors.Join(err, withdraw(a.dataFolder), server.Close())
	case <-ctx.Done():
	}
	err = errors.Join(err, withdraw(a.dataFolder))
	a.halt()
	for _, finish := range []func(context.Context) error{server.Shutdown, a.Daemon().Settle, a.Daemon().Finish} {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		_ = finish(limited) // running out of time loses nothing
		cancel()
	}
	return errors.Join(err, server.Close())
}

// localURL is where this machine reaches a listener.
func localURL(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return "http://" + address.String()
}
