package conformance

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/control"
	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

// shop is a world with a database to read, as the connection shop.
type shop struct {
	*world
	db sourcetest.Database
}

// eachShop runs a test on each kind of database, after the script that makes its tables.
func eachShop(t *testing.T, script, project string, test func(w shop)) {
	t.Helper()
	t.Parallel()
	sourcetest.Each(t, func(t *testing.T, db sourcetest.Database) {
		inShop(t, enginetest.Embedded(t), db, script, project, test)
	})
}

// oneShop is eachShop for one kind.
func oneShop(t *testing.T, kind, script, project string, test func(w shop)) {
	t.Helper()
	t.Parallel()
	inShop(t, enginetest.Embedded(t), sourcetest.New(t, kind), script, project, test)
}

func inShop(t *testing.T, site enginetest.Site, db sourcetest.Database, script, project string, test func(w shop)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	w := shop{&world{T: t, ctx: ctx, site: site}, db}
	defer w.close()
	db.Run("%s", script)
	w.open(fmt.Sprintf("connections: {shop: {url: %q}}\n%s", db.URL, project))
	test(w)
	w.checkInvariants()
}

// poll changes the database, and compares the number of records that the source t then stages.
func (w shop) poll(script string, records int64) {
	w.Helper()
	if script != "" {
		w.db.Run("%s", script)
	}
	loaded := w.loadWith("t", api.Load{})
	w.equal("the records after "+script, fmt.Sprint(loaded.Status, " ", loaded.Records, loaded.Error), fmt.Sprint("green ", records))
}

func (w shop) wantPaused(parts ...string) {
	w.Helper()
	w.wantLoadRefused("t", api.Load{}, parts...)
	w.equal("the state", w.status().Sources[0].Pulling.State, "paused")
}

const (
	stampedTable = "create table t (id integer primary key, v integer, ts STAMP)"
	keylessTable = "create table t (id integer, v integer, ts STAMP)"

	polledRows = `
sources: {t: {poll: {connection: shop, table: t, cursor: ts}}}
stores: {copy: {key: [id]}, log: {kind: append}}
transfers: {copy: {from: t, to: copy}, log: {from: t, to: log}}
`
	polledSums = `
sources: {t: {poll: {connection: shop, table: t, cursor: ts}}}
stores: {total: {key: [id]}, log: {kind: append}}
transfers: {total: {from: t, to: total, rules: {v: {sum: v}, ts: null}}, log: {from: t, to: log}}
`
)

func TestALateCommitStillArrives(t *testing.T) {
	eachShop(t, stampedTable, polledRows, func(w shop) {
		w.poll("", 0)
		w.poll("insert into t values (1, 1, '2026-01-01 08:00:00'), (3, 1, '2026-01-01 09:00:05')", 2)
		w.poll("insert into t values (2, 1, '2026-01-01 09:00:00')", 1)
		w.poll("update t set v = 2 where id = 1", 0) // far behind the cursor, and without a new stamp
		w.poll("update t set ts = '2026-01-01 09:01:00' where id = 1", 1)
		w.wantQuery("select id, v from copy", "1 2; 2 1; 3 1")
	})
}

func TestRowsThatShareAStampArriveOnce(t *testing.T) {
	const at = "'2026-01-01 09:00:00'"
	eachShop(t, keylessTable, strings.Replace(polledSums, "cursor: ts", "cursor: ts, overlap: 0s", 1), func(w shop) {
		w.poll("insert into t select i + 1, 10, "+at+" from NUMBERS(5) n", 5)
		w.poll("", 0)
		w.reopen()
		w.poll("insert into t values (1, 10, "+at+")", 1)
		w.poll("insert into t values (1, 10, "+at+")", 1) // equal to the last in every column
		w.reopen()
		w.poll("", 0)
		w.wantRows("total", "1 20; 2 10; 3 10; 4 10; 5 10; 6 10")
		w.wantQuery("select count(*) from log", "7")
	})
}

func TestAChangeUnderTheSameStampArrives(t *testing.T) {
	eachShop(t, stampedTable, polledRows, func(w shop) {
		w.poll("insert into t values (1, 5, '2026-01-01 09:00:00'), (2, 5, '2026-01-01 09:00:00')", 2)
		w.poll("update t set v = 6 where id = 1", 1)
		w.poll("update t set v = null where id = 1", 1)
		w.poll("update t set v = 5 where id = 1", 1)
		w.wantLog("copy", "id, v", "new 1 5; new 2 5 | before 1 5; after 1 6 | before 1 6; after 1 null | before 1 null; after 1 5")
	})
}

func TestACursorKeepsMicrosecondsAndZone(t *testing.T) {
	t.Parallel()
	project := "timezone: Asia/Kolkata" + strings.Replace(polledRows, "cursor: ts", "cursor: ts, overlap: 0s", 1)
	sourcetest.Each(t, func(t *testing.T, db sourcetest.Database) {
		kind, insert := "timestamptz", "insert into t values (%d, 0, '2026-01-01 04:00:00.00000%d-05:00')"
		if db.Kind == sourcetest.MariaDB {
			kind, insert = "timestamp(6) null", "set time_zone = '-05:00'; insert into t values (%d, 0, '2026-01-01 04:00:00.00000%d')"
		}
		inShop(t, enginetest.Embedded(t), db, strings.Replace(stampedTable, "STAMP", kind, 1), project, func(w shop) {
			w.poll(fmt.Sprintf(insert, 1, 5), 1)
			w.reopen()
			w.poll(fmt.Sprintf(insert, 2, 4), 0)
			w.poll(fmt.Sprintf(insert, 3, 6), 1)
			w.wantQuery("select id, ts from log", "1 2026-01-01T14:30:00.000005+05:30; 3 2026-01-01T14:30:00.000006+05:30")
		})
	})
}

func TestFutureAndMissingStampsLoseNothing(t *testing.T) {
	eachShop(t, stampedTable, polledRows, func(w shop) {
		now := time.Now().UTC().Format(time.DateTime)
		w.poll("insert into t values (1, 1, '2999-01-01 00:00:00'), (2, 1, null), (3, 1, '2026-01-01 09:00:00')", 3)
		w.poll("insert into t values (4, 1, '2026-01-01 09:00:01'), (5, 1, null)", 2)
		w.poll("insert into t values (6, 1, '"+now+"')", 1)
		w.poll("update t set v = 2 where id < 3", 2)
		w.poll("", 0)
		w.wantQuery("select count(*), sum(v) from copy", "6 8")
	})
}

func TestDatesAndNumbersAreCursors(t *testing.T) {
	const table = "create table t (id integer primary key, v decimal(10,2), ts date)"
	eachShop(t, table, polledRows, func(w shop) {
		w.poll("insert into t values (5000, 1.5, '2026-01-02'), (1, 1, '2025-01-01')", 2)
		w.poll("insert into t values (4999, 1, '2026-01-01')", 1) // from just before midnight
		w.reopen("cursor: ts", "cursor: id")
		w.wantPaused(`its position is one of cursor ts`, "freshet load t --full")
		w.equal("a full load", w.loadWith("t", api.Load{Full: true}).Records, int64(3))
		w.poll("insert into t values (9000, 1, null)", 1)
		w.poll("insert into t values (4500, 1, null)", 1) // far back, but within minutes
		w.reopen("cursor: id", "cursor: v, overlap: 0")
		w.loadWith("t", api.Load{Full: true})
		w.poll("insert into t values (2, 1.75, null), (3, 0.5, null)", 1)
		w.wantQuery("select id from log", "1; 2; 4500; 4999; 5000; 9000")
	})
}

func TestACursorThatStartsAgainIsReported(t *testing.T) {
	eachShop(t, stampedTable, strings.Replace(polledRows, "cursor: ts", "cursor: id, overlap: 10", 1), func(w shop) {
		w.poll("insert into t (id) values (1), (500)", 2)
		w.poll("delete from t", 0)
		w.poll("insert into t (id) values (501)", 1)
		w.poll("delete from t", 0)
		w.db.Run("insert into t (id) values (2)")
		w.wantPaused(`cursor "id" has gone back`, "freshet load t --full")
		w.db.Run("insert into t (id) values (600)")
		w.reopen()
		w.wantPaused("has gone back")
		w.loadWith("t", api.Load{Full: true})
		w.poll("insert into t (id) values (601)", 1)
		w.wantQuery("select id from copy", "2; 600; 601")
	})
}

func TestAClockThatIsSetBackBehindTheCursorIsReported(t *testing.T) {
	eachShop(t, stampedTable, polledRows, func(w shop) {
		w.poll("insert into t values (1, 1, '2026-01-01 08:00:00')", 1)
		w.close()
		fast := time.Now().AddDate(1, 0, 0).UnixMicro()
		db, err := control.OpenSQLite(w.ctx, filepath.Join(w.site.Dir, ".freshet", "control.sqlite"))
		w.must(err)
		w.must(errors.Join(db.Write(w.ctx, func(tx control.Tx) error {
			_, err := tx.Exec(w.ctx, "update streams set source_position = json_set(source_position, $1, $3, $2, $3)", "$.floor", "$.clock", fast)
			return err
		}), db.Close()))
		w.db.Run("insert into t values (2, 1, '2026-01-01 09:00:00')")
		w.reopen()
		w.wantPaused("clock has been set back", "freshet load t --full")
		w.loadWith("t", api.Load{Full: true})
		w.poll("insert into t values (3, 1, '2026-01-01 10:00:00')", 1)
		w.wantQuery("select id from copy", "1; 2; 3")
	})
}

func TestWithoutDataCopiesNothing(t *testing.T) {
	script := stampedTable + "; insert into t values (1, 1, '2026-01-01 08:00:00'), (2, 1, '2026-01-01 09:00:00'), (3, 1, null), (4, 1, '2999-01-01')"
	eachShop(t, script, strings.Replace(polledRows, "cursor: ts}", "cursor: ts}, init: without_data", 1), func(w shop) {
		w.poll("", 0)
		w.poll("insert into t values (5, 1, '2026-01-01 08:59:00'); update t set v = 2 where id = 2", 2)
		w.wantQuery("select id, v from copy", "2 2; 5 1")
		w.loadWith("t", api.Load{Full: true})
		w.wantQuery("select count(*) from log", "5")
	})
}

func TestAFullExtractionSeesDeletes(t *testing.T) {
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		inShop(t, site, sourcetest.New(t, sourcetest.SQLite), keylessTable, strings.Replace(polledSums, ", cursor: ts", "", 1), func(w shop) {
			w.poll("insert into t (id, v) values (1, 5), (1, 5), (2, 7)", 3)
			w.poll("", 3)
			w.wantRows("total", "1 10; 2 7")
			w.poll("delete from t where id = 2", 2)
			w.wantQuery("select id, v from log", "1 5; 1 5")
			w.reopen("table: t", "table: t, cursor: ts")
			w.poll("", 2)
			w.poll("", 0)
			w.wantRows("total", "1 10")
			w.db.Run("delete from t")
			w.loadWith("t", api.Load{Full: true})
			w.wantRows("total", "")
			w.wantRows("log", "")
		})
	})
}

func TestAQueryIsPolledThroughMasks(t *testing.T) {
	const project = `
sources:
  t:
    poll:
      connection: shop
      cursor: id
      query: |
        select t.id, v * 2 as twice, name, card from t join people p on p.id = t.id where name <> '?' -- why not
    key: [id]
    mask: {name: redact, card: drop}
stores: {copy: {key: [id]}}
transfers: {copy: {from: t, to: copy}}
`
	script := stampedTable + `; create table people (id integer, name varchar(20), card varchar(20));
		insert into t values (1, 4, null); insert into people values (1, 'Annabelle', '4111111111')`
	eachShop(t, script, project, func(w shop) {
		w.poll("", 1)
		w.poll("update t set v = 5", 1)
		w.wantRows("copy", "1 10 ***")
		w.wantNowhere("Annabelle")
		w.wantNowhere("4111111111")
	})
}

func TestPollingFollowsColumns(t *testing.T) {
	const rows = "; insert into t values (1, 1, '2026-01-01 08:00:00'), (2, 1, '2026-01-01 09:00:00')"
	eachShop(t, stampedTable+rows, polledRows, func(w shop) {
		w.poll("", 2)
		w.poll("alter table t add column note varchar(10)", 0)
		w.poll("alter table t add column tier integer default 4", 2)
		w.wantQuery("select id, note, tier from copy", "1 null 4; 2 null 4")
		w.poll("alter table t rename column v to w", 2)
		w.wantQuery("select id, w from copy", "1 1; 2 1")

		w.db.Run("alter table t rename column ts to changed")
		w.wantPaused(`cursor names "ts"`)
		w.poll("alter table t rename column changed to ts", 0)
		w.db.Run("alter table t rename to gone")
		w.wantPaused(`has no table "t"`)
		w.reopen()
		w.wantQuery("select count(*) from copy", "2")
		w.poll("alter table gone rename to t; update t set w = 3 where id = 2", 1)
	})
}

func TestChangedColumnsDoNotCountRowsTwice(t *testing.T) {
	eachShop(t, keylessTable, polledSums, func(w shop) {
		w.poll("insert into t values (1, 5, '2026-01-01 09:00:00')", 1)
		w.poll("alter table t add column tier integer default 4", 0)
		w.poll("", 0)
		w.db.Run("alter table t drop column tier")
		w.wantPaused("lost a column", "--full")
		w.loadWith("t", api.Load{Full: true})
		w.wantQuery("select v from total", "5")
	})
}

func TestTheWindowIsBounded(t *testing.T) {
	script := stampedTable + "; insert into t select i, 1, '2026-01-01 09:00:00' from NUMBERS(70000) n"
	oneShop(t, sourcetest.SQLite, script, "limits: {poll_window: 69999}"+polledRows, func(w shop) {
		w.wantPaused("more than 69999 rows", "limits.poll_window")
		w.poll("update t set ts = '2025-01-01' where id = 1", 70000)
		w.poll("update t set v = 2 where id % 1000 = 0", 70)
		w.wantQuery("select count(*), sum(v) from copy", "70000 70070")
	})
}

func TestAWidenedColumnCountsNoRowTwice(t *testing.T) {
	oneShop(t, sourcetest.Postgres, "create table t (id integer, v numeric(6,1), ts STAMP)", polledRows, func(w shop) {
		w.poll("insert into t values (1, 1.5, '2026-01-01 09:00:00')", 1)
		w.poll("alter table t alter v type numeric(12,3), alter id type bigint; insert into t values (1, 0.125, '2026-01-01 09:00:00')", 1)
		w.wantQuery("select v from log", "0.125; 1.500")
	})
}

func TestWhatIsUndoneOrErasedIsNotPolledAgain(t *testing.T) {
	oneShop(t, sourcetest.SQLite, stampedTable, polledRows+"chains: {nightly: {steps: [load: t]}}", func(w shop) {
		w.poll("insert into t values (1, 1, '2026-01-01 09:00:00')", 1)
		w.poll("insert into t values (2, 1, '2026-01-01 09:00:00')", 1)
		w.undo("s-t-2")
		w.erase("copy", "id = 1")
		w.db.Run("insert into t values (3, 1, '2026-01-01 09:00:00')")
		w.wantChain("nightly", "green")
		w.wantQuery("select id from copy", "3")
		whole := w.project
		w.open("")
		w.drop("source/t", "store/copy", "store/log")
		w.open(whole)
		w.poll("", 3)
	})
}

func TestPollingMistakes(t *testing.T) {
	oneShop(t, sourcetest.SQLite, "create table t (id integer, v integer, ts STAMP, name text); insert into t (name) values ('a')", polledSums, func(w shop) {
		for _, mistake := range [][]string{
			{"table: t", "table: tt", `connection "shop" has no table "tt"; did you mean "t"?`},
			{"table: t", "query: select nope from t", "no such column: nope"},
			{"table: t", "query: delete from t", "the database says"},
			{"cursor: ts", "cursor: name", "has to be a timestamp, a date or a number"},
			{"cursor: ts", "cursor: id, overlap: 5m", "is not a whole number"},
			{", cursor: ts}", "}, init: without_data", "without a cursor there is none"},
			{
				", cursor: ts}}", "}}, web: {push: {}, fields: {id: bigint, v: bigint}}",
				"transfers: {", "transfers: {web: {from: web, to: total, rules: {v: {sum: v}}}, ", `would lose what transfer "web" adds`,
			},
		} {
			sound := w.project
			w.write(w.edited(mistake[:len(mistake)-1]...))
			w.wantRefusal("/v1/apply", nil, mistake[len(mistake)-1])
			w.project = sound
		}
	})
}
