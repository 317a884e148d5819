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
		_, err := w.app.Transfers().CatchUp(w.ctx, w.app.Transfers().Plan.From("src"), unpaced)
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

func TestOldImageIsNotSubtractedThroughALookup(t *testing.T) {
	const project = `
sources:
  fx: {push: {}, fields: {s: text, rate: integer}}
  src: {push: {}, fields: {id: bigint, v: integer, s: text}}
stores:
  rates: {key: [s]}
  dst: {kind: aggregate, key: [id]}
transfers:
  rates: {from: fx, to: rates}
  t: {from: src, to: dst, lookups: {fx: {store: rates, key: {s: s}}}, rules: {total: {sum: v * fx.rate}}}
`
	each(t, project, func(w *world) {
		w.push("fx", "s=a rate=2")
		w.push("src", "id=1 v=10 s=a")
		w.push("fx", "s=a rate=3")
		w.push("src", "reverse id=1 v=10 s=a")
		w.wantRows("dst", "1 20")
		w.wantFault("t", 2, "store", "an old image cannot be subtracted", `lookup "fx"`)
	})
}

func TestStoresCanHaveTheNamesOfFreshetsOwnWork(t *testing.T) {
	const project = `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
stores:
  net: {key: [id]}
  records: {key: [id]}
  filtered: {key: [id]}
  dst: {key: [id]}
transfers:
  net: {from: src, to: net, filter: id = 1}
  records: {from: src, to: records, filter: id <= 2}
  filtered: {from: src, to: filtered, filter: id <= 3}
  t:
    from: src
    to: dst
    filter: id = 4
    rules:
      v: (select count(*) from net) * 100 + (select count(*) from records) * 10 + (select count(*) from filtered)
`
	each(t, project, func(w *world) {
		w.push("src", "id=1; id=2; id=3; delete id=9; id=4")
		w.wantRows("dst", "4 123")
	})
}
