package control

import (
	"context"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// sockets has the process's connections to PostgreSQL, as *socket.
var sockets sync.Map

type socket struct {
	net.Conn
	application string
	openedAt    time.Time
}

func (s *socket) Close() error {
	sockets.Delete(s)
	return s.Conn.Close()
}

func severable(dial pgconn.DialFunc, application string) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		s := &socket{conn, application, time.Now()}
		sockets.Store(s, true)
		return s, nil
	}
}

// Sever closes the connections that were opened before a time, and whose application name has the given end. One that
// leads nowhere would otherwise hold its user, or the next one from its pool, until TCP gives up.
func Sever(end string, before time.Time) {
	for key := range sockets.Range {
		if s := key.(*socket); strings.HasSuffix(s.application, end) && s.openedAt.Before(before) {
			_ = s.Close() // its user learns of it
		}
	}
}
