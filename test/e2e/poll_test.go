package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/daemon"
	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

// reading makes a project whose connection shop is a database.
func reading(t *testing.T, url, yaml string) *project {
	t.Helper()
	p := newProject(t, enginetest.Site{Dir: t.TempDir()}, "connections: {shop: {url: \"${SHOP_URL}\"}}\n"+yaml)
	p.env = append(p.env, "SHOP_URL="+url)
	return p
}

func (s *server) await(sql, rows string) {
	s.t.Helper()
	eventually(s.t, sql+" gives "+rows, func() bool { return strings.Contains(s.ask(sql).body, `"rows":`+rows) })
}

func TestPolledRowsCountOnceThroughKills(t *testing.T) {
	const yaml = `
sources:
  events: {poll: {connection: shop, table: events, cursor: ts, every: 10ms}}
  kinds: {poll: {connection: shop, table: kinds, every: 10ms}}
stores: {total: {kind: aggregate, key: [kind]}, names: {key: [id]}}
transfers:
  total: {from: events, to: total, rules: {v: {sum: v}}}
  names: {from: kinds, to: names}
`
	t.Parallel()
	sourcetest.Each(t, func(t *testing.T, db sourcetest.Database) {
		db.Run("create table events (kind integer, v integer, ts STAMP); create table kinds (id integer primary key); insert into kinds values (1), (2)")
		p := reading(t, db.URL, yaml)
		for round := range 3 {
			s := p.serve()
			for range 10 {
				db.Run("insert into events select 1, 1, '2026-01-01 09:0%d:00' from NUMBERS(100) n", round*3)
			}
			s.kill()
		}
		s := p.serve()
		s.await("select v from total", "[[3000]]")
		s.await("select count(*) from names", "[[2]]")
		db.Run("delete from kinds where id = 1; alter table kinds add column name varchar(9) default 'new'")
		s.await("select * from names", `[[2,"new"]]`)

		// Further polls of both sources stage nothing, and yet they are fresher.
		sources := func() []daemon.SourceStatus { return into[daemon.Status](t, s.call("GET", "/v1/status", "")).Sources }
		before := sources()
		for i := range before {
			eventually(t, "it is polled again", func() bool { return sources()[i].Pulling.FreshAsOf.After(before[i].Pulling.FreshAsOf) })
			equal(t, "the records of "+before[i].Name, sources()[i].Records, before[i].Records)
		}
		s.expect("select v from total", "[[3000]]")
		contains(t, p.run(0, "load", "events", "--full"), "3,000")
		s.expect("select v from total", "[[3000]]")
		s.stop()
	})
}

func TestManyTablesShareAFewConnections(t *testing.T) {
	t.Parallel()
	db := sourcetest.New(t, sourcetest.Postgres)
	var sources, transfers string
	for i := range 30 {
		db.Run("create table t%d as select 1 as id", i)
		sources += fmt.Sprintf("  t%d: {poll: {connection: shop, table: t%[1]d, cursor: id, every: 200ms}}\n", i)
		transfers += fmt.Sprintf("  t%d: {from: t%[1]d, to: ids}\n", i)
	}
	// A fifth would be refused, and the server would say so.
	db.Run("create role few login password 'few' connection limit 4; grant select on all tables in schema public to few")
	s := reading(t, as(t, db.URL, "few", "few"), "sources:\n"+sources+"stores: {ids: {kind: append}}\ntransfers:\n"+transfers).serve()
	s.await("select count(*) from ids", "[[30]]")
	db.Run("select pg_terminate_backend(pid) from pg_stat_activity where usename = 'few'; insert into t7 values (2)")
	s.await("select count(*) from ids", "[[31]]")
	if s.stop(); strings.Contains(s.log.String(), "too many connections") {
		t.Error(s.log.String())
	}
}

// as gives a URL another user.
func as(t *testing.T, address, user, password string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	must(t, err)
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

func TestCheckNamesTheGrantThatIsMissing(t *testing.T) {
	const yaml, password = "sources: {orders: {poll: {connection: shop, table: orders}}}", "p@ss/word#1"
	t.Parallel()
	for kind, user := range map[string]string{
		sourcetest.Postgres: "create role reader login password '%s'",
		sourcetest.MariaDB:  "create user reader identified by '%s'; grant select on other to reader",
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := sourcetest.New(t, kind)
			db.Run("create table orders (id integer); create table other (id integer); "+user, password)
			p := reading(t, as(t, db.URL, "reader", password), yaml)
			_, grant, _ := strings.Cut(p.run(2, "check"), "run there: ")
			db.Run("%s", grant)
			p.run(0, "check")
			p.run(0, "load", "orders")
			db.Run("%s", strings.NewReplacer("grant", "revoke", " to ", " from ").Replace(grant))
			contains(t, p.run(2, "check"), grant)
			contains(t, p.run(1, "load", "orders"), strings.TrimSpace(grant))

			p.write("connections: {shop: {url: \"${SHOP_URL}\"}}\n" + strings.Replace(yaml, "table: orders", "table: othr", 1))
			contains(t, p.run(2, "check"), "othr")
		})
	}
}

func TestNoErrorShowsAPassword(t *testing.T) {
	t.Parallel()
	// The servers are those of the test, and refuse the password or the protocol.
	db := sourcetest.New(t, sourcetest.MariaDB)
	parsed, err := url.Parse(db.URL)
	must(t, err)
	other, err := url.Parse(sourcetest.New(t, sourcetest.Postgres).URL)
	must(t, err)
	for _, address := range []string{
		"mysql://tester:hunter22@" + parsed.Host + "/shop", "postgres://postgres:hunter22@" + other.Host + "/shop",
		"mysql://tester:hunter22%zz@" + parsed.Host, "sqlserver://sa:hunter22%zz@" + parsed.Host, "hdb://system:hunter22%zz@" + parsed.Host,
		"sqlserver://sa:hunter22@" + other.Host, "hdb://system:hunter22@" + other.Host + "?timeout=1",
		"oracle://scott:hunter22@" + other.Host, "sqlite:nowhere.db",
	} {
		p := reading(t, address, "sources: {orders: {poll: {connection: shop, table: orders}}}")
		said := p.run(2, "check")
		must(t, os.Remove(filepath.Join(p.Dir, "freshet.yaml")))
		output, err := p.command("init", "--from", address).CombinedOutput()
		if left, _ := os.ReadDir(p.Dir); err == nil || len(left) > 0 || strings.Contains(said+string(output), "hunter") {
			t.Errorf("%s: %v, and leaves %v\n%s%s", address, err, left, said, output)
		}
	}
}
