package pgwire

import (
	"context"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/query"
	"freshet/internal/record"
)

// declare makes a cursor, which goes only forwards. Its query runs at once.
func (s *session) declare(ctx context.Context, w words, declared []uint32) (*statement, error) {
	name := w.name()
	for w.takeAny("no scroll", "insensitive", "asensitive") {
		continue
	}
	if w.takeAny("scroll", "binary") {
		return nil, fail("0A000", "a cursor cannot be SCROLL or BINARY")
	}
	held := w.take("cursor with hold for")
	if !held && !w.takeAny("cursor for", "cursor without hold for") {
		return nil, w.syntaxError()
	}
	selecting, err := s.prepareQuery(ctx, w, declared)
	if err != nil {
		return nil, err
	}
	selecting.size = len(name) + len(w.String())
	run := func(ctx context.Context, values []query.Parameter, _ query.Sink) (string, error) {
		if s.status == idle && !held {
			return "", fail("25P01", "DECLARE CURSOR can only be used in transaction blocks")
		}
		cursor := &portal{statement: selecting, values: values, isCursor: true, held: held}
		if err := s.open(name, cursor); err != nil {
			return "", err
		}
		err := s.start(ctx, cursor)
		if cursor.values = nil; err != nil {
			s.closePortal(name)
		}
		return "DECLARE CURSOR", err
	}
	return &statement{parameters: selecting.parameters, run: run}, nil
}

func (s *session) fetch(w words) (*statement, error) {
	most := int64(1)
	if w.takeAny("next", "forward"); w.take("all") {
		most = math.MaxInt64
	} else if len(w) > 0 {
		if count, err := strconv.ParseInt(w[0].Text, 10, 64); err == nil && count > 0 {
			most, w = count, w[1:]
		}
	}
	w.takeAny("from", "in")
	name := w.name()
	if len(w) > 0 {
		return nil, fail("0A000", "a cursor goes only forwards: FETCH [FORWARD] [count or ALL] FROM name")
	}
	cursor, err := s.cursor(name)
	if err != nil {
		return nil, err
	}
	run := func(_ context.Context, _ []query.Parameter, to query.Sink) (string, error) {
		cursor, err := s.cursor(name)
		if err == nil {
			err = to.Start(cursor.columns)
		}
		for count := int64(0); err == nil && count < most && cursor.result.rows > 0; count++ {
			err = passRow(cursor.result, to)
		}
		return "FETCH", err
	}
	return &statement{columns: cursor.columns, fetches: true, run: run}, nil
}

func (s *session) cursor(name string) (*portal, error) {
	p, err := s.portal(name)
	if err == nil && !p.isCursor {
		return nil, fail("0A000", "portal %q is read with Execute", name)
	}
	return p, err
}

func passRow(from *result, to query.Sink) error {
	message, err := from.next()
	if err != nil {
		return err
	}
	var row pgproto3.DataRow
	if err := row.Decode(message[5:]); err != nil {
		return err
	}
	values := make([]record.Value, len(row.Values))
	for i, text := range row.Values {
		values[i] = record.Value{Text: string(text), Set: text != nil}
	}
	return to.Row(values)
}

func (s *session) closeCursor(w words) (*statement, error) {
	if w.take("all") {
		return w.doing("CLOSE CURSOR ALL", func() error {
			s.closePortals(func(p *portal) bool { return p.isCursor })
			return nil
		})
	}
	name := w.name()
	return w.doing("CLOSE CURSOR", func() error {
		_, err := s.portal(name)
		s.closePortal(name)
		return err
	})
}
