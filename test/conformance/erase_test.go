package conformance

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/api"
	"freshet/internal/control"
	"freshet/internal/project"
)

func (w *world) erase(store, where string) *api.Erased {
	w.Helper()
	return operate[api.Repaired](w, "/v1/stores/"+store+"/erase", api.Rows{Where: where}).Erased
}

// filesWith lists the files of the data folder that have a text. The project stays open.
func (w *world) filesWith(text string) (names []string) {
	w.Helper()
	w.must(filepath.WalkDir(filepath.Join(w.site.Dir, project.DataFolder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

// wantNowhere looks into the files of an embedded project, and into every internal table of one on PostgreSQL.
func (w *world) wantNowhere(text string) {
	w.Helper()
	w.equal("the files with "+text, strings.Join(w.filesWith(text), " "), "")
	if w.site.URL == "" {
		return
	}
	db := w.site.Control(w.T)
	tables, err := control.Collect(w.ctx, control.Select(db, "select tablename from pg_tables where schemaname = 'freshet'"),
		func(name *string) []any { return []any{name} })
	w.must(err)
	for _, table := range tables {
		var rows int
		query := fmt.Sprintf("select count(*) from %s r where cast(r as text) ~ '%s|%x'", table, text, text)
		w.must(control.Select(db, query).Into(w.ctx, &rows))
		w.equal("the rows of "+table+" with "+text, rows, 0)
	}
}

func TestEraseLeavesNoTrace(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, partial: true, key: [id], fields: {id: bigint, email: text, region: text, v: integer}}
stores:
  dst: {key: [id]}
  copy: {key: [id]}
  log: {kind: append}
  late: {key: [id]}
  regions: {kind: aggregate, key: [region]}
  people: {kind: aggregate, key: [email]}
  ranks: {key: [email]}
transfers:
  t: {from: src, to: dst, filter: email <> '', checks: {small: v < 100}, errors: {mode: hold}}
  copy: {from: dst, to: copy, rules: {seen: now()}, checks: {odd: v <> 2}}
  log: {from: dst, to: log}
  late: {from: dst, to: late, type: standard, activate: manual}
  regions: {from: dst, to: regions, rules: {total: {sum: v}, high: {max: v}}}
  people: {from: dst, to: people, rules: {n: {sum: "1"}}}
  ranks: {from: people, to: ranks}
`, func(w *world) {
		const secret, other = "zebulon.quist", "kept.person"
		w.requests("src", "id=1 email="+secret+" region=n v=1; id=2 email="+other+" region=n v=5 | id=1 v=2 | id=1 v=9 note="+secret)
		w.push("src", "id=3 email="+secret+" region=s v=1; id=3 email=third")
		w.wantRun("late", "t-late-1 waiting 7")
		w.push("src", "id=4 email="+secret+" region=s v=100; id=2 v=6")
		w.edit("t", 7, "region", secret)
		w.release("t-t-4")
		w.push("src", "id=5 email=fifth region=s v=1")
		if w.site.URL == "" && len(w.filesWith(secret)) == 0 {
			w.Fatal("the search does not find the text while it is there")
		}

		rows := api.Rows{Where: "email = '" + secret + "'", Preview: api.Preview{DryRun: true}}
		preview := post[api.Repaired](w, "/v1/stores/dst/erase", rows).Erased
		w.wantQuery("select id from dst", "1; 2; 3; 5")
		erased := w.erase("dst", rows.Where)
		w.equal("the preview", fmt.Sprint(preview), fmt.Sprint(erased))
		w.equal("the store's loss", fmt.Sprint(erased.Stores[0], erased.Staged), "{dst 2 4} 6")
		w.wantNowhere(secret)

		w.activate("late")
		for _, relation := range []string{"dst", "copy", "history.copy", "log"} {
			w.wantQuery("select distinct id from "+relation, "2; 5")
		}
		w.wantQuery("select id from late", "2")
		w.wantRows("regions", "n 6 6; s 1 1")
		w.wantQuery("select distinct email from history.ranks", "fifth; "+other)
		w.wantStack("t", "")

		w.reopen()
		w.push("src", "id=2 v=7")
		w.undo("s-src-4")
		w.equal("a rebuild", changes(w.rebuild("dst")), "dst +0 ~0 -0")
		w.wantRows("dst", "2 "+other+" n 5")
		w.wantRows("regions", "n 5 5")
	})
}

func TestEraseFromAnAppendStoreAndBesideOthers(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, name: text}}
stores:
  log: {kind: append}
  ids: {key: [id]}
  later: {kind: append}
transfers:
  log: {from: src, to: log}
  ids: {from: src, to: ids, rules: {name: null}}
  later: {from: src, to: later, type: standard}
`, func(w *world) {
		w.requests("src", "id=1 name=a | id=2 name=ulysses.vane; id=3 name=c; id=bad name=ulysses.vane")
		erased := w.erase("log", "name like 'ulysses%'")
		w.contains("what is not reached", strings.Join(erased.NotReached, "\n"), "store ids")
		w.wantNowhere("ulysses.vane")
		w.wantRows("log", "1 a; 3 c")
		w.wantStack("ids", "")
		w.equal("the counts", w.wantRun("later", "t-later-1 green 4").Counts, counts{Records: 4, Applied: 2, Discarded: 2})
		w.wantRefusal("/v1/requests/s-src-1/undo", nil, "erased for another store", "freshet rebuild ids")
		w.equal("a rebuild", changes(w.rebuild("ids")), "ids +0 ~0 -1")
		w.undo("s-src-1")
		w.wantRows("ids", "3")
	})
}

func TestEraseOfAMovedRowDoesNotBringBackItsOldKey(t *testing.T) {
	each(t, simple("key: [id]", "", ""), func(w *world) {
		w.requests("src", `id=9 | id=1 v=1; id=2 _old_key={"id":1} v=2 s=moved.value`)
		w.contains("what is not reached", strings.Join(w.erase("dst", "id = 2").NotReached, "\n"), "before they were moved")
		w.wantNowhere("moved.value")
		w.undo("s-src-1")
		w.wantRows("dst", "")
	})
}

func TestUndoDownstreamOfAnErasure(t *testing.T) {
	each(t, `
retention: {history: 1d, staging: forever}
sources:
  src: {push: {}, fields: {id: bigint}}
stores:
  dst: {key: [id]}
  log: {kind: append}
  dated: {key: [id]}
  snapshot: {key: [id]}
views:
  ordered: {sql: select id from dst order by id}
transfers:
  t: {from: src, to: dst}
  log: {from: dst, to: log, type: standard}
  dated: {from: dst, to: dated, type: standard, rules: {seen: current_date}}
  snapshot: {from: ordered, to: snapshot, type: standard, extract: full}
`, func(w *world) {
		for _, records := range []string{"id=1; id=2", "id=3", "id=4"} {
			w.requests("src", records)
			w.runWith("log", api.Order{})
		}
		w.runWith("dated", api.Order{})
		w.runWith("snapshot", api.Order{})
		w.erase("dst", "id = 1")
		w.erase("snapshot", "id = 1")
		w.equal("the snapshot's rebuild", changes(w.rebuild("snapshot")), "snapshot +0 ~0 -0")

		w.rebuild("dated")
		w.requests("src", "id=5")
		w.undo(w.runWith("dated", api.Order{}).Request)
		w.wantQuery("select id from dated", "2; 3; 4")

		w.rebuild("log")
		w.undo("t-log-2")
		w.wantRows("log", "2; 4")
		w.equal("what is due, in turn and out of it", w.transfer("log").Due, int64(2))
		w.equal("what is marked", w.runWith("log", api.Order{MarkFetched: true}).Fetched, int64(2))
		w.wantRows("log", "2; 4")

		w.runWith("dated", api.Order{})
		w.pruneIn(2 * oneDay)
		w.wantRefusal("/v1/requests/t-log-1/undo", nil, "pruned")
		w.contains("what is not reached", fmt.Sprint(w.erase("dst", "id = 9").NotReached), "store log, as far as it has rows from the pruned history")
	})
}

func TestEraseFindsRecordsOfAnEarlierShape(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {customer: bigint, email: text}}
stores:
  dst: {key: [id]}
  snapshot: {key: [id]}
views:
  listed: {sql: "select id, email from dst"}
transfers:
  t: {from: src, to: dst, rules: {id: customer}}
  snapshot: {from: listed, to: snapshot, type: standard, extract: full}
`, func(w *world) {
		w.requests("src", "customer=2 email=other | customer=1 email=zebulon.quist")
		w.runWith("snapshot", api.Order{})
		w.reopen("customer", "client", "select id, email", "select id, email, 1 as one")
		w.erase("dst", "id = 1")
		w.erase("snapshot", "id = 1")
		w.wantNowhere("zebulon.quist")
		w.undo("s-src-1")
		w.wantQuery("select id from dst", "")
	})
}

func TestEraseRemovesMinimaAndMaximaFromHistory(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: bigint, name: text, region: text}}
  bosses: {push: {}, fields: {region: text, boss: text}}
stores:
  dst: {key: [id]}
  regions: {kind: aggregate, key: [region]}
  copy: {key: [region]}
  profile: {key: [region]}
  profile_copy: {key: [region]}
  named: {key: [top]}
  world: {kind: aggregate, key: [one]}
transfers:
  t: {from: src, to: dst}
  regions: {from: dst, to: regions, rules: {top: {max: name}, n: {sum: "1"}}}
  copy: {from: regions, to: copy}
  profile: {from: regions, to: profile, rules: {top: upper(top)}}
  bosses: {from: bosses, to: profile}
  profile_copy: {from: profile, to: profile_copy}
  named: {from: regions, to: named}
  world: {from: regions, to: world, rules: {one: "1", top: {max: top}, n: {sum: n}}}
`, func(w *world) {
		w.push("bosses", "region=n boss=ann")
		w.requests("src", "id=1 name=zebulon.quist region=s; id=2 name=bob region=n; id=3 name=zz region=e | id=1 name=zebulon.quist region=n")
		w.requests("src", "id=4 name=al region=s | id=1 name=zebulon.quist region=e | id=1 name=zebulon.quist region=n")
		w.erase("dst", "id = 1")
		w.wantNowhere("zebulon.quist")
		w.wantNowhere("ZEBULON.QUIST")
		for _, relation := range []string{"regions", "copy"} {
			w.wantQuery("select region, top, n from "+relation, "e zz 1; n bob 1; s al 1")
		}
		w.wantQuery("select top, boss from profile_copy where region = 'n'", "BOB ann")
		w.wantQuery("select top from named", "al; bob; zz")
		w.wantQuery("select top, n from world", "zz 3")
		w.wantQuery("select distinct n from history.regions where region = 'e'", "1; 2")

		w.push("src", "delete id=2; id=5 name=cy region=s")
		w.wantQuery("select region, top, n from copy", "e zz 1; s cy 2")
		w.wantQuery("select top, n from world", "zz 3")
	})
}

func TestEraseFindsRecordsThatNeverLoaded(t *testing.T) {
	for name, rules := range map[string]string{
		"sql":                    `sql: "select _record, id, lower(email) as email, 10 / v as v from package where v <> 7"`,
		"sql that computes keys": `group_by: [id], sql: "select _record, id + 0 as code, lower(email) as email, 10 / v as v from package where v <> 7"`,
		"rules":                  `rules: {email: lower(email), v: "cast(10 / v as integer)"}`,
	} {
		key := "id"
		if strings.Contains(rules, "code") {
			key = "code"
		}
		t.Run(name, func(t *testing.T) {
			each(t, `
sources:
  src: {push: {}, fields: {id: bigint, email: text, v: integer, note: text}}
stores:
  dst: {key: [`+key+`]}
transfers:
  t: {from: src, to: dst, type: standard, filter: v <> 9, checks: {small: v <> 10}, `+rules+`}
`, func(w *world) {
				w.requests("src", "id=1 email=other v=2; id=2 email=Zebulon.quist v=1; id=3 email=Zebulon.quist v=9; id=4 email=zebulon.quist v=7;"+
					"id=5 email=zebulon.quist v=bad; id=6 email=zebulon.quist v=0; id=7 email=Zebulon.quist v=2; id=7 email=seventh v=2")
				w.runWith("t", api.Order{})
				w.requests("src", "id=8 email=Zebulon.quist v=2; id=8 email=eighth v=2 note=ulysses.vane; id=9 email=ninth v=2")
				w.erase("dst", "email = 'zebulon.quist'")
				w.wantNowhere("ebulon.quist")
				w.wantNowhere("ulysses.vane")
				w.runWith("t", api.Order{})
				w.wantQuery("select email from dst", "ninth; other")
				w.wantStack("t", "")
			})
		})
	}
}

func TestEraseOfAnOriginalKeyKeepsTheEditedRow(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {name: text, v: integer}}
stores:
  dst: {key: [name]}
transfers:
  t: {from: src, to: dst, checks: {known: length(name) < 9}}
`, func(w *world) {
		w.requests("src", "name=al v=1 | name=zebulon.quist v=2; name=zebulon.quist v=3; name=zebulon.quist v=4")
		w.edit("t", 2, "name", "bob")
		w.retry("t", 2)
		w.edit("t", 3, "name", "cy")
		w.erase("dst", "name = 'zebulon.quist'")
		w.wantNowhere("zebulon.quist")
		w.retry("t")
		w.equal("a rebuild", changes(w.rebuild("dst")), "dst +0 ~0 -0")
		w.undo("s-src-1")
		w.wantRows("dst", "bob 2; cy 3")
		w.erase("dst", "name = 'bob'")
		w.rebuild("dst")
		w.wantRows("dst", "cy 3")
	})
}
