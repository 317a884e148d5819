package conformance

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"freshet/internal/api"
	"freshet/internal/source/odp/odptest"
	"freshet/internal/warehouse/enginetest"
)

// sap is a world with a stand-in for an ODP service, as the connection erp. Its source t reads the set items.
type sap struct {
	*world
	service *odptest.Service
	items   *odptest.Set
	// before sees each call first, and reports whether it has answered.
	before *atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

const queuedItems = `
sources:
  t:
    odp: {connection: erp, entity_set: EntityOfITEMS, page_size: 2}
    negated: [V]
stores:
  dst: {key: [ID]}
  direct: {key: [ID]}
  sums: {kind: aggregate, key: [G]}
transfers:
  t: {from: t, to: dst}
  direct: {from: t, to: direct, rules: {G: null, V: {sum: '"V"'}}}
  sums: {from: dst, to: sums, rules: {total: {sum: '"V"'}}}
`

func newItems(rows ...string) *odptest.Set {
	items := &odptest.Set{Name: "EntityOfITEMS", Key: []string{"ID"}, Properties: []string{"ID String", "G String", `V Decimal Precision="9"`}}
	items.Holds(odptest.Rows(rows...)...)
	return items
}

func withSAP(t *testing.T, site enginetest.Site, service *odptest.Service, project string, test func(w sap)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	w := sap{&world{T: t, ctx: ctx, site: site}, service, service.Sets[0], &atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]{}}
	server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		if before := w.before.Load(); before == nil || !(*before)(to, r) {
			service.ServeHTTP(to, r)
		}
	}))
	defer server.Close()
	defer w.close()
	w.open(fmt.Sprintf("connections: {erp: {url: %q, client: '100'}}\n%s", server.URL+odptest.Path, project))
	test(w)
	w.checkInvariants()
}

func oneSAP(t *testing.T, set *odptest.Set, project string, test func(w sap)) {
	t.Helper()
	t.Parallel()
	withSAP(t, enginetest.Embedded(t), &odptest.Service{Sets: []*odptest.Set{set}}, project, test)
}

func (w sap) intercept(before func(http.ResponseWriter, *http.Request) bool) { w.before.Store(&before) }

func (w sap) queue(changes ...string) {
	w.service.Change(func() { w.items.Queues(odptest.Rows(changes...)...) })
}

// read queues changes, and compares the number of records that the source then stages.
func (w sap) read(records int, changes ...string) {
	w.Helper()
	w.queue(changes...)
	loaded := w.loadWith("t", api.Load{})
	w.equal(fmt.Sprint("the records after ", changes), fmt.Sprint(loaded.Records, loaded.Error), fmt.Sprint(records))
}

func (w sap) wantSubscribed(want bool) {
	w.Helper()
	w.service.Change(func() { w.equal("the subscription", w.items.IsSubscribed(), want) })
}

func TestODPDeliversEachModeAndReloads(t *testing.T) {
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		service := &odptest.Service{Sets: []*odptest.Set{newItems("ID=1 G=a V=10", "ID=2 G=a V=20", "ID=3 G=b V=30")}}
		withSAP(t, site, service, queuedItems, func(w sap) {
			w.read(3)
			w.read(0)
			w.read(4, "C 1 ID=4 G=b V=40", "U -1 ID=1 G=a V=-10", "U 1 ID=1 G=b V=11", "D -1 ID=2 G= V=0")
			w.wantRows("dst", "1 b 11; 3 b 30; 4 b 40")
			w.wantRows("direct", "1 11; 3 30; 4 40")
			w.wantRows("sums", "b 81")

			w.read(2, "U 0 ID=3 G=b V=-30", "U 1 ID=3 G=b V=33")
			w.wantStack("direct", "8 failed; 9 held")
			w.wantFault("direct", 8, "conversion", "ODQ_CHANGEMODE U with ODQ_ENTITYCNTR 0")
			w.edit("direct", 8, "_mode", "before")
			w.retry("direct")
			w.wantRows("direct", "1 11; 3 33; 4 40")

			service.Change(func() { w.items.Terminate(); w.items.Holds(odptest.Rows("ID=3 G=b V=33", "ID=5 G=c V=50")...) })
			w.wantLoadRefused("t", api.Load{}, "has expired", "The delta token is not valid", "freshet load t --full")
			w.equal("the state", w.status().Sources[0].Pulling.State, "paused")
			w.loadWith("t", api.Load{Full: true})
			w.read(1, "C 1 ID=6 G=c V=60")
			w.wantRows("direct", "3 33; 5 50; 6 60")
			w.wantRows("sums", "b 33; c 110")
			w.wantStack("t", "")
		})
	})
}

// A fault spoils one call. Those that let the service see it first lose an answer that has had its effect.
var odpFaults = []func(w http.ResponseWriter, r *http.Request, service http.Handler){
	func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { odptest.Refuse(w, 500, "short dump") },
	func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, r)
		_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()-2])
	},
	func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		service.ServeHTTP(httptest.NewRecorder(), r)
		_, _ = w.Write([]byte("{"))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	},
}

func TestODPCountsOnceWhicheverCallFails(t *testing.T) {
	t.Parallel()
	for name, service := range map[string]*odptest.Service{
		"delta link": {}, "listed tokens": {Tokens: odptest.InLinks}, "next link": {Tokens: odptest.InNext},
		"exact repeats": {Tokens: odptest.InChanges, Repeats: true}, "exact repeats of listed tokens": {Tokens: odptest.InLinks, Repeats: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service.Sets = []*odptest.Set{newItems("ID=1 V=1", "ID=2 V=0", "ID=3 V=0")}
			const project = `
sources: {t: {odp: {connection: erp, entity_set: EntityOfITEMS, page_size: 2}, negated: [V]}}
stores: {direct: {key: [ID]}}
transfers: {t: {from: t, to: direct, rules: {G: null, V: {sum: V}}}}`
			withSAP(t, enginetest.Embedded(t), service, project, func(w sap) {
				// failEachCall loads until no call is left to spoil, and lets meanwhile change the service before each try.
				failEachCall := func(first api.Load, meanwhile func()) {
					for try := 0; ; try++ {
						meanwhile()
						var calls atomic.Int64
						w.intercept(func(to http.ResponseWriter, r *http.Request) bool {
							if calls.Add(1)-1 != int64(try/len(odpFaults)) {
								return false
							}
							odpFaults[try%len(odpFaults)](to, r, service)
							return true
						})
						if _, err := w.call("/v1/sources/t/load", first); err == nil {
							w.equal("whether at least three calls were spoilt", try >= 3*len(odpFaults), true)
							return
						}
					}
				}
				failEachCall(api.Load{}, func() {})
				w.wantRows("direct", "1 1; 2 0; 3 0")
				value := 1
				failEachCall(api.Load{}, func() {
					if value < 5 {
						w.queue(fmt.Sprintf("U -1 ID=1 V=-%d", value), fmt.Sprintf("U 1 ID=1 V=%d", value+1), "U 1 ID=2 V=1")
						value++
					}
				})
				w.wantRows("direct", "1 5; 2 4; 3 0")
				failEachCall(api.Load{Full: true}, func() {})
				w.intercept(func(http.ResponseWriter, *http.Request) bool { return false })
				w.read(1, "U 1 ID=3 V=7")
				w.wantRows("direct", "1 1; 2 0; 3 7")
			})
		})
	}
}

const plainItems = `
sources: {t: {odp: {connection: erp, entity_set: EntityOfITEMS, page_size: 2}}}
stores: {dst: {key: [ID]}}
transfers: {t: {from: t, to: dst}}
`

func TestODPFinishesAFullLoadThatBrokeOff(t *testing.T) {
	oneSAP(t, newItems("ID=1 V=1", "ID=2 V=2", "ID=3 V=3", "ID=4 V=4"), plainItems, func(w sap) {
		w.read(4)
		w.service.Change(func() { w.items.Holds(odptest.Rows("ID=1 V=1", "ID=2 V=2", "ID=3 V=3")...) })
		w.intercept(func(to http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("$skiptoken") {
				odptest.Refuse(to, 500, "short dump")
			}
			return r.URL.Query().Has("$skiptoken")
		})
		w.wantLoadRefused("t", api.Load{Full: true}, "500", "short dump")
		w.before.Store(nil)
		w.reopen()
		w.read(3)
		w.wantQuery("select ID from dst", "1; 2; 3")
	})
}

func TestODPWaitsForABusyServiceAndKeepsItsSession(t *testing.T) {
	oneSAP(t, newItems("ID=1 V=1", "ID=2 V=2", "ID=3 V=3"), plainItems, func(w sap) {
		var calls atomic.Int64
		w.intercept(func(to http.ResponseWriter, r *http.Request) bool {
			n := calls.Add(1)
			if _, err := r.Cookie("SAP_SESSIONID"); err != nil && n > 1 || r.URL.Query().Get("sap-client") != "100" {
				w.Errorf("call %d lacks the cookie or the client: %s", n, r.URL)
			}
			http.SetCookie(to, &http.Cookie{Name: "SAP_SESSIONID", Value: "1", Path: "/"})
			if status := []int{0, 202, 503, 429}[n%4]; status != 0 {
				to.Header().Set("Retry-After", "0")
				to.WriteHeader(status)
			}
			return n%4 != 0
		})
		w.read(3)
		w.read(1, "C 1 ID=4 V=4")
	})
}

func TestODPRefusesATokenThatWouldRepeatOrSkip(t *testing.T) {
	t.Parallel()
	service := &odptest.Service{Tokens: odptest.InLinks, Sets: []*odptest.Set{newItems("ID=1 V=1")}}
	withSAP(t, enginetest.Embedded(t), service, plainItems, func(w sap) {
		w.read(1)
		w.queue("C 1 ID=2 V=2")
		for token, refusal := range map[string]string{"000000001": "without a new token", "000000099": "something else has begun a first load"} {
			w.intercept(func(to http.ResponseWriter, r *http.Request) bool {
				if strings.Contains(r.URL.Path, "DeltaLinksOf") {
					_, _ = fmt.Fprintf(to, `{"d":{"results":[{"DeltaToken":"D20270104120000_%s","IsInitialLoad":true}]}}`, token)
				}
				return strings.Contains(r.URL.Path, "DeltaLinksOf")
			})
			w.wantLoadRefused("t", api.Load{}, refusal)
		}
		w.before.Store(nil)
		w.read(1)
	})
}

func TestODPSelectsStartsWithoutDataAndEndsItsSubscription(t *testing.T) {
	project := strings.Replace(plainItems, "page_size: 2}", `filter: "G eq 'a+b & c'", select: [V, ID]}, init: without_data`, 1)
	oneSAP(t, newItems("ID=1 G=a V=1"), project, func(w sap) {
		var first atomic.Value
		w.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("$filter") {
				first.Store(r.URL.RawQuery)
			}
			return false
		})
		w.read(0)
		w.equal("the first call", first.Load(),
			"$format=json&$filter=G%20eq%20'a%2Bb%20%26%20c'&$select=ID,V,ODQ_CHANGEMODE,ODQ_ENTITYCNTR&sap-client=100")
		w.read(1, "C 1 ID=2 G=a V=2")
		w.wantRows("dst", "2 2")

		w.apply("a+b & c", "a")
		w.wantLoadRefused("t", api.Load{}, "another service, client, entity set, filter or select", "--full")
		w.loadWith("t", api.Load{Full: true})
		w.wantRows("dst", "1 1")

		_, objects, _ := strings.Cut(w.project, "\n")
		w.apply(objects, "sources: {other: {push: {}, fields: {id: text}}}")
		w.intercept(func(to http.ResponseWriter, _ *http.Request) bool { to.WriteHeader(502); return true })
		_ = w.refused("/v1/drop", api.Drop{Names: []string{"source/t"}}, "nothing was dropped", "502", "ODQMON")
		w.before.Store(nil)
		preview := post[api.Dropped](w.world, "/v1/drop", api.Drop{Names: []string{"source/t"}, Manner: api.Manner{DryRun: true}})
		w.contains("the preview", fmt.Sprint(preview.Objects[0].Notes), "its subscription to EntityOfITEMS is ended")
		w.wantSubscribed(true)
		w.drop("source/t")
		w.wantSubscribed(false)
	})
}

func TestODPFollowsANewPropertyWithoutLosingItsValues(t *testing.T) {
	oneSAP(t, newItems("ID=1 G=a V=1"), plainItems, func(w sap) {
		w.read(1)
		w.service.Change(func() { w.items.Properties = append(w.items.Properties, "NOTE String") })
		w.read(1, "C 1 ID=2 G=a V=2 NOTE=new")
		w.wantRows("dst", "1 a 1 null; 2 a 2 new")
	})
}

func TestODPReadsASetWithoutDeltasInFull(t *testing.T) {
	items := newItems("ID=1 G=a V=1", "ID=2 G=a V=2")
	items.Untracked = true
	oneSAP(t, items, plainItems, func(w sap) {
		w.read(2)
		w.service.Change(func() { items.Holds(odptest.Rows("ID=2 G=b V=2")...) })
		w.read(1)
		w.wantRows("dst", "2 b 2")
		w.wantSubscribed(false)
	})
}

func TestODPValuesAreExact(t *testing.T) {
	items := &odptest.Set{Name: "EntityOfITEMS", Key: []string{"ID"}, Properties: []string{
		"ID Int64", `DAY DateTime sap:display-format="Date"`, "LOCAL DateTime", "AT DateTimeOffset", "CLOCK Time",
		`LONG Decimal Precision="21" Scale="7"`, "DATS String", "FLAG String", "RAW Binary", `V Decimal Precision="31" Scale="2"`, "NOTE String",
	}}
	items.Holds(odptest.Rows(
		"ID=9007199254740993 DAY=/Date(-86400000)/ LOCAL=/Date(1500)/ AT=/Date(3600000+0060)/ CLOCK=PT11H10M59S "+
			"LONG=20150107230000.0000000 DATS=99991231 FLAG=X RAW=AAE= V=12345678901234567890123456789.01 NOTE=\\u00e4",
		"ID=2 DAY=null AT=/Date(0)/ CLOCK=PT9H LONG=0.0000000 DATS=00000000 FLAG= NOTE=",
		"ID=3 DAY=/Date(1)/", "ID=4 CLOCK=PT25H", "ID=5 V=1.005", "ID=6 LOCAL=/Date(x)/", `ID=7 NOTE=\ud83d`)...)
	project := strings.Replace(plainItems, "page_size: 2}", "page_size: 2}, types: {LONG: timestamptz, DATS: date, FLAG: boolean}", 1)
	oneSAP(t, items, project, func(w sap) {
		w.read(7)
		w.wantRows("dst", `2 null null 1970-01-01T00:00:00Z 09:00:00 null null false null null ""; `+
			"9007199254740993 1969-12-31 1970-01-01T00:00:01.5Z 1970-01-01T00:00:00Z 11:10:59 2015-01-07T23:00:00Z 9999-12-31 true AAE= "+
			"12345678901234567890123456789.01 ä")
		w.wantStack("t", "3 failed; 4 failed; 5 failed; 6 failed; 7 failed")
		w.wantFault("t", 6, "conversion", `"LOCAL"`, "/Date(x)/")
	})
}

func TestODPSparesTheUserAfterRefusedLogons(t *testing.T) {
	oneSAP(t, newItems("ID=1 V=1"), plainItems, func(w sap) {
		w.read(1)
		w.intercept(func(to http.ResponseWriter, _ *http.Request) bool {
			to.WriteHeader(http.StatusUnauthorized)
			return true
		})
		w.wantLoadRefused("t", api.Load{}, "401", "an hour apart", "credentials")
		w.equal("the state", w.status().Sources[0].Pulling.State, "paused")
		w.before.Store(nil)
		w.read(1, "C 1 ID=2 V=2")
		w.equal("the state", w.status().Sources[0].Pulling.State, "current")
	})
}

func TestODPTurnsBackTheFiguresOfBeforeImagesAndPairsThemAcrossPages(t *testing.T) {
	items := newItems("ID=1 G=a V=1")
	items.Properties = append(items.Properties, `YEAR Int32 sap:aggregation-role="dimension"`)
	const project = `
sources: {t: {odp: {connection: erp, entity_set: EntityOfITEMS, page_size: 1}}}
stores: {log: {kind: append}, dst: {key: [ID]}}
transfers:
  log: {from: t, to: log, rules: {kind: _mode}}
  t: {from: t, to: dst, checks: {small: V < 10}}`
	oneSAP(t, items, project, func(w sap) {
		w.read(1)
		w.read(2, "U -1 ID=1 G=a V=-1 YEAR=2026", "U 1 ID=1 G=a V=20 YEAR=2026")
		w.wantQuery("select kind, V, YEAR from log", "after 1 null; after 20 2026; before 1 2026")
		w.equal("the records that wait together", len(w.entries("t")), 2)
	})
}
