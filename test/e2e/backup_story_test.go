package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"freshet/internal/warehouse/enginetest"
)

// The story is one project's life in two halves, with a backup between them. The second half has to come out the same
// on the restored data as on the original.

const (
	keptFolder = "testdata/kept"
	// Each secret and each masked value has this in it.
	hush = "hush-hush"
	// Nothing listens there.
	hookURL = "http://127.0.0.1:0/" + hush
)

var storyStores = []string{"bookings", "priced", "journal", "totals", "rates", "kinds", "notes"}

func storyProject(t *testing.T, site enginetest.Site) *project {
	t.Helper()
	yaml, err := os.ReadFile(keptFolder + "/freshet.yaml")
	must(t, err)
	p := newProject(t, site, string(yaml))
	p.env = append(p.env, "HOOK_URL="+hookURL)
	return p
}

// do makes a call that has to succeed.
func (s *server) do(path, body string) string {
	s.t.Helper()
	return string(into[json.RawMessage](s.t, s.call(http.MethodPost, path, body)))
}

func (s *server) pushTo(source string, lines ...string) {
	s.t.Helper()
	s.do("/v1/sources/"+source+"/records?wait=active", strings.Join(lines, "\n"))
}

func booking(id int, agency, amount string) string {
	return fmt.Sprintf(`{"id": %d, "agency": %q, "amount": %q, "day": "2026-05-01", "card": "%s-%[1]d", "pin": "%[4]s"}`, id, agency, amount, hush)
}

// kind has a key whose parts the engines write each in their own way.
func kind(number int, rest string) string {
	return fmt.Sprintf(`{"moment": "2026-07-01T12:00:00.5Z", "raw": "AP9c", "share": "0.%04d", %s}`, number, rest)
}

type feedPage struct {
	Token   string
	More    bool
	Records []json.RawMessage
}

func (s *server) feed(store, query string) answer {
	s.t.Helper()
	return s.call(http.MethodGet, "/v1/stores/"+store+"/feed?"+query, "")
}

// keepsake is what the first half has handed out.
type keepsake struct{ Token, FeedToken string }

func firstHalf(p *project, s *server) (kept keepsake) {
	t := s.t
	t.Helper()
	s.pushTo("fx_rates", `{"agency": "a", "first": "2026-01-01", "last": "2026-12-31", "rate": 1.123456}`,
		`{"agency": "a", "first": "2026-08-01", "last": "2026-08-31", "rate": 2}`)
	s.pushTo("web", booking(1, "a", "10"), booking(2, "B", "20"), booking(3, "a", "30"), booking(7, "é", "1"), booking(8, "Z", "2"), booking(9, "b", "3"))
	s.do("/v1/sources/web/close", "{}")
	s.pushTo("web", booking(1, "a", "11"), booking(4, "a", "many"), booking(4, "a", "41"), booking(5, "B", "-1"))
	p.run(0, "chain", "run", "nightly")
	p.run(1, "chain", "run", "told")

	// This subscriber is owed the delete of an erased key, and that one is halfway through an order of texts.
	s.feed("bookings", "subscriber=erp")
	s.do("/v1/stores/bookings/erase", `{"where": "id = 9"}`)
	s.do("/v1/stores/rates/subscribers/bell/notify", `{"url": "`+hookURL+`"}`)
	kept.FeedToken = into[feedPage](t, s.feed("totals", "subscriber=crm&limit=2")).Token
	s.push(booking(2, "B", "21")+"\n"+booking(6, "a", "60"), "Idempotency-Key", "once")

	var values []string
	for _, name := range slices.Sorted(maps.Keys(edges)) {
		for _, edge := range edges[name] { // those that do not fit are stacked
			field := "a_" + strings.NewReplacer("(", "", ")", "", ",", "").Replace(name)
			values = append(values, kind(len(values)+1, fmt.Sprintf(`"hidden": "AFw=", %q: %s`, field, edge[0])))
		}
	}
	s.pushTo("samples", append(values, kind(1001, `"hidden": "/w==", "a_double": "NaN"`), kind(1002, `"hidden": "", "a_double": -0.0`),
		kind(1003, `"hidden": "", "a_double": "-Infinity"`), kind(1004, `"hidden": "", "a_date": "never"`))...)

	must(t, os.Mkdir(filepath.Join(p.Dir, "inbox"), 0o700))
	must(t, os.WriteFile(filepath.Join(p.Dir, "inbox/1.csv"), []byte("id,note\n1,one\n2,two\n"), 0o600))
	p.run(0, "load", "inbox")
	contains(t, s.do("/v1/transfers/notes/run", "{}"), `"waiting"`)
	kept.Token = s.as(p, "grafana", "--role", "read").token
	return kept
}

// secondHalf leans on all that the first has left, and gives the rows that come of it.
func secondHalf(p *project, s *server, kept keepsake) map[string]string {
	t := s.t
	t.Helper()
	reader, seen := *s, map[string]string{}
	reader.token = kept.Token
	reader.expect("select count(*) from large", "[[3]]")
	equal(t, "the push is a repeat", s.push(booking(2, "B", "21")+"\n"+booking(6, "a", "60"), "Idempotency-Key", "once").Duplicate, true)
	seen["rest of the first read"] = fmt.Sprintf("%s", into[feedPage](t, s.feed("totals", "subscriber=crm&after="+kept.FeedToken)).Records)
	repeated := into[feedPage](t, s.feed("bookings", "subscriber=erp"))
	contains(t, s.feed("bookings", "subscriber=erp&after="+repeated.Token).body, `"delete"`)

	changes := s.rows("select count(*) from changes.bookings")
	s.pushTo("web", booking(1, "a", "11"), booking(4, "a", "42")) // one changes nothing, and one is held
	s.expect("select count(*) from changes.bookings", changes)
	s.pushTo("web", `{"id": 6, "_mode": "delete"}`)
	s.expect("select highest from totals where agency = 'a'", `[["30.00"]]`)
	s.pushTo("samples", kind(1001, `"a_text": "filled"`), kind(1004, `"hidden": "", "a_text": "held"`))
	s.expect("select shown from kinds where a_text in ('filled', 'held')", `[["/w=="]]`)

	p.run(0, "errors", "edit", "web", "8", "amount=40")
	s.do("/v1/transfers/web/errors/retry", "{}")
	s.expect("select amount from bookings where id = 4", `[["42.00"]]`)
	s.do("/v1/requests/s-web-1/undo", "{}")
	s.do("/v1/stores/notes/activate", "{}")
	s.pushTo("web", booking(10, "a", "5"))
	s.expect("select id from bookings order by id", "[[1],[2],[4],[10]]")
	s.do("/v1/stores/bookings/erase", `{"where": "id = 2"}`)
	for _, store := range storyStores {
		seen[store] = s.sorted("select * from " + store)
	}
	seen["changes"] = s.sorted("select _mode, id, amount, gross, card from changes.bookings")
	return seen
}

// sorted gives a query's rows in an order that depends on no collation.
func (s *server) sorted(sql string) string {
	s.t.Helper()
	var rows []string
	for _, row := range into[struct{ Rows []json.RawMessage }](s.t, s.ask(sql)).Rows {
		rows = append(rows, string(row))
	}
	slices.Sort(rows)
	return strings.Join(rows, "\n")
}

// everything gives all that users can see of the story's data.
func everything(s *server) map[string]string {
	s.t.Helper()
	seen := map[string]string{"large": s.sorted("select * from large")}
	for _, store := range storyStores {
		for _, schema := range []string{"", "changes.", "history."} {
			seen[schema+store] = s.sorted("select * from " + schema + store)
		}
	}
	for _, path := range []string{"requests?limit=1000", "transfers/web/errors", "transfers/kinds/errors", "runs/c-nightly-1", "tokens"} {
		seen["/v1/"+path] = string(into[json.RawMessage](s.t, s.call(http.MethodGet, "/v1/"+path, "")))
	}
	return seen
}

func same(t *testing.T, got, want map[string]string) {
	t.Helper()
	for name := range want {
		equal(t, name, got[name], want[name])
	}
}
