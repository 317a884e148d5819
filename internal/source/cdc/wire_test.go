package cdc

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/problem"
)

// hangingServer begins a stream, answers the first call for a sign of life, and then only listens.
func hangingServer(listener net.Listener, asked *atomic.Int64) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	backend, ready := pgproto3.NewBackend(conn, conn), &pgproto3.ReadyForQuery{TxStatus: 'I'}
	message, err := backend.ReceiveStartupMessage()
	for ; err == nil; message, err = backend.Receive() {
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			backend.Send(&pgproto3.AuthenticationOk{})
			backend.Send(ready)
		case *pgproto3.Query:
			if strings.HasPrefix(message.String, "START_REPLICATION") {
				backend.Send(&pgproto3.CopyBothResponse{})
			} else {
				backend.Send(ready)
			}
		case *pgproto3.CopyData:
			if message.Data[len(message.Data)-1] == 1 && asked.Add(1) == 1 {
				backend.Send(&pgproto3.CopyData{Data: append([]byte("k"), make([]byte, 17)...)})
			}
		}
		_ = backend.Flush() // Receive finds out why
	}
}

func TestAStreamThatFallsSilentIsAskedAndThenGivenUp(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	var asked atomic.Int64
	go hangingServer(listener, &asked)
	w, err := dialWire(t.Context(), fmt.Sprintf("postgres://a@%s/a?sslmode=disable", listener.Addr()), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer w.close()
	w.patience = 1500 * time.Millisecond
	if err := w.start(t.Context(), names{}, 1); err != nil {
		t.Fatal(err)
	}
	for range w.chunks { // until the wire fails
	}
	if problem.KindOf(w.failure) != problem.Unavailable || !strings.Contains(w.failure.Error(), "has sent nothing for 1.5s") || asked.Load() == 0 {
		t.Errorf("after %d questions it ends with %v", asked.Load(), w.failure)
	}
}
