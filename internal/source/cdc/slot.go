package cdc

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"freshet/internal/source"
)

// position is a place in the log of one server. All transactions that end there or before are staged.
type position struct {
	system string
	lsn    pglogrepl.LSN
}

func (p position) String() string { return p.system + " " + p.lsn.String() }

func parsePosition(text string) (p position, err error) {
	system, lsn, _ := strings.Cut(text, " ")
	p.system = system
	p.lsn, err = pglogrepl.ParseLSN(lsn)
	return p, err
}

// slot is how a stream's slot and publications stand.
type slot struct {
	exists, lost bool
	confirmed    pglogrepl.LSN
	retained     int64 // -1 if that is not known
	end          pglogrepl.LSN
	published    bool
}

func readSlot(ctx context.Context, conn *pgx.Conn, n names) (s slot, err error) {
	err = conn.QueryRow(ctx, statements.Render("slot", nil), n.slot, n.changes, n.inserts).
		Scan(&s.exists, &s.lost, &s.confirmed, &s.retained, &s.end, &s.published)
	return s, err
}

// gap says why the slot cannot give all that has happened since a position, or gives nothing.
func (s slot) gap(n names, since pglogrepl.LSN) string {
	switch {
	case !s.exists:
		return "the replication slot " + n.slot + " is gone"
	case s.lost:
		return "the database has thrown away log that the slot " + n.slot + " needed (see max_slot_wal_keep_size)"
	case s.confirmed > since:
		return fmt.Sprintf("the slot %s is at %s, ahead of the stored position %s: it was recreated or read by someone else, "+
			"or Freshet's data is older than it was", n.slot, s.confirmed, since)
	case s.end < since:
		return fmt.Sprintf("the database's log ends at %s, before the stored position %s: it was restored", s.end, since)
	case !s.published:
		return "the publication " + n.changes + " or " + n.inserts + " was dropped or altered"
	default:
		return ""
	}
}

// gapError is a stream that cannot go on from its position.
type gapError struct{ *source.Blocked }

func (g gapError) Unwrap() error { return g.Blocked }

func newGap(cause string, stream source.Stream) gapError {
	return gapError{&source.Blocked{
		Cause:  "there is a gap in the changes: " + cause,
		Remedy: "to copy all tables of the connection again, keeping their history: freshet load --full " + stream.Sources[0].Name,
	}}
}

// createSlot begins anew. It waits for the transactions that are open, and holds up none.
func createSlot(ctx context.Context, conn *pgx.Conn, n names) (start pglogrepl.LSN, err error) {
	if err := removeSlot(ctx, conn, n); err != nil {
		return 0, err
	}
	// The slot reads the catalog as it was, so its publications have to be there first.
	const publish = `create publication %s with (publish_via_partition_root = true);
		create publication %s with (publish_via_partition_root = true, publish = 'insert, truncate')`
	if err := conn.PgConn().Exec(ctx, fmt.Sprintf(publish, n.changes, n.inserts)).Close(); err != nil {
		return 0, err
	}
	err = conn.QueryRow(ctx, "select lsn::text from pg_create_logical_replication_slot($1, 'pgoutput')", n.slot).Scan(&start)
	return start, err
}

func removeSlot(ctx context.Context, conn *pgx.Conn, n names) error {
	const drop = "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = $1"
	if _, err := conn.Exec(ctx, drop, n.slot); err != nil {
		return err
	}
	return conn.PgConn().Exec(ctx, n.dropPublications()).Close()
}

func (n names) dropPublications() string {
	return "drop publication if exists " + n.changes + ", " + n.inserts
}

// markLog gives a position that the stream is sure to reach, and that is after every transaction that has ended.
func markLog(ctx context.Context, conn *pgx.Conn) (mark pglogrepl.LSN, err error) {
	err = conn.QueryRow(ctx, "select pg_logical_emit_message(true, 'freshet', '')::text").Scan(&mark)
	return mark, err
}
