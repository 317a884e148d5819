package pgwire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/auth"
)

// session is a connection. Only running is touched by other goroutines.
type session struct {
	server   *Server
	conn     net.Conn
	in       *bufio.Reader
	out      *bufio.Writer // it keeps its first error for Flush
	messages *pgproto3.Backend
	types    *pgtype.Map

	token, database string
	grant           auth.Grant
	process         uint32
	secret          [4]byte
	running         atomic.Pointer[context.CancelCauseFunc]

	transaction
	initial, reported settings
	statements        map[string]*statement
	portals           map[string]*portal
	skipping          bool // an error has voided the messages up to the next Sync
}

func serveConnection(ctx context.Context, server *Server, conn net.Conn) {
	s := &session{server: server, types: pgtype.NewMap(), statements: map[string]*statement{}, portals: map[string]*portal{}}
	s.status = idle
	s.attach(conn)
	defer func() {
		if cause := recover(); cause != nil { // as over HTTP, it costs one connection
			slog.Error("a SQL connection failed", "panic", cause, "stack", string(debug.Stack()))
		}
		s.closePortals(func(*portal) bool { return true })
		server.dismiss(s)
		_ = s.conn.Close()
	}()
	const timeToSayGoodbye = time.Second
	defer context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now())
		time.AfterFunc(timeToSayGoodbye, func() { _ = conn.Close() })
	})()
	err := s.greet(ctx)
	for err == nil {
		err = s.step(ctx)
	}
	if ctx.Err() != nil {
		err = errStopping
	}
	if _, ok := errors.AsType[*failure](err); ok {
		s.send(responseTo(err))
		_ = s.out.Flush() // it is the last word either way
	}
}

func (s *session) attach(conn net.Conn) {
	s.conn, s.in, s.out = conn, bufio.NewReader(conn), bufio.NewWriterSize(conn, 64<<10)
	s.messages = pgproto3.NewBackend(s.in, nil)
}

func (s *session) send(message pgproto3.BackendMessage) {
	encoded, _ := message.Encode(s.out.AvailableBuffer()) // only one of a gigabyte fails
	_, _ = s.out.Write(encoded)
}

func (s *session) receive() (pgproto3.FrontendMessage, error) {
	message, err := s.messages.Receive()
	_, broken := errors.AsType[net.Error](err)
	if tooLong, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return nil, fatal("54000", "a message has %d bytes, and may have %d; send less at once", tooLong.ActualBodyLen, tooLong.MaxExpectedBodyLen)
	} else if err != nil && !broken && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fatal("08P01", "a message cannot be read: %s", err)
	}
	return message, err
}

// step takes one message. Its error ends the session.
func (s *session) step(ctx context.Context) error {
	message, err := s.receive()
	if err != nil {
		return err
	}
	switch message.(type) {
	case *pgproto3.Terminate:
		return io.EOF
	case *pgproto3.Sync:
		s.skipping = false
		return s.ready()
	case *pgproto3.Flush:
		return s.out.Flush()
	}
	if s.skipping {
		return nil
	}
	if err = s.checkToken(ctx); err == nil {
		err = s.cancellably(auth.WithGrant(ctx, s.grant), message)
	}
	if own, ok := errors.AsType[*failure](err); ok && own.fatal || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	} else if err != nil {
		s.send(responseTo(err))
		s.abort()
	}
	switch message.(type) {
	case *pgproto3.Query, *pgproto3.FunctionCall:
		return s.ready()
	}
	if s.skipping = err != nil; s.skipping {
		return s.out.Flush()
	}
	return nil
}

// cancellably handles a message, until it is cancelled or the client hangs up.
func (s *session) cancellably(ctx context.Context, message pgproto3.FrontendMessage) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.running.Store(&cancel)
	defer s.running.Store(nil)
	defer s.onHangUp(func() { cancel(errCancelled) })()
	return orCause(ctx, s.handle(ctx, message))
}

// orCause gives the reason why a context has ended, in place of the error that this has led to.
func orCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// onHangUp watches the connection during work that takes a while.
func (s *session) onHangUp(notify func()) (stop func()) {
	const while = 100 * time.Millisecond
	done := make(chan struct{})
	timer := time.AfterFunc(while, func() {
		defer close(done)
		if _, err := s.in.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			notify()
		}
	})
	return func() {
		if !timer.Stop() {
			_ = s.conn.SetReadDeadline(time.Now())
			<-done
			_ = s.conn.SetReadDeadline(time.Time{})
		}
	}
}

func (s *session) handle(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch message := message.(type) {
	case *pgproto3.Query:
		return s.simpleQuery(ctx, message.String)
	case *pgproto3.Parse:
		return s.parse(ctx, message)
	case *pgproto3.Bind:
		return s.bind(message)
	case *pgproto3.Describe:
		return s.describe(message)
	case *pgproto3.Execute:
		return s.execute(ctx, message)
	case *pgproto3.Close:
		s.close(message)
		return nil
	case *pgproto3.FunctionCall:
		return fail("0A000", "functions can be called only in a SELECT")
	default:
		return fatal("08P01", "a message came that has no place here")
	}
}

// ready ends an exchange. Outside a transaction block that commits its settings.
func (s *session) ready() error {
	if s.status == idle {
		s.finish(s.lasting)
	}
	for _, name := range reportedSettings {
		if value := s.current[name]; s.reported == nil || value != s.reported[name] {
			s.send(&pgproto3.ParameterStatus{Name: name, Value: value})
		}
	}
	s.reported = s.current
	s.send(&pgproto3.ReadyForQuery{TxStatus: s.status})
	return s.out.Flush()
}
