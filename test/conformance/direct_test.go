package conformance

import (
	"testing"

	"freshet/internal/api"
	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

const directProject = `
limits: {direct_rows: 5}
sources:
  t: {poll: {connection: shop, table: t}, mask: {card: redact, pin: drop}}
  web: {push: {}, fields: {id: bigint, region: text}}
stores: {regions: {key: [id]}}
transfers:
  web: {from: web, to: regions}
  peek:
    type: direct
    from: t
    to: live
    filter: id <> 2
    rules: {twice: amount * 2, amount: null, known: (select count(*) from regions)}
views:
  both: {sql: "select id, twice, region from live join regions using (id)"}
`

const directTable = `create table t (id integer primary key, amount decimal(8,2), card varchar(20), pin integer);
	insert into t values (1, 1.25, '4111111111', 1), (2, 5, null, 2), (3, null, null, 3)`

// onEachWarehouse is oneShop on both engines.
func onEachWarehouse(t *testing.T, kind, script, project string, test func(w shop)) {
	t.Helper()
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		inShop(t, site, sourcetest.New(t, kind), script, project, test)
	})
}

func (w shop) wantQueryRefused(sql string, parts ...string) {
	w.Helper()
	w.wantRefusal("/v1/query", api.Query{SQL: sql}, parts...)
}

func TestADirectTransferReadsTheDatabaseAtEachQuery(t *testing.T) {
	onEachWarehouse(t, sourcetest.SQLite, directTable, directProject, func(w shop) {
		w.push("web", "id=1 region=EU; id=4 region=US")
		w.wantQuery("select id, card, cast(twice as decimal(9,2)), known from live", "1 *** 2.50 2; 3 null null 2")
		w.db.Run("insert into t values (4, 2, null, 4); delete from t where id = 1")
		w.wantQuery(`select id, cast(twice as integer), region from "both"`, "4 4 US")
		w.wantQuery(`with mine as (select * from live) select count(*) from mine, "both", live`, "4")
		w.db.Run("delete from t")
		w.wantQuery("select count(*) from live", "0")
		w.equal("the staged records", w.status().Sources[0].Records, int64(0))
		w.equal("what is shown", get[[]api.Object](w.world, "/v1/objects/peek")[0].Upstream[0].Name, "t")
		w.wantLoadRefused("t", api.Load{}, "nothing to load")

		w.db.Run("insert into t (id, amount) values (1, 1.005)")
		w.wantQueryRefused("select * from live", `direct transfer "peek"`, `"1.005" has more than the 2 decimal places`)
		w.db.Run("delete from t; insert into t (id) select i from NUMBERS(6) n")
		w.wantQueryRefused("select * from live limit 1", "more than 5 rows", "limits.direct_rows")
		w.apply("direct_rows: 5", "direct_rows: 6")
		w.wantQuery("select count(*) from live", "5")
		w.db.Run("alter table t drop column amount")
		w.wantQueryRefused("select * from live", "amount", "freshet apply")
		w.apply("amount * 2, amount: null", "id * 2")
		w.wantQuery(`select * from "both"`, "1 2 EU; 4 8 US")
	})
}

func TestADirectViewIsNeverTakenForEmpty(t *testing.T) {
	onEachWarehouse(t, sourcetest.SQLite, directTable, directProject, func(w shop) {
		schema := map[bool]string{true: "main", false: "public"}[w.site.URL == ""]
		w.push("web", "id=1")
		w.wantQueryRefused("select count(*) from "+schema+".live", "view live is direct")
		w.wantQueryRefused("select 1 from "+schema+".live where id = 1", "view live is direct")
		w.wantRefusal("/v1/query", api.Query{SQL: `select * from "both"`, AsOf: "2030-01-01"}, "as-of does not apply")
		w.wantRefusal("/v1/stores/regions/delete", map[string]string{"where": "id not in (select id from live)"}, "view live is direct")
		original := w.project
		for _, mistake := range [][3]string{
			{"to: regions}", "to: regions, filter: id in (select id from live)}", "which only queries can"},
			{"{from: web, to: regions}", "{from: live, to: regions, type: standard, extract: full}", "which only queries can"},
			{"filter: id <> 2", "checks: {a: id > 0}", "remove checks"},
			{"amount * 2", "{sum: amount}", "take the sum in a query"},
			{"from: t", "from: web", "a source with poll or cdc"},
			{"to: live", "to: regions", `the name is taken by store "regions"`},
			{"id <> 2", "di <> 2", `uses "di"`},
		} {
			w.write(w.edited(mistake[0], mistake[1], ", known: (select count(*) from regions)", ""))
			w.wantRefusal("/v1/apply", nil, mistake[2])
			w.project = original
		}
	})
}

func TestDirectValuesAreThoseThatAStoreWouldHave(t *testing.T) {
	const project = `
sources: {t: {poll: {connection: shop, table: t}}}
stores: {copy: {key: [id]}}
transfers: {copy: {from: t, to: copy}, live: {from: t, to: live, type: direct}}
`
	const script = `create table t (id bigint primary key, copy text, b boolean, f float8, n numeric(30,12), d date, c time, ts timestamp,
			z timestamptz, u uuid, j json, raw bytea);
		insert into t values (9007199254740993, e'it''s \\N \x1f $$ ? $1', true, 'NaN', -0.000000000001, '0001-01-01', '23:59:59.999999',
			'9999-12-31 23:59:59.999999', '1890-01-01 00:00+01', gen_random_uuid(), '{"a": "\u0000"}', '\x00ff');
		insert into t (id, copy, f, j, raw) values (1, '', '-Infinity', 'null', ''), (2, null, 1e-300, null, null), (3, e'\x1e', 0.1, '""', null)`
	onEachWarehouse(t, sourcetest.Postgres, script, project, func(w shop) {
		w.poll("", 4)
		w.wantQuery("select count(*) from copy", "4")
		w.wantRows("live", w.selected("select * from copy"))
		w.wantQuery("describe live", w.selected("describe copy"))
	})
}

func TestATransferCanBecomeDirectAndStoredAgain(t *testing.T) {
	oneShop(t, sourcetest.MariaDB, stampedTable, polledOnce, func(w shop) {
		w.poll("insert into t values (1, 1, null)", 1)
		w.apply("to: copy}", "to: live, type: direct}", "stores: {copy: {key: [id]}}", "")
		w.db.Run("insert into t values (2, 1, null)")
		w.wantQuery("select id from live", "1; 2")
		w.apply("to: live, type: direct}}", "to: copy}}\nstores: {copy: {key: [id]}}")
		w.wantQueryRefused("select id from live", "no store or view")
		w.poll("", 1)
		w.wantQuery("select id from copy", "1; 2")
	})
}
