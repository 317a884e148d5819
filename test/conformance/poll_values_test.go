package conformance

import (
	"strings"
	"testing"

	"freshet/internal/source/sourcetest"
)

const polledOnce = `
sources: {t: {poll: {connection: shop, table: t, cursor: ts}}}
stores: {copy: {key: [id]}}
transfers: {copy: {from: t, to: copy}}
`

// wantColumn compares a column's type, and its values by the order of the key.
func (w shop) wantColumn(name, want string) {
	w.Helper()
	result := w.query("select " + name + " from copy order by id")
	w.equal(name, result.Columns[0].Type+": "+strings.Join(lines(result.Table), "; "), want)
}

func TestMariaDBsValuesAreExact(t *testing.T) {
	const script = `set sql_mode = '';
		create table t (id binary(4) primary key, ts datetime, d date, z timestamp null, big bigint unsigned, latin varchar(9) charset latin1,
			f float, wide decimal(65,30), flag boolean, bits bit(9), e enum('a', 'b'), emoji text, span time(6));
		insert into t values
			(x'01', '0000-00-00', '0000-00-00', '0000-00-00', 18446744073709551615, x'e980', 16777216, 1.000000000001, 2, b'100000001', 'b', '😀', '10:00:00.5'),
			(x'0100ff', '2026-01-01 09:00:00', '2026-01-01', null, 0, '', 0.1, -5, 0, 0, null, '\\N', null),
			(x'02', null, '2026-00-00', null, 0, '', 0, 0, 0, 0, null, '', null)`
	oneShop(t, sourcetest.MariaDB, script, polledOnce, func(w shop) {
		w.poll("", 3)
		w.wantFault("copy", 3, "conversion", `"2026-00-00" is not a day`)
		w.wantColumn("id", "bytes: AQAAAA==; AQD/AA==")
		w.wantColumn("ts", "timestamp: null; 2026-01-01T09:00:00Z")
		w.wantColumn("d", "date: null; 2026-01-01")
		w.wantColumn("z", "timestamptz: null; null")
		w.wantColumn("big", "decimal(20,0): 18446744073709551615; 0")
		w.wantColumn("latin", `text: é€; ""`)
		w.wantColumn("f", "double: 16777216; 0.1")
		w.wantColumn("wide", "decimal(38,20): 1.00000000000100000000; -5.00000000000000000000")
		w.wantColumn("flag", "smallint: 2; 0")
		w.wantColumn("bits", "bigint: 257; 0")
		w.wantColumn("e", "text: b; null")
		w.wantColumn("emoji", `text: 😀; \N`)
		w.wantColumn("span", "time: 10:00:00.5; null")
		w.poll("set sql_mode = ''; insert into t (id, ts) values (x'03', '0000-00-00')", 1)
		w.poll("", 0)
	})
}

func TestPostgresValuesAreExactWhenPolled(t *testing.T) {
	const script = `create domain cents as numeric(12,2); create type mood as enum ('ok');
		create table t (id uuid primary key, ts timestamptz, b boolean, raw bytea, n numeric, huge numeric, c cents, m mood, a int[], j jsonb, f real);
		insert into t values
			('00000000-0000-0000-0000-000000000001', '2026-01-01 10:00+01', true, '\x00ff', 1.25, 1e45, 9.99, 'ok', '{1,NULL}', '{"a": 1}', 'NaN'),
			('00000000-0000-0000-0000-000000000002', null, false, '', -7, 1, null, null, '{}', null, 0.1);
		insert into t (id, ts) values ('00000000-0000-0000-0000-000000000003', 'infinity')`
	oneShop(t, sourcetest.Postgres, script, polledOnce, func(w shop) {
		w.poll("", 3)
		w.wantFault("copy", 3, "conversion", `"infinity"`)
		w.wantColumn("ts", "timestamptz: 2026-01-01T09:00:00Z; null")
		w.wantColumn("b", "boolean: true; false")
		w.wantColumn("raw", `bytes: AP8=; ""`)
		w.wantColumn("n", "decimal(38,10): 1.2500000000; -7.0000000000")
		w.wantColumn("huge", "text: 1"+strings.Repeat("0", 45)+"; 1")
		w.wantColumn("c", "decimal(12,2): 9.99; null")
		w.wantColumn("m", "text: ok; null")
		w.wantColumn("a", "text: {1,NULL}; {}")
		w.wantColumn("j", `json: {"a": 1}; null`)
		w.wantColumn("f", "double: NaN; 0.1")
		w.poll("", 0)
	})
}

func TestSQLitesValuesAreExact(t *testing.T) {
	const script = `create table t (id integer primary key, ts text, flag boolean, d date, epoch datetime, fine datetime, price decimal(8,2),
			n numeric, raw blob, loose, zip, "odd "" name" real);
		insert into t values
			(1, '2026-01-01T09:00:00Z', 1, '2026-01-01', 1767258000, '2026-01-01 09:00:00.123456789', 19.99, 0.25, x'00ff', 1, '0042', 1e300),
			(9007199254740993, '2026-01-01 04:00:01-05:00', 0, null, null, null, 5, 3, x'', 2, 7, 2),
			(9007199254740994, null, 2, null, null, null, null, null, null, null, null, null),
			(9007199254740995, null, 0, 'soon', null, null, null, null, null, null, null, null)`
	oneShop(t, sourcetest.SQLite, script, polledOnce, func(w shop) {
		w.poll("", 4)
		w.wantFault("copy", 3, "conversion", `"2" is not true or false`)
		w.wantFault("copy", 4, "conversion", `"soon" is not a date`)
		w.wantColumn("id", "bigint: 1; 9007199254740993")
		w.wantColumn("ts", "text: 2026-01-01T09:00:00Z; 2026-01-01 04:00:01-05:00")
		w.wantColumn("epoch", "bigint: 1767258000; null")
		w.wantColumn("fine", "text: 2026-01-01 09:00:00.123456789; null")
		w.wantColumn("price", "decimal(8,2): 19.99; 5.00")
		w.wantColumn("n", "decimal(38,10): 0.2500000000; 3.0000000000")
		w.wantColumn("raw", `bytes: AP8=; ""`)
		w.wantColumn("loose", "bigint: 1; 2")
		w.wantColumn("zip", "text: 0042; 7")
		w.wantColumn(`"odd "" name"`, "double: 1e+300; 2")
		// As text, the first is before the cursor and the second after it.
		w.poll("insert into t (id, ts) values (2, '2025-12-31 23:00:00.123456789-10:00'), (3, '2026-01-01T10:00:00+09:00'), (4, 'later')", 2)
		w.poll("", 0)
	})
}

func TestAnOpenTransactionHoldsThePostgresCursorBack(t *testing.T) {
	project := strings.Replace(polledOnce, "cursor: ts", "cursor: ts, overlap: 0s", 1)
	oneShop(t, sourcetest.Postgres, "create table t (id integer primary key, ts timestamptz default now())", project, func(w shop) {
		slow, err := w.db.Begin()
		w.must(err)
		_, err = slow.Exec("insert into t values (1)")
		w.must(err)
		w.poll("insert into t values (2)", 1)
		w.must(slow.Commit())
		w.poll("", 1)
	})
}
