package conformance

import (
	"testing"

	"freshet/internal/api"
)

func TestRebuildFromCurrentRowsKeepsDeletes(t *testing.T) {
	for _, kind := range []string{"realtime", "standard"} {
		t.Run(kind, func(t *testing.T) {
			each(t, `
retention: {history: 1d, staging: forever}
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
  notes: {push: {}, fields: {id: bigint, note: text}}
stores:
  dst: {key: [id]}
  copy: {key: [id]}
transfers:
  t: {from: src, to: dst}
  copy: {from: dst, to: copy, type: `+kind+`}
  notes: {from: notes, to: copy}
`, func(w *world) {
				send := func(records string) {
					if w.requests("src", records); kind == "standard" {
						w.runWith("copy", api.Order{})
					}
				}
				w.requests("notes", "id=1 note=a")
				send("id=1 v=1; id=2 v=2; id=3 v=3; id=4 v=4; id=5 v=5")
				send("id=1 v=10")
				w.reopen("to: copy, type", "to: copy, rules: {seen: current_date}, type")
				w.delete("copy", "id in (2, 3)")
				send("id=3 v=30")
				w.erase("dst", "id = 5") // so that its change log cannot be replayed
				for range 2 {
					w.rebuild("copy")
					w.wantQuery("select id, v from copy", "1 10; 3 30; 4 4")
				}
				w.undo("s-notes-1")
				w.wantQuery("select id, v from copy", "1 10; 3 30; 4 4")
				send("id=2 v=20")
				w.rebuild("copy")
				w.wantQuery("select id, v from copy", "1 10; 2 20; 3 30; 4 4")
			})
		})
	}
}

func TestRebuildRefusesToForgetAPrunedDelete(t *testing.T) {
	each(t, `
retention: {history: 1d}
sources:
  src: {push: {}, fields: {id: bigint}}
stores:
  dst: {key: [id]}
  copy: {key: [id]}
transfers:
  t: {from: src, to: dst}
  copy: {from: dst, to: copy}
`, func(w *world) {
		w.push("src", "id=1; id=2")
		w.delete("copy", "id = 2")
		w.push("src", "id=3")
		w.pruneIn(2 * oneDay)
		w.wantRefusal("/v1/stores/copy/rebuild", nil, "deleted by command", "drop the store")
		w.wantRows("copy", "1; 3")
	})
}

func TestFullLoadsOfEachSourceUnblockARebuild(t *testing.T) {
	each(t, `
sources:
  src: {files: {path: "in/*"}, key: [id], fields: {id: bigint, v: integer}}
  more: {files: {path: "more/*"}, key: [id], fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
transfers:
  low: {from: src, to: dst, filter: v < 10, rules: {v: v * 1}}
  high: {from: src, to: dst, filter: v >= 10}
  more: {from: more, to: dst}
`, func(w *world) {
		more := func(records string, full bool) {
			w.file("more.ndjson", records)
			w.loadWith("more", api.Load{Files: []string{"more.ndjson"}, Full: full, Again: true})
		}
		w.deliver("id=1 v=1; id=2 v=20; id=3 v=3", false)
		more("id=7 v=7; id=8 v=8", false)
		w.pruneIn(8 * oneDay)
		w.deliver("id=1 v=2; id=2 v=21", true)
		w.wantRefusal("/v1/stores/dst/rebuild", nil, "each of its sources")
		more("id=9 v=9", false)
		more("id=7 v=70", true)
		w.deliver("id=4 v=4", false)
		w.reopen("v * 1", "v * 100")
		w.equal("the rebuild", changes(w.rebuild("dst")), "dst +0 ~2 -0")
		w.wantRows("dst", "1 200; 2 21; 4 400; 7 70")
		w.undo("s-src-3")
		w.wantRows("dst", "1 200; 2 21; 7 70")
	})
}

func TestRebuildKeepsTheFieldsThatAreLeftOut(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, v: integer, note: text}}
stores:
  dst: {key: [id]}
  log: {kind: append}
transfers:
  t: {from: src, to: dst}
  log: {from: src, to: log}
`, func(w *world) {
		w.push("src", "id=1 v=1 note=a")
		w.reopen(", note: text", "")
		w.equal("the keyed store", changes(w.rebuild("dst")), "dst +0 ~0 -0")
		w.equal("the append store", changes(w.rebuild("log")), "log +0 ~0 -0")
		w.reopen("v: integer", "v: integer, note: text")
		w.wantRows("dst", "1 1 a")
		w.wantRefusal("/v1/stores/dst/delete", api.Rows{Where: "mote = 'a'"}, `"mote", which is not a field; did you mean "note"?`)
	})
}
