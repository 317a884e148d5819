// Package pgwire serves users' SQL over the PostgreSQL protocol, read-only.
//
// A session (session.go) takes a client's messages. Each statement is one of three things: a command about the session,
// which is answered here; a query on the catalogue; or a query for query.Service, like one over HTTP. A result is
// complete (result.go) before any of it is sent, so nothing in the warehouse ever waits for a client.
//
// The messages are pgproto3's. The server library psql-wire encodes each value from a Go type, where here rows are
// encoded once, from their exact text, and it sets no bound on connections or on the time to sign in.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"freshet/internal/auth"
	"freshet/internal/lifecycle"
	"freshet/internal/pgwire/catalog"
	"freshet/internal/project"
	"freshet/internal/query"
)

// Server answers the clients of one listener.
type Server struct {
	Tokens *auth.Tokens
	Gate   *lifecycle.Gate
	// Queries gives the service of the plan that runs now.
	Queries  func() *query.Service
	TLS      *tls.Config // nil for none. With one, clients have to use it
	SpoolDir string
	Version  string

	catalogs catalog.Catalogs
	greeting atomic.Int64 // connections that have not signed in yet

	mutex       sync.Mutex
	sessions    map[uint32]*session // those that have, by process number
	lastProcess uint32
}

// Serve returns once the context and all sessions have ended. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	s.sessions = map[uint32]*session{}
	defer s.catalogs.Close()
	var running sync.WaitGroup
	defer running.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // as when the process is out of files
			slog.Warn("a SQL connection could not be accepted", "error", err)
			time.Sleep(100 * time.Millisecond)
		case s.greeting.Add(1) > int64(s.project().Limits.SQLConnections)+spareGreetings:
			s.greeting.Add(-1)
			_ = conn.Close()
		default:
			running.Go(func() { serveConnection(ctx, s, conn) })
		}
	}
}

// spareGreetings leaves room for cancellations, and for telling clients that the server is full.
const spareGreetings = 100

func (s *Server) project() *project.Project { return s.Queries().Plan().Project }

// admit gives a session its place, and the key with which its queries are cancelled.
func (s *Server) admit(admitted *session) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if most := s.project().Limits.SQLConnections; len(s.sessions) >= most {
		return fatal("53300", "there are %d SQL connections already; close some, or raise limits.sql_connections", most)
	}
	for admitted.process == 0 || s.sessions[admitted.process] != nil {
		s.lastProcess = (s.lastProcess + 1) % (1 << 31)
		admitted.process = s.lastProcess
	}
	_, _ = rand.Read(admitted.secret[:]) // it never fails
	s.sessions[admitted.process] = admitted
	return nil
}

func (s *Server) dismiss(ended *session) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.sessions, ended.process)
}

// cancel ends the statement that a session is running, if any.
func (s *Server) cancel(process uint32, secret []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if target := s.sessions[process]; target != nil && subtle.ConstantTimeCompare(secret, target.secret[:]) == 1 {
		if cancel := target.running.Load(); cancel != nil {
			(*cancel)(errCancelled)
		}
	}
}
