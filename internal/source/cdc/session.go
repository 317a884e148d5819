package cdc

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"freshet/internal/source"
)

// patience is how long the database gets for a query that waits for no lock.
const patience = time.Minute

// session reads the stream while its connections last. It is one goroutine, which attends to all else between two of the
// log's transactions, so what it stages is always a state that the database has had. Copies reach it through call.
type session struct {
	*Reader
	label   string // see takeover.go
	catalog *pgx.Conn
	wire    *wire
	tables  []*table
	loads   []*load

	pool     pool
	copiers  sync.WaitGroup
	altering sync.Mutex
	calls    chan func(context.Context) error

	// Of the log:
	chunk, unread chunk
	relations     map[uint32]*announced
	justAnnounced *announced
	change        change
	inTransaction bool
	xid           uint32
	unseen        []uint32      // the transactions that have passed, and that no look has seen
	reached       pglogrepl.LSN // the backlogs have all before it
	freshAt       time.Time     // and all that the database had then
	dueSince      time.Time     // of the first transaction since the last commit
	taken         int           // bytes since then
	serverWaits   bool          // for an answer

	// Of the last commit:
	stored                  position
	stagedAt, stagedFreshAt time.Time

	// Of the last look and the last probe:
	looked             snapshot
	lookedAt, probedAt time.Time
	outdated           bool
	publications       map[uint32]string // where each table belongs
	probes             []probe
	clockOffset        time.Duration
}

// run ends once isOver says so and no copy is under way, with a last commit that stores how fresh the stream is.
func (s *session) run(ctx context.Context, wake <-chan struct{}, isOver func() bool, works func()) error {
	always := make(chan struct{})
	close(always)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		next, err := s.attend(ctx, works)
		if err != nil {
			return err
		} else if isOver() && !s.isCopying() {
			return s.stage(ctx)
		}
		chunks, unread := s.wire.chunks, always
		if timer.Reset(time.Until(next)); len(s.unread) > 0 {
			chunks = nil
		} else {
			unread = nil
		}
		select {
		case c, open := <-chunks:
			if open {
				s.begin(c)
				err = s.take(ctx)
			} else {
				err = s.afterChunks(ctx)
			}
		case <-unread:
			err = s.take(ctx)
		case call := <-s.calls:
			err = call(ctx)
		case l := <-s.asking:
			err = s.accept(ctx, l)
		case <-wake:
			wake = nil
		case <-timer.C:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

// attend does what is due between two transactions, and says when there will be more.
func (s *session) attend(ctx context.Context, works func()) (next time.Time, err error) {
	if time.Since(s.probedAt) >= probeEvery {
		err = s.probe(ctx)
	}
	if err == nil && (time.Since(s.lookedAt) >= lookEvery || s.outdated && !s.isCopying()) {
		err = s.look(ctx)
	}
	if err != nil && !errors.Is(err, source.ErrOutdated) {
		return next, err
	}
	caughtUp := s.noteFreshness()
	if at := s.stageAt(); err == nil && !at.IsZero() && !time.Now().Before(at) {
		err = s.stage(ctx)
	}
	if err != nil {
		return next, err
	} else if !slices.ContainsFunc(s.tables, (*table).hasNews) {
		s.stagedFreshAt, s.dueSince = s.freshAt, time.Time{}
	}
	for _, t := range s.tables {
		if t.isToBeCopied() {
			s.beginCopy(ctx, t)
		}
	}
	if s.pool.Stat().IdleResources() > 0 && !slices.ContainsFunc(s.tables, func(t *table) bool { return t.copying != nil }) {
		s.pool.Reset()
	}
	if s.tell(); caughtUp {
		works()
	}
	s.loads = slices.DeleteFunc(s.loads, s.answer)
	if next = s.stageAt(); next.IsZero() || next.After(s.probedAt.Add(probeEvery)) {
		next = s.probedAt.Add(probeEvery)
	}
	return next, s.spill(ctx)
}

// call runs a function in the session, between two transactions. An error of that function ends the session.
func (s *session) call(ctx context.Context, f func(context.Context) error) error {
	done := make(chan struct{})
	select {
	case s.calls <- func(ctx context.Context) error { defer close(done); return f(ctx) }:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) begin(c chunk) {
	s.wire.recycle(s.chunk)
	s.chunk, s.unread, s.taken = c, c, s.taken+len(c)
}

// take reads the rest of the chunk, and if that ends within a transaction, on to the end of that.
func (s *session) take(ctx context.Context) error {
	for overran := false; len(s.unread) > 0 && !overran || s.inTransaction; {
		if len(s.unread) > 0 {
			if err := s.takeMessage(ctx, s.unread.next()); err != nil {
				return err
			}
			continue
		} else if err := s.spill(ctx); err != nil {
			return err
		}
		select {
		case c, open := <-s.wire.chunks:
			if !open {
				return s.wire.failure
			}
			s.begin(c)
			overran = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// dataHeader comes before each message of pgoutput's: its kind, two positions and a time.
const dataHeader = 25

func (s *session) takeMessage(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if !s.inTransaction {
			s.reached = max(s.reached, keepalive.ServerWALEnd)
		}
		// A server that is shutting down asks until all that it has sent is confirmed.
		if s.serverWaits = keepalive.ReplyRequested && s.reached > s.stored.lsn; keepalive.ReplyRequested && !s.serverWaits {
			s.wire.answerNow()
		}
		return err
	} else if len(data) <= dataHeader || data[0] != pglogrepl.XLogDataByteID {
		return errDamaged
	}
	switch kind := pglogrepl.MessageType(data[dataHeader]); kind {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		s.justAnnounced = nil
		return s.takeChange(ctx, kind, data[dataHeader+1:])
	case pglogrepl.MessageTypeType, pglogrepl.MessageTypeOrigin:
		return nil
	}
	message, err := pglogrepl.Parse(data[dataHeader:])
	switch message := message.(type) {
	case *pglogrepl.BeginMessage:
		if s.inTransaction, s.xid, s.unseen = true, message.Xid, append(s.unseen, message.Xid); s.dueSince.IsZero() {
			s.dueSince = s.ourTime(message.CommitTime)
		}
	case *pglogrepl.CommitMessage:
		s.inTransaction, s.justAnnounced, s.reached = false, nil, max(s.reached, message.TransactionEndLSN)
		s.advance(s.ourTime(message.CommitTime))
	case *pglogrepl.RelationMessage:
		s.takeRelation(message)
	case *pglogrepl.TruncateMessage:
		s.justAnnounced = nil
		return s.takeTruncate(ctx, message.RelationIDs)
	}
	return err
}
