package cdc

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// snapshot says which transactions a query has seen. The log has only the low 32 bits of their ids, which wrap around.
type snapshot struct {
	next    uint32 // the first that had not ended
	running []uint32
}

// takeSnapshot gives the one of the connection's transaction, or else that of this moment.
func takeSnapshot(ctx context.Context, conn *pgx.Conn) (s snapshot, err error) {
	const query = `select pg_snapshot_xmax(s)::text::bigint & 4294967295, array(select pg_snapshot_xip(s)::text::bigint & 4294967295)
		from pg_current_snapshot() s`
	err = conn.QueryRow(ctx, query).Scan(&s.next, &s.running)
	return s, err
}

// sees is for a transaction that has committed.
func (s snapshot) sees(xid uint32) bool {
	return int32(xid-s.next) < 0 && !slices.Contains(s.running, xid)
}
