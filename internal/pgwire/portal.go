package pgwire

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/query"
)

// portal is a statement with its values, and once it has run, the rows that the client has not taken yet.
type portal struct {
	*statement
	values     []query.Parameter
	valuesSize int
	formats    formats
	isCursor   bool // it was made by DECLARE. Its values stay in their standard form, since each FETCH has its own formats
	held       bool // it outlasts its transaction

	result *result // nil until it has run
	tag    string
}

func (p *portal) close() {
	if p.result != nil {
		p.result.close()
	}
}

func (s *session) portal(name string) (*portal, error) {
	if found := s.portals[name]; found != nil {
		return found, nil
	}
	return nil, fail("34000", "cursor %q does not exist", name)
}

func (s *session) open(name string, p *portal) error {
	if s.portals[name] != nil {
		return fail("42P03", "cursor %q already exists", name)
	}
	err := s.makeRoom(len(s.portals) < mostPortals || name == "", p.size+p.valuesSize)
	if err == nil {
		s.portals[name] = p
	}
	return err
}

func (s *session) closePortal(name string) {
	if p := s.portals[name]; p != nil {
		p.close()
		delete(s.portals, name)
	}
}

func (s *session) closePortals(chosen func(*portal) bool) {
	for name, p := range s.portals {
		if chosen(p) {
			s.closePortal(name)
		}
	}
}

// start runs a portal's statement to its end, unless that has been done.
func (s *session) start(ctx context.Context, p *portal) (err error) {
	if s.status == failed && !p.recovers {
		return errAborted
	} else if p.result != nil {
		return nil
	}
	rows := &result{portal: p, zone: s.current.zone(), folder: s.server.SpoolDir, limit: s.server.project().Limits.Body}
	for _, other := range s.portals {
		if other.result != nil && other.result.rows > 0 && p.columns != nil && !p.fetches {
			rows.others += other.result.size
		}
	}
	if p.tag, err = p.run(ctx, p.values, rows); err == nil {
		err = rows.rewind()
	}
	if err != nil {
		rows.close()
		return err
	}
	p.result = rows
	return nil
}

// deliver sends up to a number of rows, or all for 0.
func (s *session) deliver(ctx context.Context, p *portal, most int64) error {
	sent := int64(0)
	for ; p.result.rows > 0 && (most == 0 || sent < most); sent++ {
		if sent%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		row, err := p.result.next()
		if err != nil {
			return err
		}
		if _, err := s.out.Write(row); err != nil {
			return fatal("08006", "the client has gone")
		}
	}
	if p.result.rows > 0 {
		s.send(&pgproto3.PortalSuspended{})
		return nil
	}
	switch p.tag {
	case "":
		s.send(&pgproto3.EmptyQueryResponse{})
	case "SELECT", "FETCH":
		s.send(&pgproto3.CommandComplete{CommandTag: strconv.AppendInt([]byte(p.tag+" "), sent, 10)})
	default:
		s.send(&pgproto3.CommandComplete{CommandTag: []byte(p.tag)})
	}
	return nil
}
