package conformance

import (
	"fmt"
	"testing"

	"freshet/internal/api"
)

func TestColumnsFlowThroughAMirror(t *testing.T) {
	mirroredOnEach(t, "create table t (id integer primary key, n smallint, v varchar(2)); insert into t values (1, 1, 'a')", everything, func(w mirror) {
		step := func(script, rows string, copies int) {
			w.Helper()
			w.change(script)
			w.wantRows("t", rows)
			w.wantCopies("t", copies)
		}
		step("select", "1 1 a", 1)
		step("insert into t values (2, 2, 'b'); alter table t add note text; insert into t values (3, 3, 'c', 'x')", "1 1 a null; 2 2 b null; 3 3 c x", 1)
		step("alter table t alter v type varchar(9); update t set v = 'longer' where id = 1; delete from t where id = 2", "1 1 longer null; 3 3 c x", 1)
		step("update t set note = 'y' where id = 3; alter table t drop note; update t set n = 4 where id = 3", "1 1 longer; 3 4 c", 1)
		step("alter table t add tier integer default 4", "1 1 longer 4; 3 4 c 4", 2)
		step("alter table t alter n type bigint using n * 10000000000", "1 10000000000 longer 4; 3 40000000000 c 4", 3)
		step("alter table t rename tier to level", "1 10000000000 longer 4; 3 40000000000 c 4", 4)
		step("alter table t drop v, drop n, add note text", "1 4 null; 3 4 null", 5)
		step("alter table t add serial_no bigint generated always as identity", "1 4 null 1; 3 4 null 2", 6)
	})
}

func TestADroppedColumnKeepsItsHistory(t *testing.T) {
	mirrored(t, twoRows, everything, func(w mirror) {
		w.catchUp("t")
		w.change("alter table t drop v; insert into t values (3)")
		w.wantQuery("select id, v from history.t", "1 a; 2 b; 3 null")
	})
}

// The catalog shows only how these have ended.
func TestChangesOfDefinitionBetweenTwoLooks(t *testing.T) {
	for name, script := range map[string]string{
		"added and renamed":    "alter table t add x text; update t set x = 'x' where id = 1; alter table t rename x to w",
		"added twice":          "alter table t add w text; update t set w = 'x'; alter table t drop w; alter table t add w text",
		"replaced by its like": "alter table t rename v to w; alter table t add v text; update t set v = 'c' where id = 1",
		"swapped with another": "create table n (like t including all); alter table n add w text; insert into n values (7, 'n'); drop table t; alter table n rename to t",
		"without key a while":  "alter table t add w text, replica identity full; update t set id = 5 where id = 1; alter table t replica identity default",
		"unpublished a while": `do $$ declare p text := (select min(pubname) from pg_publication); begin
			execute 'alter publication ' || p || ' drop table t'; alter table t add w text; delete from t where id = 1;
			execute 'alter publication ' || p || ' add table t'; end $$`,
	} {
		t.Run(name, func(t *testing.T) {
			mirrored(t, twoRows, everything, func(w mirror) {
				w.catchUp("t")
				w.change(script)
				w.wantQuery("select id, v, w from t", w.ask("select concat_ws(' ', id, coalesce(v, 'null'), coalesce(w, 'null')) from t"))
			})
		})
	}
}

func TestARenamedEnumValueReachesTheOldRows(t *testing.T) {
	mirrored(t, "create type mood as enum ('ok'); create table t (id integer primary key, v mood); insert into t values (1, 'ok')", everything, func(w mirror) {
		w.catchUp("t")
		w.change("alter type mood add value 'glad'")
		w.wantCopies("t", 1)
		w.change("alter type mood rename value 'ok' to 'fine'")
		w.wantRows("t", "1 fine")
	})
}

func TestAChangeThatCannotBeFollowedPausesOneTable(t *testing.T) {
	mirrored(t, twoRows+"; create table u (id integer primary key, n integer); insert into u values (1, 1)", everything, func(w mirror) {
		defer w.serve()()
		w.catchUp("u")
		for _, c := range [][3]string{
			{"alter table u alter n type date using null", "alter table u alter n type integer using 2", "date"},
			{"alter table u drop constraint u_pkey", "alter table u add primary key (id)", "with the key [id], and neither can change"},
			{"alter table u set schema elsewhere", "alter table elsewhere.u set schema public", "has no table public.u"},
		} {
			w.change("create schema if not exists elsewhere; insert into t select max(id) + 1 from t; " + c[0])
			w.wantQuery("select count(*) from t", w.ask("select count(*) from t"))
			w.equal("the state", w.source("u").Pulling.State, "paused")
			w.contains("the cause", w.source("u").Problem.Cause, c[2])
			w.run("do $$ begin update u set id = id + 1; exception when undefined_table then update elsewhere.u set id = id + 1; end $$")
			w.run(c[1])
			w.catchUp("u")
			w.wantRows("u", w.ask("select id || ' ' || n from u"))
		}
	})
}

func TestANewTableJoinsARunningMirror(t *testing.T) {
	mirrored(t, twoRows, everything, func(w mirror) {
		defer w.serve()()
		w.catchUp("t")
		w.run("create table u (id integer primary key); insert into u values (1); alter table t add n integer; update t set n = 1")
		w.await("it is mirrored", func() bool { return w.source("u").Pulling.State == "current" && w.selected("from u") == "1" })
		w.wantRows("t", "1 a 1; 2 b 1")
		w.wantCopies("t", 1)
	})
}

func TestNewColumnsCanBeIgnored(t *testing.T) {
	mirrored(t, twoRows, "{tables: [t], new_columns: ignore}", func(w mirror) {
		w.catchUp("t")
		w.change("alter table t add n integer; update t set n = 5, v = 'c' where id = 1")
		w.wantRows("t", "1 c; 2 b")
		w.apply("ignore", "add")
		w.catchUp("t")
		w.wantRows("t", "1 c 5; 2 b null")
	})
}

func TestAMaskedValueIsNeverStaged(t *testing.T) {
	const script = `create table t (id integer primary key, email text, card bigint); create table u (email text primary key);
		insert into t values (1, 'ann@example.com', 4111111111111111); insert into u values ('ann@example.com')`
	mirrored(t, script, `{tables: [t, u], mask: {"*.email": hash, t.card: drop}}`, func(w mirror) {
		w.catchUp("t")
		w.change("insert into t values (2, 'bob@example.com', 4111111111111111); update u set email = 'bob@example.com'")
		w.wantQuery("select id from t join u using (email)", "2")
		w.run("alter table t rename email to mail; insert into t values (3, 'cy@example.com', 1)")
		w.wantLoadRefused("shop_t", api.Load{}, `column "email" was masked`)
		w.apply("t.card: drop", "t.card: drop, t.mail: redact")
		w.catchUp("t")
		w.wantQuery("select count(*), count(distinct mail) from t", "3 1")
		w.close()
		for _, secret := range []string{"@example.com", "4111111111111111"} {
			w.wantNowhere(secret)
		}
		w.reopen()
	})
}

func TestValuesAreExactOrStacked(t *testing.T) {
	const script = `create type mood as enum ('ok', 'glad'); create domain price as numeric(8,2); create domain cheap as price;
		create table t (id integer primary key, f8 float8, f4 real, wide numeric(30,12), bare numeric, huge numeric, ts timestamp, tz timestamptz, d date,
			tm time, m mood, p cheap, list integer[], b boolean, raw bytea, j json, jb jsonb, u uuid, span interval, cash money, c char(3))`
	const stacked = ""
	cases := [][3]string{
		{"f8", "NaN", "NaN"}, {"f8", "-Infinity", "-Infinity"}, {"f8", "0.30000000000000004", "0.30000000000000004"}, {"f4", "0.1", "0.1"},
		{"wide", "123456789012345678.123456789012", "123456789012345678.123456789012"}, {"wide", "NaN", stacked},
		{"bare", "1.5", "1.5000000000"}, {"huge", "1234567890123456789012345678901234567890.123456", "1234567890123456789012345678901234567890.123456"},
		{"ts", "2026-01-02 03:04:05.678901", "2026-01-02T03:04:05.678901Z"}, {"ts", "infinity", stacked}, {"ts", "0044-03-15 12:00 BC", stacked},
		{"tz", "1890-01-02 03:04:05+05:30", "1890-01-01T21:34:05Z"}, {"tz", "-infinity", stacked}, {"d", "0001-01-01 BC", stacked}, {"d", "2026-03-04", "2026-03-04"},
		{"tm", "23:59:59.999999", "23:59:59.999999"}, {"m", "glad", "glad"}, {"p", "1.5", "1.50"}, {"list", "{{1,NULL},{3,4}}", "{{1,NULL},{3,4}}"},
		{"b", "f", "false"}, {"raw", `\x00ff00`, "AP8A"}, {"raw", `\x`, `""`}, {"j", `"text"`, "text"}, {"jb", `[9007199254740993]`, `[9007199254740993]`},
		{"u", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, {"span", "1 mon 2 sec", "1 mon 00:00:02"},
		{"cash", "1234.5", "$1,234.50"}, {"c", "é", "é  "},
	}
	inserts := func(first int) (script string) {
		for i, c := range cases {
			script += fmt.Sprintf("; insert into t (id, %s) values (%d, '%s')", c[0], first+i, c[1])
		}
		return script
	}
	const oddSettings = `; do $$ begin execute format('alter database %1$I set datestyle = german; alter database %1$I set timezone = ''Asia/Kolkata'';
		alter database %1$I set bytea_output = escape; alter database %1$I set extra_float_digits = -5', current_database()); end $$`
	mirroredOnEach(t, script+inserts(0)+oddSettings, everything, func(w mirror) {
		w.catchUp("t")
		w.change(inserts(100))
		failing := 0
		for i, c := range cases {
			want := c[2] + "; " + c[2]
			if c[2] == stacked {
				want, failing = "", failing+2
			}
			w.wantQuery(fmt.Sprintf("select %s from t where id in (%d, %d)", c[0], i, 100+i), want)
		}
		w.equal("the stacked records", len(w.entries("shop_t")), failing)

		w.change("insert into t (id, bare) values (200, 1234567890123456789012345678901234567890.123456)")
		w.contains("the reason", w.entries("shop_t")[failing].Reason, `field "bare"`)
		w.change("update t set ts = null, tz = null, d = null, wide = null, bare = null")
		w.wantStack("shop_t", "")
		w.change(inserts(300) + "; delete from t where ts in ('infinity', '0044-03-15 12:00 BC') or tz = '-infinity' or d < '0001-01-01' or wide = 'NaN'")
		rows := w.ask("select count(*) from t")
		w.wantVerdict("t", rows+" "+rows)
	})
}

func TestPublishingATableDoesNotFailAMigration(t *testing.T) {
	mirrored(t, twoRows, everything, func(w mirror) {
		w.catchUp("t")
		w.run("create table u (id integer primary key, n integer)")
		migration := w.begin("create index on u (n)")
		defer w.serve()()
		w.await("publishing waits", func() bool {
			return w.ask("select pid from pg_locks where relation = 'u'::regclass and not granted") != ""
		})
		_, err := migration.Exec("alter table u drop constraint u_pkey; insert into u values (1, 1)")
		w.must(err)
		w.must(migration.Commit())
		w.await("it is paused", func() bool { return w.source("u").Pulling.State == "paused" })
		w.run("update u set n = 2")
	})
}

func TestATableThatHasGoneCanBeDropped(t *testing.T) {
	mirrored(t, twoRows+"; create table u (id integer primary key)", `{tables: ["*"]}`, func(w mirror) {
		w.catchUp("t")
		w.change("drop table u")
		w.contains("the problem", fmt.Sprint(w.source("u").Problem), "put it under the mirror's except")
		w.apply(`["*"]`, `["*"], except: [u]`)
		w.drop("shop_u", "u")
		w.change("delete from t where id = 1")
		w.wantRows("t", "2 b")
		w.equal("what is left out", w.leftOut(), "")
	})
}

// The log has neither the truncation of a partition, nor what happens to it while it is detached.
func TestChangesOfPartitionsBetweenTwoLooks(t *testing.T) {
	const script = `create table t (id integer primary key) partition by range (id); create table rest (like t including all);
		alter table t attach partition rest default; insert into t values (1), (2)`
	mirrored(t, script, "[t]", func(w mirror) {
		w.catchUp("t")
		w.change("alter table t detach partition rest; delete from rest where id = 1; alter table t attach partition rest default")
		w.wantRows("t", "2")
		w.run("create table tens partition of t for values from (10) to (20); insert into t values (10)")
		w.change("truncate tens")
		w.wantQuery("select count(*) from t where id = 10", "0")
	})
}

func TestAColumnThatIsNowReadAsTextIsCopiedAgain(t *testing.T) {
	mirrored(t, "create table t (n numeric primary key); insert into t values (1.5), ('NaN')", everything+"\nsources: {}", func(w mirror) {
		w.catchUp("t")
		w.rewrite("{}", "{shop_t: {types: {n: text}}}")
		w.drop("t")
		w.change("delete from t where n = 1.5")
		w.wantRows("t", "NaN")
	})
}
