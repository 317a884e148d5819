package cdc

import (
	"context"

	"github.com/jackc/pglogrepl"

	"freshet/internal/source"
	"freshet/internal/source/postgres"
)

// Gap says why a stream cannot go on from its stored position, and gives nil if it can. It changes nothing.
func Gap(ctx context.Context, stream source.Stream) (*source.Blocked, error) {
	mark, err := stream.Staging.Mark(ctx, stream.Sources[0].Stream)
	if err != nil || mark.Position == "" {
		return nil, err
	}
	stored, err := parsePosition(mark.Position)
	if err != nil {
		return nil, err
	}
	conn, err := connect(ctx, stream.Connection().URL, nil)
	if err != nil {
		return nil, err
	}
	defer postgres.Close(conn)
	wire, err := dialWire(ctx, stream.Connection().URL, nil)
	if err != nil {
		return nil, err
	}
	defer wire.close()
	if server, err := pglogrepl.IdentifySystem(ctx, wire.conn.PgConn()); err != nil {
		return nil, postgres.Explain(err)
	} else if server.SystemID != stored.system {
		return newGap("the url leads to another server than it did", stream).Blocked, nil
	}
	names := namesOf(stream.Secret, stream.Connection().Name)
	slot, err := readSlot(ctx, conn, names)
	if err != nil {
		return nil, postgres.Explain(err)
	} else if gap := slot.gap(names, stored.lsn); gap != "" {
		return newGap(gap, stream).Blocked, nil
	}
	var inUse bool
	err = conn.QueryRow(ctx, "select active from pg_replication_slots where slot_name = $1", names.slot).Scan(&inUse)
	if err == nil && inUse {
		return &source.Blocked{Cause: "the slot " + names.slot + " is still being read", Remedy: "stop the project that the backup is of"}, nil
	}
	return nil, postgres.Explain(err)
}
