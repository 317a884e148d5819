package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/daemon"
	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

// mirror is a world that reads the log of a PostgreSQL database, as the connection shop.
type mirror struct {
	*world
	db sourcetest.Database
}

const everything = `["public.*"]`

// mirrored runs a test after the script that makes its tables. The project is the value of mirror, and then any objects.
func mirrored(t *testing.T, script, project string, test func(w mirror)) {
	t.Helper()
	t.Parallel()
	inMirror(t, enginetest.Embedded(t), script, project, test)
}

// mirroredOnEach is for tests in which the engine plays a part.
func mirroredOnEach(t *testing.T, script, project string, test func(w mirror)) {
	t.Helper()
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) { inMirror(t, site, script, project, test) })
}

func inMirror(t *testing.T, site enginetest.Site, script, project string, test func(w mirror)) {
	t.Helper()
	inDatabase(t, sourcetest.New(t, sourcetest.Postgres), site, script, project, test)
}

func inDatabase(t *testing.T, db sourcetest.Database, site enginetest.Site, script, project string, test func(w mirror)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	w := mirror{&world{T: t, ctx: ctx, site: site}, db}
	defer w.close()
	w.run(script)
	w.open(fmt.Sprintf("connections:\n  shop:\n    url: %q\n    mirror: %s\n", w.db.URL, project))
	test(w)
	w.checkInvariants()
}

func (w mirror) run(script string) {
	w.Helper()
	w.db.Run("%s", script)
}

// change runs a script as one transaction, and returns once the table t is in step.
func (w mirror) change(script string) {
	w.Helper()
	w.run(script)
	w.catchUp("t")
}

func (w mirror) catchUp(table string) {
	w.Helper()
	loaded := w.loadWith("shop_"+table, api.Load{})
	w.equal("the load of "+table, loaded.Status+loaded.Error, "green")
}

// serve reads the stream in real time, until the function that it gives is called.
func (w mirror) serve() (stop func()) {
	w.pause()
	ctx, cancel := context.WithCancel(w.ctx)
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- w.app.Serve(ctx, app.Listening{HTTP: "127.0.0.1:0"}, func(string) { close(ready) }) }()
	<-ready
	return func() {
		cancel()
		w.must(<-ended)
	}
}

// await is for what a session does on a timer.
func (w mirror) await(what string, holds func() bool) {
	w.Helper()
	for !holds() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-w.ctx.Done():
			w.Fatalf("waited in vain until %s: %+v", what, w.status())
		}
	}
}

func (w mirror) begin(script string) *sql.Tx {
	w.Helper()
	tx, err := w.db.BeginTx(w.ctx, nil)
	w.must(err)
	_, err = tx.Exec(script)
	w.must(err)
	return tx
}

func (w mirror) ask(query string) (answer string) {
	w.Helper()
	w.must(w.db.QueryRow("select coalesce(string_agg(v::text, '; ' order by v::text), '') from (" + query + ") q (v)").Scan(&answer))
	return answer
}

func (w mirror) source(table string) daemon.SourceStatus {
	w.Helper()
	all := w.status().Sources
	if i := slices.IndexFunc(all, func(s daemon.SourceStatus) bool { return s.Name == "shop_"+table }); i >= 0 {
		return all[i]
	}
	return daemon.SourceStatus{Pulling: &daemon.Pulling{}}
}

// wantCopies compares how often all of a table's rows have been staged.
func (w mirror) wantCopies(table string, want int) {
	w.Helper()
	log, copies := w.app.Transfers().Staging, 0
	for after := int64(0); ; copies++ {
		full, err := log.FullRequestAfter(w.ctx, "shop_"+table, after)
		if w.must(err); full.Number == 0 {
			break
		}
		after = full.LastPackage
	}
	w.equal("the full loads of "+table, copies, want)
}

const (
	twoRows  = "create table t (id integer primary key, v text); insert into t values (1, 'a'), (2, 'b')"
	ownSlots = "select slot_name from pg_replication_slots where database = current_database()"
	// long is 20,000 characters that do not compress.
	long = "(select string_agg(md5(i::text), '') from generate_series(1, 625) i)"
)

func TestAMirrorFollowsItsTables(t *testing.T) {
	const script = twoRows + `; create schema sales; create table sales."Order Lines" ("Order" integer, line integer, "_mode" text, primary key (line, "Order"));
		insert into sales."Order Lines" values (7, 1, 'x'); create table secret (id integer primary key); create view v as select 1`
	mirroredOnEach(t, script, `{tables: ["*.*"], except: [secret], prefix: m_}`, func(w mirror) {
		w.equal("before the first copy", w.source("t").Pulling.State, "copying")
		w.catchUp("t")
		w.wantRows("m_t", "1 a; 2 b")
		w.wantRows(`"m_sales_Order_Lines"`, "7 1 x")
		w.equal("the stores", len(w.status().Stores), 2)

		w.change(`insert into t values (3, ''), (4, null), (5, '\N'); update t set v = 'c' where id = 1; delete from t where id = 2`)
		w.wantRows("m_t", `1 c; 3 ""; 4 null; 5 \N`)
		w.reopen()
		w.change(`update sales."Order Lines" set line = 2`)
		w.wantRows(`"m_sales_Order_Lines"`, "7 2 x")
		w.wantLog("m_t", "id", "new 1; new 2 | before 1; reverse 2; after 1; new 3; new 4; new 5")
		w.wantCopies("t", 1)
		w.equal("the state", w.source("t").Pulling.State, "current")
	})
}

func TestALargeValueSurvivesAnUpdateOfAnotherColumn(t *testing.T) {
	const table = "create table t (id integer primary key, n integer, v text); insert into t select 1, 0, " + long
	for _, identity := range []string{"default", "full"} {
		t.Run(identity, func(t *testing.T) {
			mirroredOnEach(t, table+"; alter table t replica identity "+identity, everything, func(w mirror) {
				w.catchUp("t")
				w.change("update t set n = 1; insert into t select 2, 0, " + long + "; update t set n = 2 where id = 2")
				w.change("update t set id = 3 where id = 1; update t set n = 4 where id = 3")
				w.change("update t set id = 1 where id = 2")
				w.wantQuery("select id, n, length(v), md5(v) from t", w.ask("select concat_ws(' ', id, n, 20000, md5(v)) from t"))
				w.wantQuery("select id, n from t", "1 2; 3 4")
			})
		})
	}
}

func TestADeleteCarriesOnlyItsKey(t *testing.T) {
	const project = everything + `
sources:
  shop_t: {fields: {id: integer, v: {type: text, required: true}}}
transfers:
  shop_t: {filter: v <> 'x', checks: {short: length(v) = 1}}
`
	mirroredOnEach(t, twoRows, project, func(w mirror) {
		w.catchUp("t")
		w.change("delete from t where id = 1; update t set id = 5 where id = 2; insert into t values (6, 'c'), (7, 'x')")
		w.wantRows("t", "5 b; 6 c")
		w.change("update t set v = 'x' where id = 6")
		w.wantRows("t", "5 b")
		w.wantStack("shop_t", "")
	})
}

func TestATableWithoutAKeyIsMirroredAsInserts(t *testing.T) {
	const script = `create table t (n integer); create table whole (n integer); alter table whole replica identity full;
		create table later (n integer primary key deferrable); create table hidden (n integer primary key); alter table hidden replica identity nothing;
		create table parted (n integer) partition by range (n); create table part partition of parted default; alter table parted replica identity full;
		create table named (n integer, m integer); alter table named replica identity full; create unlogged table quick (n integer primary key)`
	mirroredOnEach(t, script, everything+"\nsources: {shop_named: {key: [n]}}", func(w mirror) {
		w.catchUp("t")
		for _, table := range []string{"t", "whole", "later", "hidden", "parted", "named"} {
			w.change(strings.ReplaceAll("insert into T (n) values (1), (2); update T set n = 3 where n = 1; delete from T where n = 2", "T", table))
			w.contains("the note on "+table, strings.Join(w.source(table).Pulling.Notes, ""), "inserts arrive")
			if table != "named" {
				w.wantRows(table, "1; 2")
			}
		}
		w.wantRows("named", "3 null")
		w.change("truncate t; insert into t values (9)")
		w.wantRows("t", "9")
		w.contains("the notes", w.notes(), "public.quick is left out: public.quick is unlogged")
	})
}

func TestTruncateWithinATransaction(t *testing.T) {
	mirroredOnEach(t, twoRows, everything, func(w mirror) {
		w.catchUp("t")
		w.change("insert into t values (3, 'c'); truncate t; insert into t values (4, 'd'), (5, 'e'), (6, 'f'); delete from t where id = 5; update t set id = 7 where id = 6")
		w.wantRows("t", "4 d; 7 f")
		w.change("truncate t")
		w.wantLog("t", "id", "new 1; new 2 | reverse 1; reverse 2; new 4; new 7 | reverse 4; reverse 7")
	})
}

func TestAStackedRecordDoesNotOutliveATruncation(t *testing.T) {
	mirroredOnEach(t, twoRows, everything+"\ntransfers: {shop_t: {checks: {short: length(v) = 1}}}", func(w mirror) {
		w.catchUp("t")
		w.change("insert into t values (3, 'long'), (4, 'long')")
		w.change("update t set v = 'd' where id = 4")
		w.wantStack("shop_t", "3 failed")
		w.change("truncate t")
		w.reopen("length(v) = 1", "length(v) > 0")
		w.retry("shop_t")
		w.wantRows("t", "")
	})
}

func TestAPartitionedTableIsOneStore(t *testing.T) {
	const script = `create table t (id integer, region text, v text, primary key (id, region)) partition by list (region);
		create table eu partition of t for values in ('eu'); create table rest partition of t default;
		insert into t values (1, 'eu', 'a'), (2, 'asia', 'b')`
	mirrored(t, script, everything, func(w mirror) {
		same := func(script string, copies int) {
			w.Helper()
			w.change(script)
			w.wantRows("t", w.ask("select concat_ws(' ', id, region, v) from t"))
			w.wantCopies("t", copies)
		}
		same("select", 1)
		same("create table us partition of t for values in ('us'); insert into t values (3, 'us', 'c'); update t set region = 'us' where id = 1", 1)
		same(`create table asia (v text, region text not null, id integer not null);
			with moved as (delete from rest returning *) insert into asia select v, region, id from moved;
			alter table t attach partition asia for values in ('asia')`, 2)
		same("update asia set v = 'z'", 2)
		same("truncate us", 3)
		same("alter table t detach partition asia; drop table asia", 4)
		w.run("create table brief partition of t for values in ('mars'); insert into t values (9, 'mars', 'm')")
		same("drop table brief", 5)
		w.equal("the stores", len(w.status().Stores), 1)
	})
}

func TestAGeneratedColumnIsLeftOutWithAMessage(t *testing.T) {
	const script = `create table t (id integer primary key, twice integer generated always as (2 * n) stored, n integer); insert into t (id, n) values (1, 1);
		create table whole (like t including all); alter table whole replica identity full; insert into whole (id, n) values (1, 1)`
	mirrored(t, script, everything, func(w mirror) {
		w.catchUp("t")
		w.change("update t set n = 2; update whole set n = 2")
		w.wantRows("t", "1 2")
		w.contains("the notes", fmt.Sprint(w.source("t").Pulling.Notes), `column "twice" is left out`)
	})
}

func TestTransactionsArriveInTheOrderOfTheirCommits(t *testing.T) {
	mirrored(t, twoRows, everything, func(w mirror) {
		w.catchUp("t")
		a := w.begin("insert into t values (3, 'early')")
		w.change("insert into t values (4, 'late')")
		w.wantQuery("select id from t", "1; 2; 4")
		w.reopen()
		w.must(a.Commit())
		w.catchUp("t")
		w.wantQuery("select id from t", "1; 2; 3; 4")
	})
}

func TestACopyWaitsForTheWritersFromBeforeIt(t *testing.T) {
	const script = twoRows + "; create table later (id integer primary key, n integer); create table log (n integer); insert into later values (1, 0)"
	mirrored(t, script, "[t]", func(w mirror) {
		waitsFor := func(table, what string) func() bool {
			return func() bool { c := w.source(table).Pulling.Copy; return c != nil && strings.Contains(c.Waiting, what) }
		}
		early := w.begin("update t set v = 'early' where id = 1")
		defer w.serve()()
		w.await("the slot waits", waitsFor("t", "transactions that are open"))
		w.must(early.Commit())
		w.catchUp("t")
		w.wantRows("t", "1 early; 2 b")

		early = w.begin("update later set n = 1; insert into log values (1)")
		w.apply("[t]", "[t, later, log]")
		w.await("the copy waits", waitsFor("later", "the open transaction of process"))
		w.change("update t set v = 'goes on' where id = 2; insert into later values (2, 0); insert into log values (2)")
		w.wantRows("t", "1 early; 2 goes on")
		_, err := early.Exec("insert into later values (3, 0); insert into log values (3)")
		w.must(err)
		w.must(early.Commit())
		w.run("insert into log values (4)")
		w.catchUp("later")
		w.catchUp("log")
		w.wantRows("later", "1 1; 2 0; 3 0")
		w.wantRows("log", "1; 2; 3; 4")
	})
}

// A table without a key shows a change that is taken twice, as well as one that is missed.
func TestCopiesMeetTheStreamExactly(t *testing.T) {
	const script = `create table t (n integer, pad char(1800) default 'x'); alter table t alter pad set storage plain;
		insert into t select generate_series(1, 20000); create sequence numbers start 20001`
	mirrored(t, script, everything+"\nsources: {shop_t: {fields: {n: integer}}}", func(w mirror) {
		writing, stop := context.WithCancel(w.ctx)
		written := make(chan error)
		for range 2 {
			go func() {
				var err error
				for err == nil && writing.Err() == nil {
					_, err = w.db.Exec("insert into t select nextval('numbers') from pg_sleep(0.001)")
				}
				written <- err
			}()
		}
		defer w.serve()()
		for range 3 {
			post[api.Loaded](w.world, "/v1/sources/shop_t/load", api.Load{Full: true})
			w.wantQuery("select count(*) - count(distinct n), count(*) >= max(n) - 2 from t", "0 true")
		}
		stop()
		w.must(<-written)
		w.must(<-written)
		w.catchUp("t")
		w.wantQuery("select count(*), sum(n) from t", w.ask("select count(*) || ' ' || sum(n) from t"))
	})
}

func TestTheSlotKeepsUpWhileTheMirroredTablesAreQuiet(t *testing.T) {
	mirrored(t, twoRows+"; create table busy (n integer)", "[t]", func(w mirror) {
		defer w.serve()()
		w.catchUp("t")
		w.run("insert into busy select generate_series(1, 10000)")
		end, now := w.ask("select pg_current_wal_lsn()"), time.Now()
		w.await("the slot has passed the writes", func() bool { return w.ask(ownSlots+" and confirmed_flush_lsn >= '"+end+"'") != "" })
		w.await("the mirror is fresh", func() bool { return w.query("from t").FreshAsOf.After(now) })
		w.equal("the retained log is known", w.source("t").Pulling.RetainedLog != nil, true)
	})
}

func TestAGapIsReportedAndMendedOnlyWhenAsked(t *testing.T) {
	const onSlot = "select %s from (" + ownSlots + ") s"
	for name, damage := range map[string]string{
		"is gone":                      fmt.Sprintf(onSlot, "pg_drop_replication_slot(slot_name)"),
		"ahead of the stored position": fmt.Sprintf(onSlot, "pg_drop_replication_slot(slot_name), pg_create_logical_replication_slot(slot_name, 'pgoutput')"),
		"dropped or altered":           "do $$ begin execute (select 'drop publication ' || min(pubname) from pg_publication); end $$",
	} {
		t.Run(name, func(t *testing.T) {
			mirrored(t, twoRows+"; create table u (id integer primary key); insert into u values (1)", everything, func(w mirror) {
				w.catchUp("t")
				w.await("the slot is free", func() bool { return w.ask(ownSlots+" and active") == "" })
				w.run("delete from t where id = 1; update u set id = 2")
				w.run(damage)
				w.wantLoadRefused("shop_t", api.Load{}, "there is a gap", name, "freshet load --full shop_t")
				defer w.serve()()
				w.await("it is red", func() bool { return w.source("u").Pulling.State == "red" })
				w.wantRows("t", "1 a; 2 b")

				w.loadWith("shop_t", api.Load{Full: true})
				w.wantRows("t", "2 b")
				w.wantRows("u", "2")
				w.run("insert into u values (3)")
				w.await("real time goes on", func() bool { return w.selected("from u") == "2; 3" })
			})
		})
	}
}

func TestACapturedTableCanBeginWithoutData(t *testing.T) {
	mirrored(t, twoRows, everything+"\nsources: {shop_t: {init: without_data}}", func(w mirror) {
		w.catchUp("t")
		w.change("insert into t values (3, 'c')")
		w.wantRows("t", "3 c")
		w.run("alter table t add n integer default 4")
		w.wantLoadRefused("shop_t", api.Load{}, `column "n" was added with values`, "freshet load --full shop_t")
		w.reopen()
		w.equal("the state", w.source("t").Pulling.State, "paused")
		w.loadWith("shop_t", api.Load{Full: true})
		w.wantRows("t", "1 a 4; 2 b 4; 3 c 4")
	})
}

func TestOneTableIsStoppedWhileTheOthersRun(t *testing.T) {
	mirrored(t, twoRows+"; create table u (id integer primary key)", everything, func(w mirror) {
		defer w.serve()()
		w.catchUp("t")
		w.realtime(false, "shop_u")
		w.change("insert into u values (1); delete from t where id = 1")
		w.wantRows("t", "2 b")
		w.wantRows("u", "")
		w.realtime(true, "shop_u")
		w.wantRows("u", "1")
		w.wantCopies("u", 1)
		_ = w.refused("/v1/requests/s-shop_u-1/undo", struct{}{}, "freshet load shop_u --full")
	})
}

func TestDropRemovesWhatWasCreatedInTheSource(t *testing.T) {
	const published = "select tablename from pg_publication_tables"
	mirrored(t, twoRows+"; create table u (id integer primary key)", "[t, u]", func(w mirror) {
		w.catchUp("t")
		w.equal("the published tables", w.ask(published), "t; u")
		w.refusesDrop("shop", "is being read")
		w.apply("[t, u]", "[t]")
		w.change("insert into u values (1)")
		w.equal("the published tables", w.ask(published), "t")
		w.apply("[t]", "[t, u]")
		w.catchUp("u")
		w.wantRows("u", "1")

		w.apply("    mirror: [t, u]", "")
		w.contains("the notes", w.notes(), "freshet drop connection/shop")
		w.drop("shop")
		w.equal("what is left", w.ask(ownSlots+" union all select pubname from pg_publication"), "")
		w.run("insert into u values (2)")
		w.apply("\n\n", "\n    mirror: [t, u]\n")
		w.catchUp("u")
		w.wantRows("u", "1; 2")

		w.apply("    mirror: [t, u]", "")
		w.drop("shop_t")
		w.equal("a slot for the other source", w.ask(ownSlots) != "", true)
		w.drop("shop_u")
		w.equal("what is left", w.ask(ownSlots+" union all select pubname from pg_publication"), "")
	})
}

func TestAMirroredStoreIsDroppedAfterItsCopyWasPruned(t *testing.T) {
	mirrored(t, twoRows, everything, func(w mirror) {
		w.catchUp("t")
		w.equal("the pruned records", w.pruneIn(8*oneDay).Staged, int64(2))
		w.change("insert into t values (3, 'c')")
		w.drop("t")
		w.contains("the problem", fmt.Sprint(w.transfer("shop_t").Problem), "freshet load shop_t --full")
		w.loadWith("shop_t", api.Load{Full: true})
		w.wantRows("t", "1 a; 2 b; 3 c")
	})
}

func TestTheWarehouseCanBeInTheMirroredDatabase(t *testing.T) {
	t.Parallel()
	enginetest.NotOnCitus(t)
	db := sourcetest.New(t, sourcetest.Postgres)
	inDatabase(t, db, enginetest.Site{Dir: t.TempDir(), URL: db.URL}, twoRows+"; create view m_v as select 42", `{tables: ["*.*"], prefix: m_}`, func(w mirror) {
		w.catchUp("t")
		w.change("delete from t where id = 1; create table v (id integer primary key)")
		w.wantRows("m_t", "2 b")
		w.equal("the user's view", w.ask("select * from m_v"), "42")
		w.contains("the notes", w.notes(), `public.v is left out: store "m_v": the warehouse's database has a table or view of that name`)
		w.equal("the stores", len(w.status().Stores), 1)
	})
}

func TestARedTableIsLeftBehindByTheOthers(t *testing.T) {
	const project = everything + "\ntransfers: {shop_u: {checks: {small: id < 10}, errors: {mode: stop}}}"
	mirroredOnEach(t, twoRows+"; create table u (id integer primary key)", project, func(w mirror) {
		w.catchUp("t")
		w.change("insert into u values (1), (10); delete from t where id = 1")
		w.change("insert into u values (2); insert into t values (3, 'c')")
		w.equal("the state", w.transfer("shop_u").State, "red")
		w.wantRows("t", "2 b; 3 c")
		w.wantRows("u", "")
		w.discard("shop_u", w.entries("shop_u")[slices.IndexFunc(w.entries("shop_u"), func(e api.Entry) bool { return e.State == "failed" })].ID)
		w.release("t-shop_u-2")
		w.wantRows("u", "1; 2")
	})
}

// A copy that has ended waits a little for the others before it is staged.
func TestATruncationOvertakesACopyThatHasEnded(t *testing.T) {
	mirrored(t, twoRows+"; create table u (id integer primary key); create table first (id integer primary key)", "[first]", func(w mirror) {
		defer w.serve()()
		w.catchUp("first")
		writer := w.begin("insert into u values (1)")
		w.apply("[first]", "[first, t, u]")
		w.await("t has been read", func() bool { c := w.source("t").Pulling.Copy; return c == nil || c.Rows == 2 })
		w.run("truncate t; insert into t values (3, 'c')")
		w.must(writer.Commit())
		w.catchUp("t")
		w.wantRows("t", "3 c")
	})
}

func TestTablesThatAreWrittenAlikeAreLeftOutWithANote(t *testing.T) {
	const script = twoRows + `; create schema "d.e"; create schema d; create table "d.e".f (n integer); create table d."e.f" (n integer)`
	mirrored(t, script, `["*.*"]`, func(w mirror) {
		w.catchUp("t")
		w.contains("the notes", fmt.Sprint(get[api.Status](w.world, "/v1/status").Notes), "two tables are written d.e.f")
	})
}

// A backlog of this much log is fetched by a query. A table without a key would show a change that is taken twice.
func TestALargeBacklogMeetsTheStreamExactly(t *testing.T) {
	mirrored(t, "create table t (n integer, raw bytea); create table busy (n integer)", "[t]", func(w mirror) {
		w.catchUp("t")
		for round := range 2 {
			spanning := w.begin(fmt.Sprint("insert into t values (", 10*round, ")"))
			for n := 1; n <= 6; n++ {
				w.run(fmt.Sprint(`insert into t values (`, 10*round+n, `, '\x00ff'); select pg_switch_wal()`))
			}
			w.catchUp("t")
			w.must(spanning.Commit())
		}
		for range 6 {
			w.run("insert into busy values (1); select pg_switch_wal()")
		}
		w.change("alter table t add m integer; insert into t values (20, null, 1)")
		w.wantQuery("select count(*), count(distinct n), count(raw), count(m) from t", "15 15 12 1")
		w.wantCopies("t", 1)
	})
}
