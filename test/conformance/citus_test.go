package conformance

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"freshet/internal/control"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
)

const sharded = `
sources:
  src: {push: {}, fields: {id: bigint, region: text, v: integer}}
  fx: {push: {}, fields: {region: text, rate: integer}}
stores:
  rates: {replicated: true, key: [region]}
  dst: {key: [id]}
  newest: {key: [id], version: v}
  sums: {key: [id]}
  totals: {kind: aggregate, key: [region]}
transfers:
  fx: {from: fx, to: rates}
  t: {from: src, to: dst, lookups: {r: {store: rates, key: {region: region}}}, rules: {worth: v * r.rate}}
  newest: {from: src, to: newest}
  sums: {from: src, to: sums, rules: {v: {sum: v}}}
  totals: {from: dst, to: totals, rules: {total: {sum: worth}, high: {max: v}}}
`

// strings gives the one column of a query that the sandbox would refuse.
func (w *world) strings(from control.Reader, query string) []string {
	w.Helper()
	all, err := control.Collect(w.ctx, control.Select(from, query), func(text *string) []any { return []any{text} })
	if err != nil {
		w.Errorf("%s: %v", query, err)
	}
	return all
}

// wantSpread compares how Citus has the tables whose names match a pattern: by which column, in how many groups.
func (w *world) wantSpread(pattern, want string) {
	w.Helper()
	if enginetest.OnCitus() && !*replicated {
		w.equal("the distribution of "+pattern, sorted(w.strings(w.site.Control(w.T), `
			select string_agg(distinct coalesce(column_to_column_name(logicalrelid, partkey), 'replicated'), ',')
			from pg_class c left join pg_dist_partition on logicalrelid = c.oid
			where relkind = 'r' and relname ~ '`+pattern+`' group by colocationid having colocationid is not null
			union all select relname from pg_class where relkind = 'r' and relname ~ '`+pattern+`'
				and oid not in (select logicalrelid from pg_dist_partition)`)), want)
	}
}

func (w *world) tableOf(name string) string {
	found, _ := w.app.Transfers().Plan.Resolve(warehouse.Relation{Name: name})
	return "^" + strings.TrimPrefix(found.Table(), "freshet.") + "(_|$)"
}

func TestAStoreCanBeReplicatedAndSpreadAgain(t *testing.T) {
	each(t, sharded, func(w *world) {
		w.push("fx", "region=n rate=2; region=s rate=3 | region=s rate=4")
		w.push("src", "id=1 region=n v=1; id=2 region=s v=2; id=3 region=e v=3")
		w.wantSpread(w.tableOf("rates"), "replicated")
		w.wantSpread(w.tableOf("dst"), "f1")
		w.wantSpread(`^stack_\d`, "_record")

		w.reopen("replicated: true, ", "", "dst: {key: [id]", "dst: {replicated: true, key: [id]", "{kind: a", "{replicated: true, kind: a")
		w.push("fx", "region=e rate=5; delete region=n")
		w.push("src", "id=2 region=e v=1")
		w.wantSpread(w.tableOf("rates"), "f1")
		w.wantSpread(w.tableOf("dst"), "replicated")
		w.wantRows("dst", "1 n 1 2; 2 e 1 5; 3 e 3 15")
		w.wantRows("totals", "e 20 3; n 2 1")
		w.wantQuery("select region, rate from history.rates", "e 5; n 2; s 3; s 4")
	})
}

// explaining is an engine that shows the statements which fill a distributed work table or change a store.
type explaining struct {
	warehouse.Engine
	show func(tx warehouse.Tx, statement string)
}

type explainingTx struct {
	warehouse.Tx
	explaining
}

func (e explaining) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	return e.Engine.Write(ctx, stores, func(tx warehouse.Tx) error { return work(explainingTx{tx, e}) })
}

func (e explainingTx) Dialect() warehouse.Dialect { return e.Tx.Dialect() }

func (e explainingTx) ComputeBeside(ctx context.Context, table, query, stored, column string) (int64, error) {
	rows, err := e.Tx.ComputeBeside(ctx, table, query, stored, column)
	if err == nil && table != "_scattered" { // which is how the records get to the workers
		e.show(e.Tx, "insert into "+table+" "+query)
	}
	return rows, err
}

func (e explainingTx) Exec(ctx context.Context, script string, args ...any) (int64, error) {
	for statement := range strings.SplitSeq(script, ";") {
		if strings.Contains(statement, "freshet.store_") {
			e.show(e.Tx, statement)
		}
	}
	return e.Tx.Exec(ctx, script, args...)
}

func TestActivationRunsOnTheWorkers(t *testing.T) {
	if !enginetest.OnCitus() || *replicated {
		t.Skip("this needs FRESHET_TEST_CITUS_URL, and stores that are spread")
	}
	// A plan that begins with the workers' tasks leaves nothing to the coordinator, unless it has rows sent around.
	moved := regexp.MustCompile(`Distributed Subplan|intermediate_result|MapMergeJob|pull to coordinator|repartition`)
	each(t, sharded, func(w *world) {
		w.push("fx", "region=n rate=2; region=s rate=3")
		w.push("src", "id=1 region=n v=1; id=2 region=s v=2; id=3 region=s v=3")
		w.pause()
		kinds := make(chan string, 1000)
		w.app.Transfers().Engine = explaining{w.app.Transfers().Engine, func(tx warehouse.Tx, statement string) {
			plan := strings.Join(w.strings(tx, "explain (costs off) "+statement), "\n")
			if !strings.HasPrefix(plan, "Custom Scan (Citus Adaptive)") || moved.MatchString(plan) || strings.Contains(plan, "Task Count: 1\n") {
				w.Errorf("this does not run on the workers alone:\n%s\n%s", statement, plan)
			}
			kinds <- strings.Fields(statement)[0]
		}}
		w.resume()
		w.push("src", "id=1 region=n v=5; id=4 region=n v=4 | id=2 region=n v=1; delete id=3")
		w.wantRows("totals", "n 20 5")
		w.pause()
		close(kinds)
		seen := map[string]bool{}
		for kind := range kinds {
			seen[kind] = true
		}
		w.equal("the kinds of statement", sorted(slices.Collect(maps.Keys(seen))), "delete; insert; update")
	})
}

// Citus divides only some queries among its workers. The others give the same rows.
func TestQueriesNeedNotFollowTheShards(t *testing.T) {
	each(t, sharded, func(w *world) {
		w.push("fx", "region=n rate=2; region=s rate=3; region=e rate=4")
		w.push("src", "id=1 region=n v=2; id=2 region=s v=3; id=3 region=s v=9; id=4 region=n v=1")
		for query, want := range map[string]string{
			"select a.id, b.id from dst a join dst b on b.id = a.v where a.region <> 'freshet.io'":   "1 2; 2 3; 4 1",
			"select id from dst a where v = (select max(v) from dst b where b.region = a.region)":    "1; 3",
			"select r.region, count(id) from rates r left join dst using (region) group by r.region": "e 0; n 2; s 2",
			"select id, total from dst join totals using (region) where id < 3":                      "1 6; 2 36",
			"select region, count(*) from dst group by rollup (region)":                              "n 2; null 4; s 2",
			"select count(*) from changes.dst c join history.newest h on h.v = c.id":                 "3",
		} {
			w.wantQuery(query, want)
		}
		w.wantQuery("select max(v), min(_at) is null, min(_request) from changes.dst", "9 false t-t-1")
		w.wantQuery("select max(id), min(_from) is null, max(_to) from history.dst", "4 false null")
		const outer = "select id, v from rates left join dst on v = rate"
		w.wantQuery("select min(id), max(v) from ("+outer+" union all "+outer+") u", "1 3")
		w.equal("rows in order", strings.Join(lines(w.query("select id from dst order by v desc").Table), " "), "3 2 1 4")
	})
}
