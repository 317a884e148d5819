package cdc

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/source/postgres"
	"freshet/internal/sqltext"
)

// Scan implements source.Kind.
func (Kind) Scan(ctx context.Context, p *project.Project, s *project.Source, visit func(*format.Row) error) error {
	conn, err := connect(ctx, s.Pull.Connection.URL, nil)
	if err != nil {
		return err
	}
	defer postgres.Close(conn)
	entries, err := readCatalog(ctx, conn, p, s.Pull.Connection, nil, nil)
	if now := entries[s.Pull.TableID()].shape; err == nil && now == nil {
		return source.ErrOutdated
	} else if err == nil {
		err = scan(ctx, conn, s, selectAll(s, now), visit)
	}
	return postgres.Explain(err)
}

// selectAll is a query for a source's fields. What a mask drops does not leave the database.
func selectAll(s *project.Source, table *shape) string {
	takes, columns := takesOf(s), make([]string, len(s.Fields))
	for i, field := range s.Fields {
		if columns[i] = sqltext.Name(field.From); takes[field.Name].Masking == project.Drop {
			columns[i] = "null"
		}
	}
	return "select " + strings.Join(columns, ", ") + " from " + table.rows()
}

func scan(ctx context.Context, conn *pgx.Conn, s *project.Source, query string, visit func(*format.Row) error) error {
	row, kinds := format.Row{Mode: record.After}, specialKinds(s)
	result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for result.NextRow() {
		row.Values = result.Values()
		for i, kind := range kinds {
			if kind != 0 {
				row.Values[i] = postgres.Standard(row.Values[i], kind, s.Fields[i].Type.Kind)
			}
		}
		if err := visit(&row); err != nil {
			return err // whoever has the connection closes it, which spares reading the rest
		}
	}
	_, err := result.Close()
	return err
}

// specialKinds has the kind of each field's column, where PostgreSQL's text is not the standard one.
func specialKinds(s *project.Source) []record.Kind {
	kinds := make([]record.Kind, len(s.Fields))
	for i, field := range s.Fields {
		if column, _ := s.Pull.Found.Column(field.From); column.Type.Kind == record.Boolean || column.Type.Kind == record.Bytes {
			kinds[i] = column.Type.Kind
		}
	}
	return kinds
}
