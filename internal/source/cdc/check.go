package cdc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"freshet/internal/source"
	"freshet/internal/source/postgres"
)

// setUp is how the server and the role stand.
type setUp struct {
	Role, Database          string // as SQL
	IsStandby               bool
	WALLevel                string
	MayReplicate, MayCreate bool
	HasSlot, IsStreaming    bool
	MostSlots, Slots        int
	MostSenders, Senders    int
	IsCapped, WaitsForAny   bool
	IsReadOnly              bool
}

// access is what the role may do with a table.
type access struct {
	OID                  uint32
	Table, Schema, Owner string // as SQL
	MayEnter, MayRead    bool
	HidesRows            bool
	MayPublish           bool
	IsSuperusers         bool
}

type finding struct {
	source.Blocked
	warning bool
}

// Check implements source.Kind.
func (k Kind) Check(ctx context.Context, stream source.Stream) (all []source.Finding, _ error) {
	r := &Reader{Stream: stream, names: namesOf(stream.Secret, stream.Connection().Name)}
	conn, err := connect(ctx, r.Connection().URL, nil)
	if err != nil {
		return nil, err
	}
	defer postgres.Close(conn)
	server, err := r.readSetUp(ctx, conn)
	if err != nil {
		return nil, postgres.Explain(err)
	}
	findings := append(server.mistakes(), server.warnings()...)
	if len(server.mistakes()) == 0 {
		stream, err := r.checkStream(ctx, conn)
		if findings = append(findings, stream...); err != nil {
			return nil, postgres.Explain(err)
		}
	}
	tables, err := r.checkTables(ctx, conn, server.Role)
	for _, f := range append(findings, tables...) {
		all = append(all, source.Finding{Text: f.Error(), Warning: f.warning})
	}
	for _, s := range stream.Sources {
		notes := s.Spec.Pull.Found.Notes
		if blocked := paused(s, standing{}, nil); blocked != nil {
			notes = []string{blocked.Error()}
		}
		for _, note := range notes {
			all = append(all, source.Finding{At: s.Spec.At, Text: s.Spec.Pull.Table.Value + ": " + note, Warning: true})
		}
	}
	return all, postgres.Explain(err)
}

func (r *Reader) readSetUp(ctx context.Context, conn *pgx.Conn) (setUp, error) {
	rows, _ := conn.Query(ctx, statements.Render("set-up", nil), r.names.slot) // the rows have the error
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[setUp])
}

// checkSetUp finds what keeps a session from beginning.
func (r *Reader) checkSetUp(ctx context.Context) ([]finding, error) {
	conn, err := connect(ctx, r.Connection().URL, nil)
	if err != nil {
		return nil, err
	}
	defer postgres.Close(conn)
	server, err := r.readSetUp(ctx, conn)
	if err != nil {
		return nil, err
	}
	return server.mistakes(), nil
}

func (s setUp) mistakes() (found []finding) {
	note := func(applies bool, cause, remedy string, args ...any) {
		if applies {
			found = append(found, finding{Blocked: source.Blocked{Cause: cause, Remedy: fmt.Sprintf(remedy, args...)}})
		}
	}
	const restart = "in the source run this, and restart it: alter system set "
	note(s.IsStandby, "the server is a standby", "connect to the primary")
	note(s.WALLevel != "logical", "wal_level is "+s.WALLevel, restart+"wal_level = logical")
	note(!s.MayReplicate, "the role "+s.Role+" may not read the log", "in the source run: alter role %s replication", s.Role)
	note(!s.MayCreate && !s.HasSlot, "the role "+s.Role+" may not create a publication", "in the source run: grant create on database %s to %s", s.Database, s.Role)
	note(s.IsReadOnly && !s.IsStandby, "the transactions of the role "+s.Role+" are read-only, so it cannot publish a table",
		"in the source run: alter role %s in database %s set default_transaction_read_only = off", s.Role, s.Database)
	note(!s.HasSlot && s.Slots >= s.MostSlots, "no replication slot is free", restart+"max_replication_slots = %d", s.Slots+4)
	note(!s.IsStreaming && s.Senders >= s.MostSenders, "no WAL sender is free", restart+"max_wal_senders = %d", s.Senders+4)
	return found
}

func (s setUp) warnings() (found []finding) {
	if !s.IsCapped {
		found = append(found, finding{source.Blocked{
			Cause:  "while Freshet is stopped, the database keeps its log for it without limit, which can fill its disk",
			Remedy: "to set one, in the source run: alter system set max_slot_wal_keep_size = '50GB'; select pg_reload_conf()",
		}, true})
	}
	if s.WaitsForAny {
		found = append(found, finding{source.Blocked{
			Cause:  "synchronous_standby_names has a *, so the database may take Freshet for a standby and have its commits wait for it",
			Remedy: "name the standbys there",
		}, true})
	}
	return found
}

// checkStream tries the replication connection, and looks for a gap.
func (r *Reader) checkStream(ctx context.Context, conn *pgx.Conn) ([]finding, error) {
	w, err := dialWire(ctx, r.Connection().URL, nil)
	if err != nil {
		return []finding{{Blocked: source.Blocked{
			Cause: "there is no replication connection: " + err.Error(), Remedy: "connect to the server itself, and not through a pooler",
		}}}, nil
	}
	if w.close(); r.Staging == nil {
		return nil, nil
	}
	slot, err := readSlot(ctx, conn, r.names) // first, since a running server moves the position before the slot
	if err != nil {
		return nil, err
	}
	mark, err := r.Staging.Mark(ctx, r.name())
	if err != nil || mark.Position == "" {
		return nil, err
	}
	stored, err := parsePosition(mark.Position)
	slot.end = max(slot.end, stored.lsn)
	if gap := slot.gap(r.names, stored.lsn); err == nil && gap != "" {
		return []finding{{Blocked: *newGap(gap, r.Stream).Blocked}}, nil
	}
	return nil, err
}

// checkTables gives one finding for all the tables that lack the same.
func (r *Reader) checkTables(ctx context.Context, conn *pgx.Conn, role string) (found []finding, _ error) {
	entries, err := readCatalog(ctx, conn, r.Project, r.Connection(), nil, nil)
	if err != nil {
		return nil, err
	}
	var oids []uint32
	for _, s := range r.Sources {
		oids = append(oids, entries[s.Spec.Pull.TableID()].OID)
	}
	rows, _ := conn.Query(ctx, statements.Render("access", nil), oids, r.names.publications()) // the rows have the error
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[access])
	note := func(lacks func(access) bool, name func(access) string, cause, remedy string) {
		var lacking, names []string
		for _, table := range tables {
			if lacks(table) {
				lacking, names = append(lacking, table.Table), append(names, name(table))
			}
		}
		if len(lacking) > 3 {
			lacking = append(lacking[:2], fmt.Sprint(len(lacking)-2, " more tables"))
		}
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		if words := strings.NewReplacer("ROLE", role, "TABLES", strings.Join(lacking, ", "), "NAMES", strings.Join(names, ", "),
			"EACH", strings.Join(names, " owner to "+role+"; alter table ")); len(lacking) > 0 {
			found = append(found, finding{Blocked: source.Blocked{Cause: words.Replace(cause), Remedy: words.Replace("in the source run: " + remedy)}})
		}
	}
	table := func(a access) string { return a.Table }
	note(func(a access) bool { return !a.MayEnter }, func(a access) string { return a.Schema },
		"the role ROLE may not use the schema of TABLES", "grant usage on schema NAMES to ROLE")
	note(func(a access) bool { return !a.MayRead }, table, "the role ROLE may not read TABLES", "grant select on NAMES to ROLE")
	note(func(a access) bool { return a.HidesRows }, table, "row security hides rows of TABLES from the role ROLE", "alter role ROLE bypassrls")
	note(func(a access) bool { return !a.MayPublish && !a.IsSuperusers }, func(a access) string { return a.Owner },
		"only the owner can publish TABLES, and the role ROLE is not a member of it", "grant NAMES to ROLE")
	// Membership of that owner would be the whole server.
	note(func(a access) bool { return !a.MayPublish && a.IsSuperusers }, table,
		"only the owner can publish TABLES, and that is a superuser", "alter table EACH owner to ROLE")
	return found, err
}
