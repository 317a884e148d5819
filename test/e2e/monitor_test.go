package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// hostile would run, or start a call, if a page took it for markup.
const hostile = `"'></textarea><img id=pwned src=x onerror=alert(1) hx-post=/sign-out hx-trigger=load>{{.}}`

const monitored = `
sources:
  web:
    description: &hostile |-
      ` + hostile + `
    push: {}
    fields: {id: bigint, agency: text, amount: "decimal(12,2)", "<i id=pwned>": text}
  counter:
    files: {path: "inbox/*.csv"}
    fields: {id: bigint, agency: text, amount: "decimal(12,2)"}
stores:
  bookings: {key: [id]}
  agencies: {kind: aggregate, key: [agency]}
transfers:
  web: {from: web, to: bookings, description: *hostile, checks: {positive: amount >= 0}}
  counter: {from: counter, to: bookings, type: standard, activate: manual}
  agencies: {from: bookings, to: agencies, rules: {amount: {sum: amount}}}
views:
  large: {sql: select * from bookings where amount > 100}
chains:
  nightly:
    description: *hostile
    steps:
      - {id: late, assert: select count(*) > 0 from bookings where id = 77}
      - {id: never, assert: "select '<i id=pwned>' = ''"}
      - close_request: web
`

const exactID = "9007199254740993"

func bookingOf(id, agency, amount string) string {
	text, _ := json.Marshal(map[string]any{"id": json.Number(id), "agency": agency, "amount": amount})
	return string(text) + "\n"
}

// The parts share a browser, which is slow to start, and each goes on from the one before.
func TestTheMonitorInABrowser(t *testing.T) {
	p := embedded(t, monitored)
	s := p.serve()
	b := s.browse()
	for _, part := range []struct {
		name string
		run  func(*tab, *project, *server)
	}{
		{"signing in", signingIn}, {"mending a stop", mendingAStop}, {"the error stack", mendingRecords}, {"a load and its undo", loadingAndUndoing},
		{"looking at records", lookingAtRecords}, {"a failed chain", mendingAChain}, {"the console", querying}, {"an apply", applying},
		{"every page", seeingEveryPage}, {"roles", readingOnly}, {"a server that has gone", losingTheServer},
	} {
		if !t.Run(part.name, func(t *testing.T) {
			ownProject, ownServer := *p, *s
			ownProject.t, ownServer.t = t, t
			part.run(b.in(t), &ownProject, &ownServer)
		}) {
			return
		}
	}
}

func signingIn(b *tab, p *project, s *server) {
	b.open("/stores?q=book")
	b.fill("#token", "wrong")
	b.press("\r")
	b.sees(".notice", "unknown or revoked")
	b.fill("#token", s.token)
	b.press("\r")
	b.holds(`location.pathname + location.search == '/stores?q=book'`)
	b.click(".account")
	b.click("#account button", "Sign out")
	b.sees("h1", "Sign in")

	b.open(p.signInPath(s))
	b.sees("h1", "Data is fresh")
	b.holds(`location.href == %s && document.cookie == ''`, s.url+"/")
	b.holds(`document.querySelectorAll('.graph .edge').length == 7 && document.querySelectorAll('.plot canvas').length == 2`)
}

func mendingAStop(b *tab, _ *project, s *server) {
	b.press("gd")
	b.click("#row-web button", "Stop")
	b.confirm("Stop", "stopped")
	b.sees("#unassigned", "web")
	s.call(http.MethodPost, pushPath, bookingOf("1", "Oslo", "10")+bookingOf(exactID, hostile, "20"))
	b.press("go")
	b.sees("h1", "Data is not fresh")
	b.sees(".node.transfer", "web", "stopped")
	b.click(".trouble button", "Start real time")
	b.told("running")
	b.sees("h1", "Data is fresh")
	b.sees(".node.store", "bookings", "2 rows")

	b.press("gd")
	b.click("button", "Stop daemon")
	b.confirm("Stop", "Daemon 1 is stopped")
	b.click("button", "Start daemon")
	b.told("Daemon 1 is running")
}

func mendingRecords(b *tab, _ *project, s *server) {
	b.open("/")
	s.push(bookingOf(exactID, hostile, hostile) + bookingOf(exactID, hostile, "31") + bookingOf("2", "\nRome", "-2") + bookingOf("3", "Rome", "-3") + bookingOf("4", "Rome", "-4"))
	b.click(".trouble a", "Open error stack") // which the page has come to show by itself
	b.sees(".groups a", "3", "positive")
	b.sees("#entries tr", exactID, hostile, "failed")

	b.click("#entries td button", "Edit")
	b.holds(`document.activeElement.dataset.name == 'set.amount' && document.activeElement.value == %s`, hostile)
	b.press("30\r")
	b.told("2 applied")
	s.expect("select amount, agency = '"+strings.ReplaceAll(hostile, "'", "''")+"' from bookings where id = "+exactID, `[["31.00",true]]`)

	b.click("#entries td button", "Edit")
	b.fill(`[data-name="set.amount"]`, "2")
	b.click("#editor button", "Save and retry")
	b.told("1 applied")
	s.expect("select agency, amount from bookings where id = 2", `[["\nRome","2.00"]]`)

	b.click(".groups a", "positive")
	b.sees(".groups a[aria-current]", "positive")
	b.sees("#entries h2", "2 records")
	b.press("jjx")
	b.click("button", "Discard selected")
	b.confirm("Discard 1 record", "Discarded 1 record")
	b.click("button", "Edit all")
	b.sees("#question", "Edit 1 record")
	s.push(bookingOf("5", "Rome", "-5")) // after the question, so it is no part of the answer
	b.holds(`document.querySelector('[name=field]').value = 'amount'`)
	b.fill("dialog [name=value]", "4")
	b.confirm("Change 1 record", "Changed 1 record")
	b.click("button", "Retry all")
	b.told("1 applied, 1 failed")
	s.expect("select id from bookings where agency = 'Rome'", "[[4]]")
	b.sees("#log tr", "owner", "discard")
	s.push(bookingOf("6", "Rome", hostile))
}

func loadingAndUndoing(b *tab, p *project, s *server) {
	must(b.t, os.MkdirAll(filepath.Join(p.Dir, "inbox"), 0o700))
	file := filepath.Join(p.Dir, "<i id=pwned>.csv")
	must(b.t, os.WriteFile(file, []byte("id,agency,amount\n1,Bern,15\n8,Bern,80\n"), 0o600))
	p.run(0, "load", "counter", file)
	b.open("/transfers/counter")
	b.click("button", "Run transfer")
	b.told("2 waiting")
	b.click(".trouble button", "Activate")
	b.told("2 applied")
	b.click("#requests a", "t-counter-1")
	b.sees(".steps li", "Activate", "2")
	b.click("a", "s-counter-1")
	b.sees("h1", "s-counter-1")
	b.click("button", "Undo")
	b.sees("dialog .card", "bookings", "1 updated", "1 deleted", "Bern")
	s.expect("select count(*) from bookings where agency = 'Bern'", "[[2]]")
	b.confirm("Undo", "is done")
	b.sees(".title", "undone")
	s.expect("select id, agency from bookings where id in (1, 8)", `[[1,"Oslo"]]`)
}

func lookingAtRecords(b *tab, _ *project, _ *server) {
	b.press("/")
	b.fill("#find:focus", "book")
	b.press("\r")
	b.click(".tabs a", "Rows")
	b.fill("#filter", "nothing > 1")
	b.press("\r")
	b.sees(".notice", "nothing")
	b.fill("#filter", "id > 100")
	b.press("\r")
	b.holds(`document.querySelectorAll('tbody tr').length == 1`)
	b.press("j\r")
	b.holds(`document.querySelector('[name=key]')?.value == %s`, exactID)
	b.sees("#versions tr", exactID, hostile, "31.00")
	b.sees("#versions .marked", "31.00")
	b.sees("#trace tr", "arrived", exactID)

	b.open("/sources/web/records")
	b.click("[name=records]")
	b.holds(`document.querySelectorAll('tbody tr').length == 2`)
	b.sees("tbody tr", exactID, "does not convert")

	b.open("/transfers/web/simulation?request=s-web-1")
	b.fill("#filter", "id = 3")
	b.press("\r")
	b.sees("#outcome", "1 failed", "Nothing was written")
	b.sees("#outcome .card", "rror stack", "positive")

	b.press(kb.Escape + "gt")
	b.sees("h1", "Transfers")
	b.press("f")
	b.fill("#filter:focus", "count")
	b.holds(`document.querySelectorAll('tbody tr').length == 1 && document.activeElement.value == 'count'`)
}

func mendingAChain(b *tab, _ *project, s *server) {
	b.open("/chains")
	b.click("button", "Run now")
	b.sees("#step-late", "red")
	s.push(bookingOf("77", "Oslo", "7"))
	b.click("#run button", "Resume")
	b.told("goes on")
	b.sees("#step-never", "red")
	b.click("#step-never button", "Skip")
	b.confirm("Skip", "without step never")
	b.sees("#run > header", "green")
	b.holds(`document.querySelectorAll('.graph .edge').length == 2 && document.querySelectorAll('.timeline rect').length >= 2`)
}

func querying(b *tab, _ *project, _ *server) {
	b.open("/sql")
	b.fill("#sql", "select ammount from bookings")
	b.press("\r", kb.ModifierCtrl)
	b.sees("#answer .notice", "ammount")
	b.fill("#sql", `select agency, id as "<i id=pwned>" from bookings order by id desc limit 2`)
	b.click("#ask")
	b.sees("#answer", "2 rows", "Fresh as of", exactID, hostile)
	b.sees("#answer .u-legend", "<i id=pwned>")
	b.holds(`!document.getElementById('pwned') && location.search.includes('order+by')`)

	folder := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	must(b.t, err)
	b.click("#download")
	eventually(b.t, "the file is there", func() bool {
		text, _ := os.ReadFile(filepath.Join(folder, "result.csv"))
		return strings.Contains(string(text), exactID)
	})

	b.fill("#sql", "select i, i * 2 as twice from range(5000) t(i)")
	b.click("#ask")
	b.sees("#answer", "The first 1,000 rows")
}

func applying(b *tab, p *project, s *server) {
	p.write(strings.Replace(monitored, "amount > 100", "amount > 30", 1))
	b.open("/")
	b.click(".trouble button", "Apply")
	b.sees("dialog .card", "view large", "amount > 30")
	b.confirm("Apply 1 change", "Applied 1 change")
	s.expect("select id from large", "[["+exactID+"]]")
}

var monitorPages = []string{
	"/", "/sources", "/sources/web", "/sources/counter", "/sources/web/records?request=s-web-1", "/transfers", "/transfers/web",
	"/transfers/web/errors", "/transfers/web/simulation", "/errors", "/stores", "/stores/bookings", "/stores/bookings/rows",
	"/stores/bookings/history?key=" + exactID, "/views/large", "/requests", "/requests/t-web-1", "/requests/s-counter-1", "/daemons",
	"/chains", "/runs/c-nightly-1", "/sql?sql=" + url.QueryEscape(hostile), "/find?q=" + url.QueryEscape(hostile),
}

func seeingEveryPage(b *tab, _ *project, s *server) {
	s.push(fmt.Sprintf(`{"id": 9, "amount": 1, %q: 1}`, hostile)) // an undeclared field, which the status names
	b.do(chromedp.EmulateViewport(375, 700))
	defer b.do(chromedp.ResetViewport())
	for _, path := range monitorPages {
		b.open(path)
		b.holds(`document.querySelector('h1') && !document.querySelector('main > .empty h1, #pwned')`)
		equal(b.t, "what sticks out of a narrow screen at "+path, await[string](b, `String(document.documentElement.scrollWidth - document.documentElement.clientWidth)`), "0")
	}
	b.open("/stores/" + url.PathEscape(hostile))
	b.sees("main", "Not found", "<img id=pwned")

	ground := await[string](b, `getComputedStyle(document.body).backgroundColor`)
	b.click(".account")
	b.click("#account button", "Light or dark")
	b.open("/")
	b.holds(`getComputedStyle(document.body).backgroundColor != %s`, ground)
}

func readingOnly(b *tab, p *project, s *server) {
	b.signIn(s.as(p, "bi", "--role", "read", "--store", "agencies").token)
	b.holds(`location.pathname == '/sql' && document.querySelectorAll('.bar nav a').length == 1`)
	b.fill("#sql", "from bookings")
	b.click("#ask")
	b.sees("#answer", `token "bi" may read only agencies`)

	b.signIn(s.as(p, "viewer", "--role", "read").token)
	b.open("/transfers/web/errors")
	b.sees("main", "Not allowed", `this needs the role operate, and token "viewer" has only read`)
	b.open("/sources/web")
	b.holds(`document.querySelector('.title button:disabled') && !document.querySelector('main [hx-post]')`)
	p.run(0, "token", "revoke", "viewer")
	b.sees("h1", "Sign in")
}

func losingTheServer(b *tab, _ *project, s *server) {
	b.signIn(s.token)
	s.stop()
	b.sees("#refresher", "The server does not answer. This is the state at")
}
