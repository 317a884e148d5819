// Package poll reads a table or query again and again: all of it, or the rows from a cursor on.
package poll

import (
	"context"
	"fmt"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/source/database"
)

// Kind is the source.Kind. Its readers share their connections.
type Kind struct{ pools database.Pools }

var _ source.Kind = (*Kind)(nil)

// Describe implements source.Kind.
func (k *Kind) Describe(ctx context.Context, outline *project.Project, c *project.Connection, known project.Tables) (project.Tables, error) {
	// It takes a connection of its own, since those of the pool may all be reading large tables.
	conn, err := database.Connect(ctx, c.URL, outline.Dir)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	tables := project.Tables{}
	for _, pull := range outline.Pulls {
		if _, done := tables[pull.TableID()]; done || pull.Connection != c || pull.CDC {
			continue
		}
		table, err := conn.Describe(ctx, pull, known[pull.TableID()])
		if err != nil {
			return nil, err
		}
		table.Unusable = outline.Conceal(table.Unusable)
		tables[pull.TableID()] = table
	}
	return tables, nil
}

// Check implements source.Kind. A table that has never been read is not its business: Describe says what is wrong there.
func (k *Kind) Check(ctx context.Context, stream source.Stream) (findings []source.Finding, _ error) {
	s := stream.Sources[0]
	pull := s.Spec.Pull
	note := func(warning bool, format string, args ...any) {
		findings = append(findings, source.Finding{At: s.Spec.At, Warning: warning, Text: fmt.Sprintf("source %q: ", s.Name) + fmt.Sprintf(format, args...)})
	}
	if refused := pull.Found.Refused; refused != nil {
		note(false, "%s", refused.Reason)
		return findings, nil
	}
	if c := cursorOf(s.Spec); c != nil && !c.narrows {
		note(true, "cursor %q is %s in the database, so each poll reads all rows to find the new ones; cast it in a query",
			c.column.Name, c.column.Type)
	}
	// What is known of the table may be from earlier, if the database is out of reach.
	return findings, k.pools.Of(stream.Project, pull.Connection).Use(ctx, func(conn *database.Conn) error {
		return conn.Read(ctx, pull, database.Fields(s.Spec), database.Rows{Where: "1 = 0"}, func([][]byte) error { return nil })
	})
}

// Scan implements source.Kind.
func (k *Kind) Scan(ctx context.Context, p *project.Project, s *project.Source, visit func(*format.Row) error) error {
	return k.pools.Of(p, s.Pull.Connection).Use(ctx, func(conn *database.Conn) error {
		return conn.Read(ctx, s.Pull, database.Fields(s), database.Rows{}, func(values [][]byte) error {
			return visit(&format.Row{Mode: record.After, Values: values})
		})
	})
}

// NewReader implements source.Kind.
func (k *Kind) NewReader(stream source.Stream) source.Reader {
	return &reader{
		Pulled: stream.Sources[0], project: stream.Project, staging: stream.Staging, secret: stream.Secret,
		pool: k.pools.Of(stream.Project, stream.Connection()), turn: make(chan struct{}, 1),
	}
}
