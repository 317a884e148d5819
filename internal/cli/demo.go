package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"freshet/examples"
	"freshet/internal/app"
	"freshet/internal/demo"
)

const demoGuide = `A travel agency is running at %[1]s, with bookings coming in.
Its project is %[2]s/freshet.yaml.

Open the monitor: %[5]s

Or watch it in another terminal:
  %[3]s status --watch

Push a booking:
  %[4]s

Ask for revenue by agency:
  %[3]s query 'select * from revenue order by amount_eur desc'

Or ask with psql, or any tool for PostgreSQL:
  %[6]s

Load the agencies' file now, as the chain does every evening:
  %[3]s chain run nightly

See the records that wait for a fix:
  %[3]s errors list web

Ctrl-C stops it and removes the folder.
`

const anyPort = "127.0.0.1:0"

const demoBooking = `{"id": 1, "agency": "Lisbon", "destination": "Oslo", "travellers": 2, "amount": "1250.00", "currency": "EUR"}`

func (s *session) demo() *cobra.Command {
	var on app.Listening
	command := &cobra.Command{
		Use: "demo", Short: "Run a travel agency with live bookings, in a temporary folder", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			if s.dir, err = os.MkdirTemp("", "freshet-demo-"); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
			if err := examples.WriteTravelAgency(s.dir); err != nil {
				return err
			}
			if !c.Flags().Changed("listen") && !isFree(c.Context(), on.HTTP) {
				on.HTTP = anyPort
			}
			if on.SQL == "" || !c.Flags().Changed("sql-listen") && !isFree(c.Context(), on.SQL) {
				on.SQL = anyPort
			}
			return s.runDemo(c.Context(), on)
		},
	}
	command.Flags().StringVar(&on.HTTP, "listen", defaultAddress, "the `address` to listen on; if the default is taken, any free port")
	command.Flags().StringVar(&on.SQL, "sql-listen", "127.0.0.1:7071", "the same for SQL over the PostgreSQL protocol, at this `address`")
	return command
}

func (s *session) runDemo(ctx context.Context, on app.Listening) error {
	// The traffic stops first, so that no push of its own meets a server that is shutting down.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	var traffic sync.WaitGroup
	defer traffic.Wait()
	return s.runServer(serving, on, func(server served) {
		traffic.Go(func() {
			defer stopServing()
			err := demo.Run(ctx, server.app.Client(), func() {
				push := s.pushCommand(server.URL, "web", "-d "+shellWord(demoBooking))
				server.Folder = s.dir
				_ = s.result(server, demoGuide, server.URL, s.dir, s.program(), push, server.Monitor, s.psqlCommand(server.SQL))
			})
			if ctx.Err() == nil {
				slog.Error("the demo's bookings have stopped", "error", err)
			}
		})
	})
}

func isFree(ctx context.Context, address string) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	return err == nil && listener.Close() == nil
}
