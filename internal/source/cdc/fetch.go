package cdc

import (
	"context"
	"errors"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/problem"
	"freshet/internal/source/postgres"
)

// A WAL sender makes a system call for each record of the log and each message, which is half of its work. A query
// that peeks at the slot gives the same messages without them, but none before it has decoded all. So a session that
// begins far behind fetches its backlog in rounds, and then streams.
const (
	leastFetched = 64 << 20 // of log
	mostFetched  = 2 << 30  // in one round, whose messages the server keeps in a temporary file
)

// A round ends with one of these.
var (
	errFetchMore = errors.New("a round has ended at its bound")
	errFetched   = errors.New("the backlog has been fetched, as far as that is worth it")
)

// read has the wire go on from the stored position.
func (s *session) read(ctx context.Context, mayFetch bool) error {
	// The server would go on without a word from where the slot is. Until it is ours, anyone can move it.
	slot, err := s.refuseGap(ctx)
	if err != nil {
		return err
	}
	after := s.stored.lsn
	if mayFetch && slot.end-after > leastFetched {
		if slot.confirmed < after {
			err = s.advanceSlot(ctx)
		}
		if err == nil {
			upTo := min(slot.end, after+mostFetched)
			s.wire.produce(ctx, func(ctx context.Context) error { return s.fetch(ctx, after, upTo) })
		}
		return err
	}
	if err := s.wire.start(ctx, s.names, after); err != nil {
		return err
	} else if _, err := s.refuseGap(ctx); err != nil {
		return problem.New(problem.Unavailable, "the slot has changed just now: %v", err.Error())
	}
	return nil
}

func (s *session) advanceSlot(ctx context.Context) error {
	_, err := s.catalog.Exec(ctx, "select pg_replication_slot_advance($1, $2::text::pg_lsn)", s.names.slot, s.stored.lsn.String())
	return err
}

// fetch runs beside the session. The condition is tested after the peek, and keeps back all of it if the slot was elsewhere.
func (s *session) fetch(ctx context.Context, after, upTo pglogrepl.LSN) error {
	const peek = `select data from pg_logical_slot_peek_binary_changes($1::text::name, $3::pg_lsn, null, 'proto_version', '1', 'publication_names', $4)
		where data is null or (select confirmed_flush_lsn = $2::pg_lsn from pg_replication_slots where slot_name = $1::text)`
	conn, err := s.connect(ctx)
	if err != nil {
		return errFetched // the stream has its connection already
	}
	defer postgres.Close(conn)
	arguments := [][]byte{[]byte(s.names.slot), []byte(after.String()), []byte(upTo.String()), []byte(s.names.changes + "," + s.names.inserts)}
	result := conn.PgConn().ExecParams(ctx, peek, arguments, nil, nil, []int16{pgx.BinaryFormatCode})
	head, size := [dataHeader]byte{pglogrepl.XLogDataByteID}, 0
	for result.NextRow() {
		s.wire.add(ctx, head[:], result.Values()[0])
		size += len(result.Values()[0])
	}
	s.wire.handOver(ctx)
	_, err = result.Close()
	switch _, refused := errors.AsType[*pgconn.PgError](err); {
	case err != nil && (!refused || size > 0): // a refusal may be for the temporary file, which a stream does not need
		return err
	case upTo-after == mostFetched && size > leastFetched:
		return errFetchMore
	default:
		return errFetched
	}
}

// afterChunks goes on after a round, or gives the wire's failure.
func (s *session) afterChunks(ctx context.Context) error {
	outcome := s.wire.failure
	if !errors.Is(outcome, errFetched) && !errors.Is(outcome, errFetchMore) {
		return outcome
	} else if err := s.stage(ctx); err != nil {
		return err
	}
	// The first moves the slot, and the second the place from which it reads the log again.
	for range 2 {
		if _, refused := errors.AsType[*pgconn.PgError](s.advanceSlot(ctx)); refused {
			break // what follows finds out why
		}
	}
	return s.read(ctx, errors.Is(outcome, errFetchMore))
}
