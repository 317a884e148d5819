package conformance

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/api"
)

func (w mirror) notes() string { return fmt.Sprint(get[api.Status](w.world, "/v1/status").Notes) }

func TestMaskedRowsDoNotComeBackUnderAnotherTablesName(t *testing.T) {
	const script = twoRows + `; create table people (id integer primary key, email text); insert into people values (1, 'ann@example.com');
		create table visits (id integer primary key, email text) partition by range (id); create table old partition of visits default;
		insert into visits values (1, 'bob@example.com')`
	mirrored(t, script, `{tables: ["*"], mask: {people.email: hash, visits.email: drop}}`, func(w mirror) {
		w.catchUp("t")
		w.change("alter table people rename to clients; alter table visits detach partition old")
		w.wantRows("visits", "")
		w.wantLoadRefused("shop_clients", api.Load{}, `column "email" was masked while these rows were in public.people`, "give it a mask")
		w.apply("people.email: hash", "clients.email: redact")
		w.catchUp("clients")
		w.wantQuery("select id from clients", "1")
		w.contains("the cause", w.source("old").Problem.Cause, "were in public.visits")
		w.close()
		w.wantNowhere("@example.com")
		w.reopen()
		w.loadWith("shop_old", api.Load{Full: true})
		w.wantRows("old", "1 bob@example.com")
	})
}

func TestNamesThatAreNearlyAlike(t *testing.T) {
	stem := strings.Repeat("x", 62)
	script := fmt.Sprintf(`create table t (id integer primary key, v text, "v " text, "V" text); insert into t values (1, 'a', 'b', 'c');
		create table "t " (n integer); insert into "t " values (7); create table %s1 (n integer); create table %[1]s2 as select 2 as n;
		create schema a; create schema a_b; create table a.b_c as select 1 as n; create table a_b.c as select 2 as n`, stem)
	mirrored(t, script, `["*.*"]`, func(w mirror) {
		w.catchUp("t")
		w.wantRows("t", "1 a b c")
		w.wantRows("t_", "7")
		w.wantRows(stem+"2", "2")
		w.wantRows("a_b_c", "1")
		w.contains("the notes", w.notes(), "the tables a.b_c and a_b.c would both be read as")
	})
}

func TestANewTableDoesNotHoldUpTheOthers(t *testing.T) {
	const project = everything + `
stores: {totals: {kind: aggregate, key: [v]}}
transfers: {totals: {from: t, to: totals, rules: {v: v, n: {sum: id}}}}
`
	mirrored(t, twoRows, project, func(w mirror) {
		w.catchUp("t")
		w.change("create table totals (id integer primary key, day date); insert into t values (3, 'a')")
		w.wantRows("totals", "a 4; b 2")
		w.contains("the notes", w.notes(), "public.totals is left out")
		w.apply("kind: aggregate", "description: by v, kind: aggregate")

		w.run("create table prices (id integer primary key, price numeric); insert into t values (4, 'b')")
		loading := w.begin("lock table prices; insert into prices values (1, 1.5)")
		defer w.serve()()
		w.await("t goes on", func() bool { return w.selected("from totals") == "a 4; b 6" })
		w.must(loading.Commit())
		w.catchUp("prices")
		w.wantRows("prices", "1 1.5000000000")
	})
}
