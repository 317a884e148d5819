package postgres

import (
	"context"
	"database/sql"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

const describeTypes = `
	select lower(format_type(t.oid, c.modifier)), t.typcategory in ('A', 'C') or t.typname in ('record', '_record'),
		t.typcategory in ('E', 'S')
	from unnest($1::oid[], $2::integer[]) with ordinality c (type, modifier, place) join pg_type t on t.oid = c.type
	order by c.place`

// Describe implements warehouse.Engine.
func (e *Engine) Describe(ctx context.Context, query string) (columns []warehouse.Column, err error) {
	err = within(ctx, e.readers, "begin read only", func(s session) error {
		described, err := s.parse(ctx, query)
		if err != nil {
			return err
		}
		columns, err = s.columnsOf(ctx, described.Fields)
		return err
	})
	return columns, blame(err)
}

// Parameters implements warehouse.Engine.
func (e *Engine) Parameters(ctx context.Context, query string) (types []warehouse.Column, err error) {
	err = within(ctx, e.readers, "begin read only", func(s session) error {
		described, err := s.parse(ctx, query)
		if err != nil {
			return err
		}
		var fields []pgconn.FieldDescription
		for _, oid := range described.ParamOIDs {
			fields = append(fields, pgconn.FieldDescription{DataTypeOID: oid, TypeModifier: -1})
		}
		types, err = s.columnsOf(ctx, fields)
		return err
	})
	return types, blame(err)
}

func typesOf(fields []pgconn.FieldDescription) (types []int64, modifiers []int32) {
	types, modifiers = make([]int64, len(fields)), make([]int32, len(fields))
	for i, field := range fields {
		types[i], modifiers[i] = int64(field.DataTypeOID), field.TypeModifier
	}
	return types, modifiers
}

func (s session) columnsOf(ctx context.Context, fields []pgconn.FieldDescription) (columns []warehouse.Column, err error) {
	types, modifiers := typesOf(fields)
	err = control.Select(s, describeTypes, types, modifiers).Each(ctx, func(rows *sql.Rows) error {
		column, isText := warehouse.Column{Name: fields[len(columns)].Name}, false
		err := rows.Scan(&column.Native, &column.Nested, &isText)
		if isText {
			column.Type = record.Type{Kind: record.Text}
		} else if !column.Nested {
			column.Type = typeOf(column.Native)
		}
		columns = append(columns, column)
		return err
	})
	return columns, err
}

// parse has the server analyse one statement, and gives its parameters and the columns of its result.
func (s session) parse(ctx context.Context, query string) (described *pgconn.StatementDescription, err error) {
	if err := warehouse.CheckText(query); err != nil {
		return nil, err
	}
	err = s.raw(func(conn *pgx.Conn) error {
		described, err = conn.PgConn().Prepare(ctx, "", query, nil)
		return err
	})
	return described, err
}

// typeNames has the types that the project file calls by another name, or holds in a wider one.
var typeNames = map[string]string{
	"double precision": "double", "real": "double", "bytea": "bytes", "jsonb": "json",
	"time without time zone": "time", "timestamp without time zone": "timestamp",
	"timestamp with time zone": "timestamptz",
	"numeric":                  "decimal(38,12)", // which is what all arithmetic on decimals gives
}

var secondsPrecision = regexp.MustCompile(`\(\d\)`)

// typeOf gives the zero Type if the project file has none to match.
func typeOf(native string) record.Type {
	name, ok := typeNames[secondsPrecision.ReplaceAllString(native, "")]
	if !ok {
		name = strings.Replace(native, "numeric", "decimal", 1)
	}
	t, _ := record.ParseType(name)
	return t
}
