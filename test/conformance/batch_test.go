package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
)

// cramped is an engine that runs out of memory on a work table of more than two rows.
type cramped struct{ warehouse.Engine }

type crampedTx struct{ warehouse.Tx }

func (c cramped) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	return c.Engine.Write(ctx, stores, func(tx warehouse.Tx) error { return work(crampedTx{tx}) })
}

func (c crampedTx) Compute(ctx context.Context, table, query string) (int64, error) {
	rows, err := c.Tx.Compute(ctx, table, query)
	if rows > 2 {
		return 0, errors.New("out of memory")
	}
	return rows, err
}

func TestBatchThatIsTooLargeForTheEngineIsCut(t *testing.T) {
	each(t, simple("", "", "rules: {v: {sum: v}}"), func(w *world) {
		w.pause()
		engine := w.app.Transfers().Engine
		w.app.Transfers().Engine = cramped{engine}
		w.pushTogether("src", "id=1 v=1", "id=2 v=2", "id=3 v=3; id=1 v=10", "id=4 v=4", "id=5 v=5", "id=1 v=100")
		w.wantRows("dst", "1 111 null; 2 2 null; 3 3 null; 4 4 null; 5 5 null")
	})
}

// The push has more candidates than a page takes, so its groups are decided one page after another.
func TestFailuresAreJudgedInPages(t *testing.T) {
	const records = "id=3 v=bad; id=2 v=bad; id=bad v=1; id=4 v=4; id=1 v=1; id=3 v=3; id=bad v=2; id=2 v=bad; id=5 v=bad; id=3 v=bad"
	for _, c := range []struct{ errors, stack, rows string }{
		{"{}", "1 failed; 2 failed; 3 failed; 4 failed; 6 held; 7 held; 8 failed; 9 failed; 10 failed; 11 failed", "4 4 null"},
		{"{supersede: true}", "3 failed; 4 failed; 8 failed; 9 failed; 10 failed; 11 failed", "1 1 null; 3 3 null; 4 4 null"},
		{"{supersede: true, max: 2}", "1 failed; 2 failed; 3 failed; 4 failed; 6 held; 7 held; 8 failed; 9 failed; 10 failed; 11 failed", ""},
	} {
		t.Run(c.errors, func(t *testing.T) {
			each(t, simple("", "", "errors: "+c.errors), func(w *world) {
				w.pause()
				w.app.Transfers().BatchSize = 512
				w.resume()
				w.push("src", "id=1 v=bad | "+records)
				w.wantStack("t", c.stack)
				w.wantRows("dst", c.rows)
			})
		})
	}
}

// Moves and pairs carry a hold across groups, however those are cut into pages.
func TestTangledFailuresAreJudgedTogether(t *testing.T) {
	each(t, simple("key: [id]", "", ""), func(w *world) {
		w.takeLittleAtOnce(256)
		w.push("src", `id=1 v=bad; id=2 v=2; id=3 v=3 _old_key={"id":1}; id=4 v=bad; id=3 v=30; id=5 v=5 _old_key={"id":2}; `+
			`id=6 v=6 _old_key={"id":3}; id=4 v=4; id=7 v=7; before id=7 v=7; id=7 v=bad; id=6 v=60; id=8 v=8`)
		w.wantStack("t", "1 failed; 3 held; 4 failed; 5 held; 7 held; 8 held; 10 held; 11 failed; 12 held")
		w.wantRows("dst", "5 5 null; 7 7 null; 8 8 null")
	})
}

// paging is an engine that changes two rows with a statement, if it has such a bound at all.
type paging struct{ warehouse.Engine }

type pagingTx struct{ warehouse.Tx }

func (p paging) Write(ctx context.Context, stores []string, work func(warehouse.Tx) error) error {
	return p.Engine.Write(ctx, stores, func(tx warehouse.Tx) error { return work(pagingTx{tx}) })
}

func (p pagingTx) Dialect() warehouse.Dialect {
	dialect := p.Tx.Dialect()
	dialect.ChangesAtOnce = min(dialect.ChangesAtOnce, 2)
	return dialect
}

// takeLittleAtOnce has a few records go the way of millions.
func (w *world) takeLittleAtOnce(batchSize int64) {
	w.pause()
	runner := w.app.Transfers()
	runner.BatchSize, runner.Engine = batchSize, paging{runner.Engine}
	w.resume()
}

func TestLargeReloadAndItsUndo(t *testing.T) {
	for _, rules := range []string{"{}", "{v: {sum: v}}"} {
		t.Run(rules, func(t *testing.T) {
			each(t, simple("", "", "type: standard, extract: full, replace: true, rules: "+rules), func(w *world) {
				w.takeLittleAtOnce(24)
				w.requests("src", "id=1 v=1; id=2 v=2; id=3 v=3; id=4 v=4; id=5 v=5")
				w.wantRun("t", "t-t-1 green 5")
				w.requests("src", "id=6 v=6; id=5 v=50; id=4 v=4; id=3 v=30; id=1 v=10")
				w.wantRun("t", "t-t-2 green 5")
				const first, reload = "new 1 1; new 2 2; new 3 3; new 4 4; new 5 5",
					"before 1 1; reverse 2 2; before 3 3; before 5 5; after 1 10; after 3 30; after 5 50; new 6 6"
				w.wantLog("dst", "id, v", first+" | "+reload)
				w.undo("s-src-2")
				w.wantLog("dst", "id, v", first+" | "+reload+
					" | before 1 10; before 3 30; before 5 50; reverse 6 6; after 1 1; new 2 2; after 3 3; after 5 5")
			})
		})
	}
}

// A key's records lie in several slices, and are folded in that of its last.
func TestLargePushOfPartialRecordsIsFoldedInSlices(t *testing.T) {
	for _, batchSize := range []int64{1, 100, 150} {
		t.Run(fmt.Sprint(batchSize), func(t *testing.T) {
			each(t, simple("key: [id], partial: true", "", ""), func(w *world) {
				w.takeLittleAtOnce(batchSize)
				w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b; id=3 v=3 s=c; id=6 v=6 s=f | id=6 v=60; id=7 s=g; id=7 v=7; id=1 v=10")
				w.push("src", "id=1 s=x; id=4 s=d; id=2 v=20; delete id=2; id=3 v=30; id=4 v=4; id=2 s=y; id=1 v=11; delete id=7; id=6 s=z")
				w.wantRows("dst", "1 11 x; 2 null y; 3 30 c; 4 4 d; 6 60 z")
			})
		})
	}
}

func TestLargePushOfPartialRecordsIsFilledInShares(t *testing.T) {
	for _, transfer := range []string{"", "filter: v > 0", "checks: {positive: v > 0}"} {
		t.Run(transfer, func(t *testing.T) {
			each(t, simple("key: [id], partial: true", "", transfer), func(w *world) {
				w.takeLittleAtOnce(60)
				w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b; id=3 v=3 s=c; id=4 v=4 s=d")
				w.push("src", `id=1 v=10; id=3 s=x; id=5 _old_key={"id":1}; id=4 v=40; id=1 _old_key={"id":2}; `+
					`id=6 s=y _old_key={"id":5}; id=7 v=7 s=g; id=4 s=z; id=7 s=h`)
				w.wantRows("dst", "1 2 b; 3 3 x; 4 40 z; 6 10 y; 7 7 h")
				w.push("src", "id=1 s=p; id=3 v=30; id=4 s=q; id=6 v=60; id=7 s=r")
				w.wantRows("dst", "1 2 p; 3 30 x; 4 40 q; 6 60 y; 7 7 r")
			})
		})
	}
}

// With so small a batch size the store takes one record at a time, and still makes one activation of them.
func TestLargePushIsWrittenInSlices(t *testing.T) {
	for rules, rows := range map[string]string{"{}": "1 1 a; 3 7 c; 4 5 null; 5 6 e", "{v: {sum: v}}": "1 2 a; 3 10 c; 4 9 null; 5 6 e"} {
		t.Run(rules, func(t *testing.T) {
			each(t, simple("", "", "rules: "+rules), func(w *world) {
				w.takeLittleAtOnce(1)
				w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b | id=3 v=3 s=x; id=1 v=1 s=a")
				w.push("src", "id=4 v=4 s=d; delete id=2; id=3 v=7 s=c; id=5 v=9; id=4 v=5; delete id=5; id=5 v=6 s=e")
				w.wantRows("dst", rows)
				w.wantQuery("select count(distinct _at), count(*) filter (where id = 4) from changes.dst", "3 1")
			})
		})
	}
}

// So many whole numbers are counted by a bit for each, unless they lie far apart.
func TestALargeFirstLoadNoticesOneRepeatedKey(t *testing.T) {
	for last, rows := range map[string]string{"-50000": "100000 1", "50000": "100001 1", "-9223372036854775808": "100001 1"} {
		t.Run(last, func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, ctx: t.Context(), site: enginetest.Embedded(t)}
			defer w.close()
			w.open("sources: {src: {push: {}, fields: {id: bigint, v: integer}}}\nstores: {dst: {key: [id]}}\ntransfers: {t: {from: src, to: dst}}")
			var records strings.Builder
			for id := -50_000; id < 50_000; id++ {
				fmt.Fprintf(&records, `{"id": %d, "v": 0};`, id)
			}
			w.push("src", records.String()+"v=1 id="+last)
			w.wantQuery("select count(*), sum(v) from dst", rows)
		})
	}
}
