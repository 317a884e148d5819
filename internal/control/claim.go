package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/problem"
)

var errClaimed = problem.New(problem.Conflict, "another Freshet process is using this PostgreSQL database; "+
	"reach its server with FRESHET_URL and FRESHET_TOKEN, stop it, or give this project a database of its own")

// Claim keeps other processes out of a PostgreSQL database. They would replace the definitions that this one runs on.
type Claim struct {
	// Lost gets an error if another process took the database while the connection was down.
	Lost <-chan error

	stop    context.CancelFunc
	stopped chan struct{}
}

// ClaimPostgres claims the database at url, until Release or the end of the process.
func ClaimPostgres(ctx context.Context, url string) (*Claim, error) {
	// The wait is for the session of a process that has just ended. The probes end that of a machine that has vanished.
	config, err := PostgresConfig(url, map[string]string{
		"lock_timeout": "2s", "idle_session_timeout": "0",
		"tcp_keepalives_idle": "10", "tcp_keepalives_interval": "5", "tcp_keepalives_count": "4",
	})
	if err != nil {
		return nil, err
	}
	conn, err := lockDatabase(ctx, config)
	if err != nil {
		return nil, err
	}
	held, stop := context.WithCancel(context.WithoutCancel(ctx))
	lost, stopped := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		if err := hold(held, conn, config); errors.Is(err, errClaimed) {
			lost <- err
		}
	}()
	return &Claim{lost, stop, stopped}, nil
}

// Release gives the database up.
func (c *Claim) Release() error {
	c.stop()
	<-c.stopped
	return nil
}

// hold takes the lock again whenever its connection ends, as it does when PostgreSQL restarts.
func hold(ctx context.Context, conn *pgx.Conn, config *pgx.ConnConfig) (err error) {
	for !errors.Is(err, errClaimed) {
		if conn != nil {
			_, _ = conn.WaitForNotification(ctx) // none ever comes
			_ = conn.Close(context.WithoutCancel(ctx))
		}
		select {
		case <-time.After(250 * time.Millisecond):
			conn, err = lockDatabase(ctx, config)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func lockDatabase(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, ExplainPostgres(err)
	}
	if _, err = conn.Exec(ctx, fmt.Sprintf("select pg_advisory_lock(%d, 0)", lockClaim)); err == nil {
		return conn, nil
	}
	_ = conn.Close(ctx)
	const lockNotAvailable = "55P03"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == lockNotAvailable {
		return nil, errClaimed
	}
	return nil, ExplainPostgres(err)
}
