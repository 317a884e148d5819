package conformance

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/api"
)

const everyType = `
sources:
  src:
    push: {}
    fields: {id: bigint, a: text, b: boolean, c: smallint, d: integer, e: double, f: "decimal(38,10)", g: date, h: time,
      i: timestamp, j: timestamptz, k: uuid, l: json, m: bytes}
stores:
  dst: {key: [id]}
  copy: {key: [id]}
transfers:
  t: {from: src, to: dst, checks: {allowed: id > 0}}
  copy: {from: dst, to: copy}
`

const everyField = ` a=ü'\ b=true c=-32768 d=2147483647 e=0.1 f=1234567890123456789012345678.0123456789 g=0001-01-01
			h=23:59:59.999999 i=2020-02-29T01:02:03.000004 j=2020-02-29T01:02:03.5+02:00
			k=00000000-0000-4000-8000-0000000000ff l={"b":[1,null],"a":1.50} m=AP8A`

const everyValue = ` ü'\ true -32768 2147483647 0.1 1234567890123456789012345678.0123456789 0001-01-01 23:59:59.999999 ` +
	`2020-02-29T01:02:03.000004Z 2020-02-28T23:02:03.5Z 00000000-0000-4000-8000-0000000000ff {"b":[1,null],"a":1.50} AP8A`

func TestEveryTypeStaysAsItIs(t *testing.T) {
	each(t, everyType, func(w *world) {
		w.push("src", "id=1"+everyField+"; id=2 | id=1"+everyField+"; id=2; id=-3"+everyField)
		w.edit("t", 5, "id", "3")
		w.retry("t")
		for _, store := range []string{"dst", "copy"} {
			w.wantRows(store, "1"+everyValue+"; 2"+strings.Repeat(" null", 13)+"; 3"+everyValue)
			w.wantLog(store, "id", "new 1; new 2 | new 3")
		}
	})
}

func TestLargeIntegers(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=9007199254740992 v=1; id=9007199254740993 v=2; id=9007199254740993 v=bad; id=9007199254740992 v=3")
		w.wantRows("dst", "9007199254740992 3 null; 9007199254740993 2 null")
		w.equal("the stacked record", string(w.entries("t")[0].Record), `{"id":9007199254740993,"v":"bad","s":null}`)
	})
}

func TestOnlyRulesRound(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, n: integer, d: "decimal(12,2)", wide: "decimal(12,3)", word: text, big: bigint}}
stores:
  dst:
    key: [id]
    fields: {id: bigint, n: integer, d: "decimal(12,2)", half: "decimal(12,2)", wide: "decimal(12,1)", word: integer, big: smallint}
transfers:
  t: {from: src, to: dst, rules: {half: d * 0.5}}
`, func(w *world) {
		w.push("src", `id=1 n=2.6; id=2 d=1.005; id=3 n=2.0 d=1.500; id=4 d=0.05 wide=1.5 word="7" big=9;
			id=5 wide=1.55; id=6 word="2.6"; id=7 word=x; id=8 big=40000`)
		w.wantRows("dst", "3 2 1.50 0.75 null null null; 4 null 0.05 0.03 1.5 7 9")
		w.wantStack("t", "1 failed; 2 failed; 5 failed; 6 failed; 7 failed; 8 failed")
		w.wantFault("t", 1, "conversion", "2.6")
		w.wantFault("t", 2, "conversion", "1.005")
		for id, value := range map[int64]string{5: "1.55", 6: "2.6", 7: `"x"`, 8: "40000"} {
			w.wantFault("t", id, "store", "does not fit", value)
		}
	})
}

func TestNullsAndTexts(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", `id=1 s=null | id=1 s="" | id=1 s="\\N" | id=1 s=null`)
		w.wantLog("dst", "s", `new null | before null; after "" | before ""; after \N | before \N; after null`)
		records := make([]string, 100)
		for i := range records {
			records[i] = fmt.Sprintf("id=%d s=fine", i)
		}
		records[50] = `id=50 s="a\u0000b"`
		w.push("src", strings.Join(records, ";"))
		w.wantQuery("select count(*) from dst where s = 'fine'", "99")
		w.retry("t")
		w.wantStack("t", "55 failed")
	})
}

func TestMasksAndPaths(t *testing.T) {
	each(t, `
sources:
  src:
    push: {}
    mask: {card: drop, name: redact, mail: hash}
    fields: {id: bigint, v: integer, name: text, mail: text, customer: {type: text, from: customer.number, alpha: 5}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst}
`, func(w *world) {
		const private = ` card=secret1 name=secret2 mail=secret3 customer={"number":"42"}`
		w.push("src", "id=1"+private+"; id=2 v=bad"+private)
		for _, path := range []string{errorsOf("t"), "/v1/requests/s-src-1?records=all"} {
			body, err := w.app.Client().Get(w.ctx, path)
			w.must(err)
			w.equal("masked values in "+string(body), strings.Count(string(body), "secret"), 0)
		}
		w.edit("t", 2, "v", "1")
		w.retry("t")
		w.wantQuery("select id, customer, name like '%secret%', mail like '%secret%' from dst", "1 00042 false false; 2 00042 false false")
		w.wantQuery("select count(distinct mail) from dst", "1")
	})
}

func TestViewsAndAsOf(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, v: integer}}
  old: {push: {}, fields: {id: bigint, v: integer}}
stores:
  dst: {key: [id]}
  archive: {key: [id]}
transfers:
  t: {from: src, to: dst}
  old: {from: old, to: archive}
views:
  everything: {union: [dst, archive]}
  newest: {union: [dst, archive], key: [id]}
  total: {sql: select sum(v) as v from newest}
`, func(w *world) {
		w.push("old", "id=1 v=1; id=2 v=2")
		w.push("src", "id=2 v=20; id=3 v=30")
		w.wantQuery("select _store, id, v from everything", "archive 1 1; archive 2 2; dst 2 20; dst 3 30")
		w.wantQuery("select id, v from newest", "1 1; 2 20; 3 30")
		then := w.selected("select max(_at) from changes.dst")
		w.push("src", "delete id=2; id=3 v=300")
		w.wantRows("total", "303")
		for relation, want := range map[string]string{"dst": "2 20; 3 30", "total": "51"} {
			result := post[api.Result](w, "/v1/query", api.Query{SQL: "select * from " + relation, AsOf: then})
			w.equal(relation+" as it was", sorted(lines(result.Table)), want)
		}
		later := post[api.Result](w, "/v1/query", api.Query{SQL: "select * from total", AsOf: "2999-01-01T00:00:00.123456789Z"})
		w.equal("at a time with nanoseconds", sorted(lines(later.Table)), "303")
	})
}
