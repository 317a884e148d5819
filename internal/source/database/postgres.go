package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/source/postgres"
	"freshet/internal/sqltext"
)

const postgresTable = `to_regclass(concat_ws('.', quote_ident(nullif($1, '')), quote_ident($2)))`

var postgresDialect = dialect{
	connect: connectPostgres, blame: blamePostgres, quote: sqltext.Name,
	since: func(name string, _ project.Column, earliest time.Time) string {
		return name + " >= '" + earliest.Format(secondLayout) + "'"
	},
	grant: func(table, schema, user string) string {
		if schema == "" {
			return grantSelect(table, schema, user)
		}
		return "grant usage on schema " + sqltext.Name(schema) + " to " + user + "; " + grantSelect(table, schema, user)
	},
	clock:    `select least(now(), min(xact_start)) from pg_stat_activity where backend_xid is not null and datname = current_database()`,
	ownClock: "select clock_timestamp()",
	user:     "select quote_ident(current_user)",
	tables: `select nspname, relname, (nspname = 'public' and pg_table_is_visible(c.oid))::int
		from pg_class c join pg_namespace n on n.oid = relnamespace
		where relkind in ('r', 'p') and not relispartition and nspname !~ '^pg_' and nspname <> 'information_schema'
			and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
		order by 3 desc, 1, 2`,
	key: `select attname from pg_constraint join pg_attribute on attrelid = conrelid and attnum = any(conkey)
		where contype = 'p' and conrelid = ` + postgresTable + ` order by array_position(conkey, attnum)`,
	// These are the columns that have the time as their default, and a trigger that does nothing but set it on every update.
	stamped: `with clock(pattern) as (values ('(now\(\)|current_timestamp|(clock|statement|transaction)_timestamp\(\))'))
		select attname from clock, pg_attribute
		join pg_attrdef on adrelid = attrelid and adnum = attnum
		join pg_trigger on tgrelid = attrelid and tgtype & 19 = 19 and tgenabled <> 'D' and tgqual is null and tgattr = ''
		join pg_proc p on p.oid = tgfoid
		where attrelid = ` + postgresTable + ` and pg_get_expr(adbin, adrelid) ~* ('^' || pattern || '$') and (
			proname = 'moddatetime' and tgargs = convert_to(attname, getdatabaseencoding()) || '\x00'::bytea or
			attname = substring(lower(prosrc) from
				'^\s*begin\s+new\."?(\w+)"?\s*:?=\s*' || pattern || '\s*;\s*return\s+new\s*;\s*end\s*;?\s*$'))
		order by attnum`,
	estimate: "select reltuples::bigint from pg_class where oid = " + postgresTable,
}

type postgresSession struct {
	conn *pgx.Conn
	zone time.Duration
}

func connectPostgres(ctx context.Context, url, _ string) (session, error) {
	conn, err := postgres.Connect(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	// In UTC a row reads the same whatever becomes of the server's settings.
	var seconds int64
	if err = conn.QueryRow(ctx, "select extract(timezone from now())::bigint").Scan(&seconds); err == nil {
		_, err = conn.Exec(ctx, "set timezone = 'UTC'")
	}
	if err != nil {
		postgres.Close(conn)
		return nil, err
	}
	return &postgresSession{conn, time.Duration(seconds) * time.Second}, nil
}

func blamePostgres(err error) (fault, string) {
	const undefinedTable, undefinedSchema = "42P01", "3F000"
	switch refused, ok := errors.AsType[*pgconn.PgError](err); {
	case !ok:
		return passing, err.Error()
	case problem.KindOf(postgres.Explain(err)) == problem.Unavailable:
		return passing, refused.Message
	case refused.Code == postgres.InsufficientPrivilege:
		return denied, refused.Message
	case refused.Code == undefinedTable || refused.Code == undefinedSchema:
		return missing, refused.Message
	default:
		return wrong, refused.Message
	}
}

func (s *postgresSession) offset() time.Duration          { return s.zone }
func (s *postgresSession) ping(ctx context.Context) error { return s.conn.Ping(ctx) }
func (s *postgresSession) close()                         { postgres.Close(s.conn) }

func (s *postgresSession) columns(ctx context.Context, query string) (columns []project.Column, err error) {
	result := s.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for _, field := range result.FieldDescriptions() { // of a domain, they have the type that it is based on
		native := "other" // the number of an enum changes when the database is restored
		if known, ok := s.conn.TypeMap().TypeForOID(field.DataTypeOID); ok {
			native = known.Name
		}
		if field.TypeModifier >= 0 {
			native += fmt.Sprint(" ", field.TypeModifier)
		}
		columns = append(columns, project.Column{Name: field.Name, Type: postgres.TypeOf(field.DataTypeOID, field.TypeModifier), Native: native})
	}
	_, err = result.Close()
	return columns, err
}

func (s *postgresSession) rows(ctx context.Context, query string, args []string, selected []Selected, visit func([][]byte) error) (err error) {
	parameters := make([][]byte, len(args))
	for i, arg := range args {
		parameters[i] = []byte(arg)
	}
	result := s.conn.PgConn().ExecParams(ctx, query, parameters, nil, nil, nil)
	for err == nil && result.NextRow() {
		values := result.Values()
		for i := range selected {
			if values[i] != nil {
				values[i] = postgres.Standard(values[i], selected[i].Type.Kind, selected[i].For)
			}
		}
		err = visit(values)
	}
	_, closing := result.Close()
	return cmp.Or(err, closing)
}
