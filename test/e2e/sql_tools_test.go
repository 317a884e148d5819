package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func needPrograms(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	printed, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", program, err, printed)
	}
	return string(printed)
}

func TestPsqlShowsWhatTheTokenMayRead(t *testing.T) {
	needPrograms(t, "psql")
	onEachEngine(t, agency, func(t *testing.T, p *project) {
		s := p.serveSQL().analyst()
		for command, want := range map[string]string{
			`\d`:      "public|bookings|table|freshet\npublic|revenue|view|freshet\n",
			`\dt *.*`: "changes|bookings|table|freshet\nhistory|bookings|table|freshet\npublic|bookings|table|freshet\n",
			`\dv`:     "public|revenue|view|freshet\n",
			`\dn`:     "changes|freshet\nhistory|freshet\npublic|freshet\n",
			"select amount from revenue order by agency desc limit 1": "10.50\n",
		} {
			equal(t, command, output(t, "psql", "-XAt", s.dsn(), "-c", command), want)
		}
		shown := output(t, "psql", "-XA", "-v", "ON_ERROR_STOP=1", s.dsn(),
			"-c", `\d bookings`, "-c", `\d+ revenue`, "-c", `\d+ history.*`, "-c", `\d+`, "-c", `\l`, "-c", `\dx`)
		contains(t, shown, "id|bigint||not null|\n", "amount|numeric(12,2)|||\n", `"bookings_pkey" PRIMARY KEY, btree (id)`,
			`View "public.revenue"`, "_from|timestamp with time zone", "What was booked", "freshet|freshet|UTF8")
		equal(t, "another store or an error in\n"+shown, strings.Contains(shown, "salar") || strings.Contains(shown, "ERROR"), false)
	})
}

func TestPythonReadsThroughPsycopg(t *testing.T) {
	needPython(t, "psycopg2")
	onEachEngine(t, agency, func(t *testing.T, p *project) {
		equal(t, "printed", output(t, python, "testdata/psycopg_client.py", p.serveSQL().analyst().dsn()), `id agency amount at
2 O'Hare; -- Decimal('0.25') 2026-01-01T13:00:00+01:00
b'\x00\\\xff' datetime.date(2026, 1, 2) True
InsufficientPrivilege
ReadOnlySqlTransaction
[1, 2, 3]
`)
	})
}

// These have the constructs with which the tools list tables and columns.
func TestTheCatalogueAnswersAsToolsAsk(t *testing.T) {
	c := embedded(t, agency).serveSQL().analyst().connect()

	// Grafana finds the schemas on the search path by taking the setting apart.
	const path = `string_to_array(current_setting('search_path'), ',')`
	const onPath = `quote_ident(table_schema) in (select case trim(parts[n]) when '"$user"' then user else trim(parts[n]) end
		from generate_series(array_lower(` + path + `, 1), array_upper(` + path + `, 1)) as n, ` + path + ` parts)`
	c.expect("select current_setting('server_version_num')::int / 100", "1500")
	c.expect("select count(extversion) from pg_extension", "0")
	c.expect("select quote_ident(table_name) from information_schema.tables where "+onPath+" order by 1", "bookings\nrevenue")
	c.expect(`select quote_ident(column_name), data_type from information_schema.columns where array_length(parse_ident('history.bookings'), 1) = 2
		and table_schema = (parse_ident('history.bookings'))[1] and column_name like 'a%' order by ordinal_position`,
		"agency|text\namount|numeric\n\"at\"|timestamp with time zone")

	// Metabase quotes every name, and passes most constants as parameters.
	c.expect(`select "t"."relname", "note"."description", nullif("s"."n_live_tup", $1) from "pg_catalog"."pg_class" as "t"
		join "pg_catalog"."pg_namespace" as "n" on "n"."oid" = "t"."relnamespace"
		left join "pg_catalog"."pg_description" as "note" on "note"."objoid" = "t"."oid" and "note"."classoid" = 'pg_class'::regclass
		left join "pg_stat_user_tables" as "s" on "s"."relid" = "t"."oid"
		where "n"."nspname" !~ $2 and t.relkind in ('r', 'v') order by 1`, "bookings|What was booked|∅\nrevenue|∅|∅", 0, "^(ch|hi)")
	c.expect(`select f.column_name, FORMAT('%s', f.udt_name), k.column_name is not null, f.is_identity,
			COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', f.table_schema, f.table_name) AS REGCLASS) AS OID), f.ordinal_position)
		from information_schema.columns f left join (select u.* from information_schema.key_column_usage u
			join information_schema.table_constraints using (constraint_name) where constraint_type = 'PRIMARY KEY') k
			using (table_schema, table_name, column_name)
		where table_schema = $1 and table_name = $2 and f.ordinal_position < 3 order by f.ordinal_position`,
		"id|int8|t|NO|∅\nagency|text|f|NO|∅", "public", "bookings")
	c.expect(`select pg_catalog.has_any_column_privilege(current_user, '"public"."' || viewname || '"', 'select') as select,
		pg_catalog.has_table_privilege(current_user, viewname, 'update') as update from pg_catalog.pg_views`, "t|f")
	c.expect(`select count(*) from pg_constraint k join pg_attribute a on a.attrelid = k.conrelid and a.attnum = ANY(k.conkey)
		where k.contype = 'p'::char`, "1")

	// JDBC
	c.expect("select nspname from pg_catalog.pg_namespace where nspname = (pg_catalog.current_schemas(true))[2]", "public")
	c.expect(`select a.attname, (x.keys).n from pg_catalog.pg_attribute a
		join (select indrelid, information_schema._pg_expandarray(indkey) as keys from pg_catalog.pg_index where indisprimary) x
		on a.attrelid = x.indrelid and a.attnum = (x.keys).x`, "id|1")
	c.expect("select typinput = 'pg_catalog.array_in'::regproc, typname from pg_catalog.pg_type where oid = $1", "t|_int8", 1016)
	c.expect("select count(*) from pg_catalog.pg_get_keywords() where word <> ALL ('{select,from}'::text[]) and word in ('select', 'limit')", "1")
	c.expect("select setting from pg_catalog.pg_settings where name = 'max_index_keys'", "32")

	// Nothing else is in it.
	c.expect("select distinct relname from pg_class order by 1", "bookings\nbookings_pkey\nrevenue")
	c.expect("select count(*) from pg_attribute where attname = 'salary'", "0")
	c.expect("select to_regclass('salaries'), has_table_privilege('salaries', 'select')", "∅|f")
	c.expect("select count(*) from pg_settings where setting like '%/%' and name <> 'TimeZone'", "0")
	for _, relation := range []string{"pg_shadow", "pg_stat_activity", "pg_class, bookings", "pg_class, _relations", "pg_class, duckdb_tables"} {
		c.fails("select * from pg_catalog."+relation, "42P01")
	}
}
