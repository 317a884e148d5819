// Package cdc reads PostgreSQL's log, through logical replication and its built-in plugin pgoutput.
//
// One slot serves all tables of a connection. A session (session.go) takes its transactions apart (changes.go), collects
// them by table (backlog.go), and stages them together with the position (stage.go). Only then is the slot told.
//
// A table is either in step, which means that staging has all its changes up to the position, or it is to be copied
// (copy.go). Its standing (standing.go) says which, and is stored in the same commit as the position. So whatever cuts a
// copy short, the table is still out of step, and the next session copies it.
//
// The log says nothing of changes to a table's definition, some of which change its rows. A session therefore keeps
// looking at the catalog (look.go), and has a table copied again when it has to.
package cdc

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/source/postgres"
	"freshet/internal/sqltext"
)

// Kind implements source.Kind.
type Kind struct{}

//go:embed *.sql
var sqlFiles embed.FS

var statements = sqltext.ParseTemplates(sqlFiles)

// names are those of what Freshet creates in a database. They need no quotes.
type names struct {
	slot string
	// A table in a publication of updates cannot be updated unless it has a replica identity, so the others have their own.
	changes, inserts string
}

var notInSlotNames = regexp.MustCompile(`[^a-z0-9_]`)

func namesOf(secret []byte, connection string) names {
	const longest = 30
	installation := sha256.Sum256(append([]byte("installation "), secret...))
	plain := notInSlotNames.ReplaceAllString(strings.ToLower(connection), "_")
	if plain != connection || len(plain) > longest || strings.HasSuffix(plain, "_inserts") {
		whole := sha256.Sum256([]byte(connection))
		plain = fmt.Sprintf("%.*s_%x", longest-5, plain, whole[:2])
	}
	slot := fmt.Sprintf("freshet_%x_%s", installation[:5], plain)
	return names{slot: slot, changes: slot, inserts: slot + "_inserts"}
}

func (n names) publications() []string { return []string{n.changes, n.inserts} }

// connect opens a connection that sees every row or fails, and whose commits wait for no standby.
func connect(ctx context.Context, url string, adjust func(*pgconn.Config)) (*pgx.Conn, error) {
	conn, err := postgres.Connect(ctx, url, adjust)
	if err != nil {
		return nil, err
	}
	settings := `set timezone = 'UTC'; set row_security = off; set search_path = pg_catalog; set synchronous_commit = local;
		set lock_timeout = 0; set jit = off; set default_transaction_isolation = 'read committed';
		select set_config(name, '0', false) from pg_settings where name in ('idle_session_timeout', 'transaction_timeout')`
	if conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		settings += "; set client_encoding = sql_ascii" // or one value that is not UTF-8 would fail the whole stream
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := conn.PgConn().Exec(ctx, settings).Close(); err != nil {
		postgres.Close(conn)
		return nil, postgres.Explain(err)
	}
	return conn, nil
}
