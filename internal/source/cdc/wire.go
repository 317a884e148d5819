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

	"freshet/internal/problem"
	"freshet/internal/source/postgres"
)

// wire is the replication connection. It reads ahead of the session, and answers the server however busy that is.
type wire struct {
	conn      *pgx.Conn
	socket    *gulper
	chunks    chan chunk // closed after a failure, or at the end of a fetch
	failure   error
	current   chunk // that is being filled
	spare     chan chunk
	confirmed atomic.Uint64
	answer    chan struct{}
	patience  time.Duration // for a server that sends nothing, although it is asked to
	gaveUp    atomic.Bool
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// chunk is messages of the stream, each after its length.
type chunk []byte

const chunkSize, chunksAhead = 256 << 10, 64

func (c *chunk) next() []byte {
	size := 4 + binary.LittleEndian.Uint32(*c)
	message := (*c)[4:size]
	*c = (*c)[size:]
	return message
}

func dialWire(ctx context.Context, url string, identify func(*pgconn.Config)) (w *wire, err error) {
	w = &wire{spare: make(chan chunk, chunksAhead), answer: make(chan struct{}, 1), patience: patience}
	w.conn, err = connect(ctx, url, func(config *pgconn.Config) {
		if identify != nil {
			identify(config)
		}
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
	limited, cancel := context.WithTimeout(ctx, w.patience)
	defer cancel()
	err := pglogrepl.StartReplication(limited, w.conn.PgConn(), n.slot, after, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", fmt.Sprintf("publication_names '%s,%s'", n.changes, n.inserts)},
	})
	if err != nil {
		return err
	}
	w.confirmed.Store(uint64(after))
	ctx = w.produce(ctx, w.receive)
	w.running.Go(func() { w.report(ctx) })
	return nil
}

// produce has a goroutine fill new chunks, and gives the context that ends with the wire.
func (w *wire) produce(ctx context.Context, fill func(context.Context) error) context.Context {
	if w.stop != nil {
		w.stop()
	}
	chunks := make(chan chunk, chunksAhead)
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.chunks = chunks
	w.running.Go(func() {
		w.failure = fill(ctx)
		close(chunks)
	})
	return ctx
}

// add takes a message, which comes in two parts.
func (w *wire) add(ctx context.Context, head, rest []byte) {
	w.current = append(append(binary.LittleEndian.AppendUint32(w.current, uint32(len(head)+len(rest))), head...), rest...)
	if len(w.current) >= chunkSize {
		w.handOver(ctx)
	}
}

func (w *wire) handOver(ctx context.Context) {
	if len(w.current) == 0 {
		return
	}
	select {
	case w.chunks <- w.current:
	case <-ctx.Done():
	}
	select {
	case w.current = <-w.spare:
	default:
		w.current = nil
	}
}

func (w *wire) receive(ctx context.Context) error {
	w.socket.beforeWaiting = func() { w.handOver(ctx) }
	for frontend := w.conn.PgConn().Frontend(); ctx.Err() == nil; {
		message, err := frontend.Receive()
		switch message := message.(type) {
		case nil:
			if w.gaveUp.Load() {
				return problem.New(problem.Unavailable, "the database has sent nothing for %s, and does not answer", w.patience)
			}
			return err
		case *pgproto3.CopyData:
			w.add(ctx, nil, message.Data)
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
	const every = 500 * time.Millisecond
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	defer func() { _ = w.socket.SetReadDeadline(time.Now()) }() // it ends receive
	for ctx.Err() == nil && !w.gaveUp.Load() {
		var silence time.Duration
		select {
		case <-ticker.C:
			silence = time.Duration(w.socket.tick()) * every
			w.gaveUp.Store(silence > w.patience)
		case <-w.answer:
		case <-ctx.Done():
		}
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(w.confirmed.Load()), ReplyRequested: silence > w.patience/4}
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
