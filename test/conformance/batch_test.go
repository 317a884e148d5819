package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"freshet/internal/warehouse"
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

// A key's records lie in several slices, and are folded in that of its last.
func TestLargePushOfPartialRecordsIsFoldedInSlices(t *testing.T) {
	for _, batchSize := range []int64{1, 100, 150} {
		t.Run(fmt.Sprint(batchSize), func(t *testing.T) {
			each(t, simple("key: [id], partial: true", "", ""), func(w *world) {
				w.pause()
				w.app.Transfers().BatchSize = batchSize
				w.resume()
				w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b; id=3 v=3 s=c; id=6 v=6 s=f | id=6 v=60; id=7 s=g; id=7 v=7; id=1 v=10")
				w.push("src", "id=1 s=x; id=4 s=d; id=2 v=20; delete id=2; id=3 v=30; id=4 v=4; id=2 s=y; id=1 v=11; delete id=7; id=6 s=z")
				w.wantRows("dst", "1 11 x; 2 null y; 3 30 c; 4 4 d; 6 60 z")
			})
		})
	}
}

// With so small a batch size the store takes one record at a time, and still makes one activation of them.
func TestLargePushIsWrittenInSlices(t *testing.T) {
	for rules, rows := range map[string]string{"{}": "1 1 a; 3 7 c; 4 5 null; 5 6 e", "{v: {sum: v}}": "1 2 a; 3 10 c; 4 9 null; 5 6 e"} {
		t.Run(rules, func(t *testing.T) {
			each(t, simple("", "", "rules: "+rules), func(w *world) {
				w.pause()
				w.app.Transfers().BatchSize = 1
				w.resume()
				w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b | id=3 v=3 s=x; id=1 v=1 s=a")
				w.push("src", "id=4 v=4 s=d; delete id=2; id=3 v=7 s=c; id=5 v=9; id=4 v=5; delete id=5; id=5 v=6 s=e")
				w.wantRows("dst", rows)
				w.wantQuery("select count(distinct _at), count(*) filter (where id = 4) from changes.dst", "3 1")
			})
		})
	}
}
