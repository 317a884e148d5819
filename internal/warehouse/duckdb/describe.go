package duckdb

import (
	"context"
	"errors"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Describe implements warehouse.Engine.
func (e *Engine) Describe(ctx context.Context, query string) (columns []warehouse.Column, err error) {
	if err := warehouse.CheckText(query); err != nil {
		return nil, err
	}
	err = e.withReader(ctx, func(s session) error {
		// A prepared statement has the names, repeated ones too. Only DESCRIBE has every type in full.
		names, err := s.columnNames(query)
		if err != nil {
			return err
		}
		describe := "describe select * from " + warehouse.Subquery(query)
		types := control.Select(s, "select lower(column_type) from ("+describe+")")
		columns, err = control.Collect(ctx, types, func(c *warehouse.Column) []any { return []any{&c.Native} })
		for i := range min(len(columns), len(names)) {
			columns[i] = describeColumn(names[i], columns[i].Native)
		}
		return err
	})
	return columns, blame(err)
}

func (s session) columnNames(query string) (names []string, err error) {
	err = s.conn.Raw(func(conn any) error {
		// PrepareContext would run all statements but the last. Prepare refuses several.
		prepared, err := conn.(directConn).Prepare(query)
		if _, fromDuckDB := errors.AsType[*duckdb.Error](err); fromDuckDB {
			return err
		} else if err != nil {
			return &warehouse.SQLError{Message: warehouse.ErrNotOneSelect.Error()}
		}
		statement := prepared.(*duckdb.Stmt)
		count, err := statement.ColumnCount()
		names = make([]string, count)
		for i := 0; i < count && err == nil; i++ {
			names[i], err = statement.ColumnName(i)
		}
		if statement.NumInput() > 0 {
			err = &warehouse.SQLError{Message: "the query has parameters, and no values for them"}
		}
		return errors.Join(err, statement.Close())
	})
	return names, s.in.notice(err)
}

// typeNames has the types that the project file calls by another name, or holds in a wider one.
var typeNames = map[string]string{
	"varchar": "text", "enum": "text", `"null"`: "text", "null": "text", "blob": "bytes", "float": "double",
	"tinyint": "smallint", "utinyint": "smallint", "usmallint": "integer", "uinteger": "bigint",
	"ubigint": "decimal(38,0)", "hugeint": "decimal(38,0)", "uhugeint": "decimal(38,0)",
	"timestamp_s": "timestamp", "timestamp_ms": "timestamp", "timestamp with time zone": "timestamptz",
}

func describeColumn(name, native string) warehouse.Column {
	column := warehouse.Column{Name: name, Native: native}
	family, _, _ := strings.Cut(native, "(")
	family = strings.TrimSpace(strings.Split(family, " collate ")[0])
	switch {
	case strings.HasSuffix(native, "]"), family == "struct", family == "tuple", family == "map", family == "union":
		column.Nested = true
	case typeNames[family] != "":
		column.Type, _ = record.ParseType(typeNames[family])
	default:
		column.Type, _ = record.ParseType(native) // an error leaves the zero Type
	}
	return column
}
