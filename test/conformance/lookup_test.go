package conformance

import "testing"

func TestLookups(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, agency: text, day: date, v: integer}}
  in_agencies: {push: {}, fields: {agency: text, currency: text}}
  in_rates: {push: {}, fields: {currency: text, first: date, last: date, rate: integer}}
  in_notes: {push: {}, fields: {id: bigint, note: text}}
stores:
  dst: {key: [id]}
  agencies: {key: [agency]}
  rates: {key: [currency], valid: [first, last]}
  notes: {key: [id]}
transfers:
  agencies: {from: in_agencies, to: agencies}
  rates: {from: in_rates, to: rates}
  notes: {from: in_notes, to: notes}
  t:
    from: src
    to: dst
    lookups:
      a: {store: agencies, key: {agency: agency}}
      fx: {store: rates, key: {currency: a.currency}, at: day}
      n: {store: notes, key: {id: id}, missing: ignore}
    rules: {v: v * fx.rate, note: n.note, agency: null, day: null}
`, func(w *world) {
		w.push("in_agencies", "agency=A currency=USD")
		w.push("in_rates", "currency=USD first=2020-01-01 last=2020-12-31 rate=2; currency=USD first=2021-01-01 rate=3")
		w.push("in_notes", "id=1 note=hello")
		w.push("src", `id=1 agency=A day=2020-12-31 v=10; id=2 agency=A day=2021-01-01 v=10; id=3 agency=B day=2021-01-01 v=10;
			id=3 agency=A day=2021-01-01 v=20; id=4 agency=A day=2019-01-01 v=10`)
		w.wantRows("dst", "1 20 hello; 2 30 null")
		w.wantStack("t", "3 failed; 4 held; 5 failed")
		w.wantFault("t", 3, "lookup", `lookup "a" finds no row`, `agency = "B"`)

		w.push("in_agencies", "agency=B currency=GBP")
		w.wantFault("t", 3, "lookup", `lookup "fx" finds no row`, "GBP")
		w.push("in_rates", "currency=GBP first=2020-01-01 rate=5")
		w.push("src", "delete id=1")
		w.wantRows("dst", "2 30 null; 3 60 null")
		w.wantStack("t", "5 failed")
	})
}

func TestLookupSeesItsOwnPush(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {kind: text, id: bigint, parent: bigint, s: text}}
stores:
  items: {key: [id]}
  heads: {key: [id]}
transfers:
  items:
    from: src
    to: items
    filter: kind = 'item'
    lookups: {head: {store: heads, key: {id: parent}}}
    rules: {n: cast(head.s as integer)}
  heads: {from: src, to: heads, filter: kind = 'head'}
`, func(w *world) {
		// Run by hand, so that the daemon cannot help by running the two transfers apart.
		w.pause()
		w.stage("src", `kind=item id=1 parent=7; kind=head id=7 s="70"; kind=head id=8 s=oops; kind=item id=2 parent=8`)
		_, err := w.app.Transfers.CatchUp(w.ctx, w.app.Transfers.Plan.From("src"))
		w.must(err)
		w.resume()
		w.wantQuery("select id, n from items", "1 70")
		w.wantFault("items", 4, "rule", `rule "n" raises an error`, "oops")

		w.reopen("cast(head.s as integer)", "cast((select s from heads where heads.id = package.parent) as integer)")
		w.push("src", `kind=head id=9 s="90"; kind=item id=3 parent=9; kind=item id=4 parent=8`)
		w.wantQuery("select id, n from items", "1 70; 3 90")
		w.wantStack("items", "4 failed; 7 failed")
	})
}
