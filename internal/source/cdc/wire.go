package cdc

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/source/postgres"
)

// wire is the replication connection. It reads ahead of the session, and answers the server however busy that is.
type wire struct {
	conn      *pgx.Conn
	socket    *gulper
	chunks    chan chunk // closed after a failure
	failure   error
	spare     chan chunk
	confirmed atomic.Uint64
	answer    chan struct{}
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// chunk is messages of the stream, each after its length.
type chunk []byte

const chunkSize = 256 << 10

func (c *chunk) next() []byte {
	size := 4 + binary.LittleEndian.Uint32(*c)
	message := (*c)[4:size]
	*c = (*c)[size:]
	return message
}

func dialWire(ctx context.Context, url string) (w *wire, err error) {
	const ahead = 64
	w = &wire{chunks: make(chan chunk, ahead), spare: make(chan chunk, ahead), answer: make(chan struct{}, 1)}
	w.conn, err = connect(ctx, url, func(config *pgconn.Config) {
		config.RuntimeParams["replication"] = "database"
		dial := config.DialFunc
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil || w.conn != nil { // a later one is for cancelling
				return conn, err
			}
			w.socket = newGulper(conn)
			return w.socket, nil
		}
	})
	return w, err
}

// start asks for the transactions that end after a position.
func (w *wire) start(ctx context.Context, n names, after pglogrepl.LSN) error {
	err := pglogrepl.StartReplication(ctx, w.conn.PgConn(), n.slot, after, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", fmt.Sprintf("publication_names '%s,%s'", n.changes, n.inserts)},
	})
	if err != nil {
		return err
	}
	w.confirmed.Store(uint64(after))
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.running.Go(func() {
		w.failure = w.receive(ctx)
		close(w.chunks)
	})
	w.running.Go(func() { w.report(ctx) })
	return nil
}

func (w *wire) receive(ctx context.Context) error {
	var current chunk
	handOver := func() {
		if len(current) == 0 {
			return
		}
		select {
		case w.chunks <- current:
		case <-ctx.Done():
		}
		select {
		case current = <-w.spare:
		default:
			current = nil
		}
	}
	w.socket.beforeWaiting = handOver
	for frontend := w.conn.PgConn().Frontend(); ctx.Err() == nil; {
		message, err := frontend.Receive()
		switch message := message.(type) {
		case nil:
			return err
		case *pgproto3.CopyData:
			if current = append(binary.LittleEndian.AppendUint32(current, uint32(len(message.Data))), message.Data...); len(current) >= chunkSize {
				handOver()
			}
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete: // the server is shutting down
			return io.EOF
		}
	}
	return ctx.Err()
}

// recycle takes back a chunk that has been read.
func (w *wire) recycle(c chunk) {
	if cap(c) <= 2*chunkSize {
		select {
		case w.spare <- c[:0]:
		default:
		}
	}
}

// confirm lets the server forget what is before a position.
func (w *wire) confirm(position pglogrepl.LSN) { w.confirmed.Store(uint64(position)) }

// answerNow is for a server that has asked.
func (w *wire) answerNow() {
	select {
	case w.answer <- struct{}{}:
	default:
	}
}

func (w *wire) report(ctx context.Context) {
	// The server gives up on a silent client, and its question may be stuck behind a large transaction.
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	defer func() { _ = w.socket.SetReadDeadline(time.Now()) }() // it ends receive
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-w.answer:
		case <-ctx.Done():
		}
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(w.confirmed.Load())}
		_ = pglogrepl.SendStandbyStatusUpdate(ctx, w.conn.PgConn(), status) // receive finds out why
	}
}

func (w *wire) close() {
	if w.stop != nil {
		_ = w.socket.SetWriteDeadline(time.Now().Add(time.Second))
		w.stop()
		w.running.Wait()
		w.socket.beforeWaiting = nil
	}
	postgres.Close(w.conn)
}
