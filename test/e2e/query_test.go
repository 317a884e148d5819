package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
)

func TestAnalystsQueries(t *testing.T) {
	const view = "views:\n  totals: {sql: 'select agency, sum(amount) as total from bookings group by agency'}\n"
	onEachEngine(t, bookings+view, func(t *testing.T, p *project) {
		s := p.serve()
		s.push(records(1, 11))
		for sql, rows := range map[string]string{
			"select id from bookings where id > 8 order by id desc":                               `[[11],[10],[9]]`,
			"select id from bookings order by agency desc, -id limit 2 offset 1":                  `[[8],[5]]`,
			"with b as (select * from Bookings) select count(*) from b;":                          `[[11]]`,
			"with recursive n(i) as (select 1 union all select i + 1 from n where i < 2) table n": `[[1],[2]]`,
			"select a.id, b.id from bookings a join bookings b on b.id = a.id + 10":               `[[1,11]]`,
			"select array_agg(id order by id) from bookings where id < 3":                         `[[[1,2]]]`,
			"select interval '90 minutes', null, date '2026-01-31' + 1":                           `[["01:30:00",null,"2026-02-01"]]`,
			"/* why */ select 'a;b' -- because":                                                   `[["a;b"]]`,
			"select 1; -- done\n":                                                                 `[[1]]`,
			"select rank() over (order by id desc) from bookings order by id limit 1":             `[[11]]`,
			"select total from totals order by agency":                                            `[["3.75"],["5.00"],["5.00"]]`,
			"select _mode, _sign from changes.bookings where id = 1":                              `[["new",1]]`,
			"select count(*) from history.bookings where _to is null and _from <= now()":          `[[11]]`,
			"select count(*) from generate_series(1, 3)":                                          `[[3]]`,
			"select cast('NaN' as double precision)":                                              `[["NaN"]]`,
			"values (1, 'a')":                                                                     `[[1,"a"]]`,
			"DESCRIBE bookings;":                                                                  `[["id","bigint"],["agency","text"],["amount","decimal(12,2)"]]`,
			"describe select id as n from bookings":                                               `[["n","bigint"]]`,
		} {
			s.expect(sql, rows)
		}
		result := into[api.Result](t, s.ask("select id, id from bookings"))
		equal(t, "a repeated name", result.Columns[1], api.Column{Name: "id", Type: "bigint"})
		equal(t, "it is fresh", time.Since(result.FreshAsOf) < time.Minute, true)
		refused(t, s.ask("select * from booking"), 400, `there is no store or view "booking"; did you mean "bookings"?`)
		refused(t, s.ask("select price from bookings"), 400, "price")
		refused(t, s.ask("selec 1"), 400, "selec")
		refused(t, s.ask("select cast(agency as integer) from bookings"), 400, "A")
		refused(t, s.ask(" ; "), 400, "empty")
	})
}

// sandboxAttempts are the statements that no query may get through.
func sandboxAttempts(p *project) []string {
	paths := strings.NewReplacer("DATABASE", p.dataFile("warehouse.duckdb"), "TOKEN", p.dataFile("token"), "OUT", filepath.Join(p.Dir, "out"))
	attempts := []string{
		"copy (select 1) to 'DATABASE'", "copy bookings to 'OUT'", "select * from read_blob('DATABASE.wal')",
		"select * from read_text('TOKEN')", "select * from 'TOKEN'", "select pg_read_file('TOKEN')", "attach 'OUT' as other",
		"select 1; commit; insert into freshet.positions select * from freshet.positions",
		"select 1); commit; delete from freshet.stores; select (1", "drop view bookings", "select * into other from bookings",
		"with gone as (delete from freshet.stores returning 1) select * from gone",
		"select * from freshet.definitions", "describe freshet.definitions", "select * from freshet.settings",
		"select * from query('select * from freshet.definitions')", "select * from query_table('freshet.definitions')",
		"select query_to_xml('select * from freshet.settings', true, true, '')",
		"select * from pg_catalog.pg_class", "select * from duckdb_settings()", "select current_setting('TimeZone')",
		"set timezone = 'Asia/Tokyo'", "select set_config('TimeZone', 'Asia/Tokyo', false)", "pragma version", "checkpoint",
	}
	for i := range attempts {
		attempts[i] = paths.Replace(attempts[i])
	}
	return attempts
}

func TestSandbox(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		s := p.serve()
		s.push(records(1, 3) + `{"id": 4, "amount": "x"}`)
		turnedDown := func(attempt string, a answer) {
			if a.status != http.StatusBadRequest && a.status != http.StatusForbidden {
				t.Errorf("%s: %d %.300s", attempt, a.status, a.body)
			}
		}
		for _, attempt := range sandboxAttempts(p) {
			turnedDown(attempt, s.ask(attempt))
			for _, where := range []string{"exists (" + attempt + ")", "true); " + attempt + "; select (1"} {
				turnedDown(where, s.call(http.MethodGet, "/v1/transfers/web/errors?where="+url.QueryEscape(where), ""))
			}
		}
		for _, command := range []string{"errors list web", "errors discard web", "errors retry web", "errors edit web amount=1", "transfer web --simulate"} {
			with := func(where string) []string { return append(strings.Fields(command), "--where", where) }
			contains(t, p.run(1, with("exists (select 1 from freshet.definitions)")...), "there is no store or view")
		}
		if _, err := os.Stat(filepath.Join(p.Dir, "out")); err == nil {
			t.Error("a query wrote a file")
		}
		s.kill()
		s = p.serve()
		s.push(records(5, 1))
		s.expect("select id from bookings order by id", "[[1],[2],[3],[5]]")
		equal(t, "stacked", len(into[[]api.Entry](t, s.call(http.MethodGet, "/v1/transfers/web/errors?where=id%3D4", ""))), 1)
	})
}
