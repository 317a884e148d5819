package e2e

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

// visitor calls the monitor without a browser, and follows no redirect.
type visitor struct {
	t         *testing.T
	url       string
	transport http.RoundTripper
	session   *http.Cookie
}

// send takes pairs of a header's name and value.
func (v *visitor) send(method, path, form string, headers ...string) answer {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(form))
	must(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if request.Host = request.Header.Get("Host"); v.session != nil {
		request.AddCookie(v.session)
	}
	response, err := v.transport.RoundTrip(request)
	must(v.t, err)
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	must(v.t, response.Body.Close())
	for _, cookie := range response.Cookies() {
		v.session = cookie
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

func (s *server) visit() *visitor {
	v := &visitor{t: s.t, url: s.url, transport: client.Transport}
	v.send(http.MethodPost, "/sign-in", "token="+s.token)
	return v
}

func TestTheMonitorKeepsStrangersOut(t *testing.T) {
	p := embedded(t, bookings)
	p.env = append(p.env, "FRESHET_MONITOR_URL=https://freshet.example")
	s := p.serve()
	v := &visitor{t: t, url: s.url, transport: client.Transport}
	for _, path := range monitorPages {
		contains(t, v.send(http.MethodGet, path, "").header.Get("Location"), "/sign-in")
	}
	link := p.signInPath(s)
	equal(t, "after the link", v.send(http.MethodGet, link, "").header.Get("Location"), "/")
	equal(t, "the cookie", v.session.HttpOnly && v.session.SameSite == http.SameSiteLaxMode && !v.session.Secure && v.session.Value != s.token, true)
	other := &visitor{t: t, url: s.url, transport: client.Transport}
	equal(t, "a link that was used", other.send(http.MethodGet, link, "").header.Get("Location"), "/sign-in?spent")
	for _, next := range []string{"//elsewhere.example", "https://elsewhere.example", `/\elsewhere.example`, "/\t/elsewhere.example"} {
		equal(t, "the way back to "+next, other.send(http.MethodPost, "/sign-in", "token="+s.token+"&next="+url.QueryEscape(next)).header.Get("Location"), "/")
	}

	page := v.send(http.MethodGet, "/", "")
	contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	equal(t, "the API with only the cookie", v.send(http.MethodGet, "/v1/status", "").status, 401)
	const stop = "/do/stop?name=web&confirmed=yes"
	for _, c := range []struct {
		method, path string
		headers      []string
		status       int
	}{
		{http.MethodPost, stop, []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{http.MethodPost, stop, []string{"Sec-Fetch-Site", "same-site"}, 403},
		{http.MethodPost, stop, []string{"Origin", "http://elsewhere.example"}, 403},
		{http.MethodGet, stop, nil, 404},
		{http.MethodGet, "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}, 403},
		{http.MethodGet, "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200},
		{http.MethodGet, "/sign-in", []string{"Host", "rebound.example"}, 421},
		{http.MethodGet, "/sign-in", []string{"Host", "localhost:8000"}, 200},
		{http.MethodGet, "/sign-in", []string{"Host", "freshet.example"}, 200},
		{http.MethodPost, "/do/close?name=web", []string{"Origin", "https://freshet.example"}, 200},
	} {
		equal(t, c.method+" "+c.path+" "+strings.Join(c.headers, " "), v.send(c.method, c.path, "", c.headers...).status, c.status)
	}
	contains(t, v.send(http.MethodGet, "/stores/bookings/rows?where=true", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").body, "comes from another site")
	denied := s.as(p, "viewer", "--role", "read").visit().send(http.MethodPost, stop, "")
	equal(t, "an action without its role", denied.status, 403)
	contains(t, denied.body, "this needs the role operate")
	contains(t, v.send(http.MethodGet, "/", "").body, "Data is fresh")

	session := v.session
	v.send(http.MethodPost, "/sign-out", "")
	v.session = session
	equal(t, "a session that has ended", v.send(http.MethodGet, "/", "").status, 303)
}

func TestTheMonitorsCookieIsSecureUnderTLS(t *testing.T) {
	p := embedded(t, bookings)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.certify("cert.pem", "key.pem")}, DisableKeepAlives: true}
	address, err := p.launch(append(serveArgs, "--tls-cert", "cert.pem", "--tls-key", "key.pem")...).ready()
	must(t, err)
	token, err := os.ReadFile(p.dataFile("token"))
	must(t, err)
	v := &visitor{t: t, url: address, transport: transport}
	v.send(http.MethodPost, "/sign-in", "token="+url.QueryEscape(string(token)))
	equal(t, "secure", v.session.Secure, true)
	equal(t, "a page", v.send(http.MethodGet, "/", "").status, 200)
}

// The monitor lists requests and counts stacked records with SQL that nothing else runs.
func TestTheMonitorsListsOnEachEngine(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		s := p.serve()
		v := s.visit()
		shows := func(path string, present []string, absent ...string) {
			t.Helper()
			body := v.send(http.MethodGet, path, "").body
			contains(t, body, present...)
			for _, text := range absent {
				equal(t, text+" is at "+path, strings.Contains(body, text), false)
			}
		}
		for _, body := range []string{records(1, 2), records(3, 60) + bookingOf("70", "A", "x") + `{"id": "y"}`, records(100, 1)} {
			s.call(http.MethodPost, "/v1/sources/web/close", "{}")
			s.push(body)
		}
		p.run(0, "request", "undo", "s-web-1", "--yes")
		shows("/requests?status=undone", []string{"s-web-1"}, "s-web-2", "t-web-2")
		shows("/requests?status=closed", []string{"s-web-2"}, "s-web-1", "s-web-3", "t-web-2")
		shows("/requests?status=open&name=bookings", []string{"t-web-3"}, "s-web-3", "t-web-2")
		shows("/requests?name=wep", []string{"did you mean"})
		shows("/transfers/web/errors?cause="+url.QueryEscape(`field "amount" does not convert`), []string{"<h2>1 record</h2>", ">70<"}, ">y<")
		shows("/stores/bookings/rows?from=50", []string{">53<", ">100<", "Previous"}, ">52<", ">Next<")
		shows("/stores/bookings/history?key=1", []string{"1.25", "reverse"})
		shows("/sources/web/records?request=s-web-2", []string{"after=52"})
		contains(t, v.send(http.MethodPost, "/do/discard?name=web&confirmed=yes", "").body, "no record is selected")
	})
}

func TestTheMonitorShowsWhichServerRunsWhat(t *testing.T) {
	site := enginetest.Postgres(t)
	t.Parallel()
	f := newFleet(t, site.URL, 2, bookings)
	stale := f.ownerOf("web")
	fresh := f.other(stale)
	v := fresh.server().visit()
	port := strings.TrimPrefix(stale.server().url, "http://127.0.0.1")
	contains(t, v.send(http.MethodGet, "/", "").body, "Data is fresh", "2 of 2")
	contains(t, v.send(http.MethodGet, "/daemons", "").body, "this one", "daemon 1", port+" · jobs")

	fresh.write(strings.Replace(bookings, "agency: text", "agency: text\n      note: text", 1))
	fresh.run(0, "apply")
	for _, n := range f.nodes {
		contains(t, n.server().visit().send(http.MethodGet, "/", "").body, "so it does no work", "/daemons#servers", "1 of 2")
	}
}

func TestTheMonitorShowsSourcesThatReadADatabase(t *testing.T) {
	p := embedded(t, mirrorOfShop+"sources: {polled: {poll: {connection: shop, table: orders, cursor: id}}}")
	db := sourcetest.New(t, sourcetest.Postgres)
	db.Run("create table orders (id integer primary key, total integer); insert into orders values (1, 4711)")
	p.env = append(p.env, "SHOP_URL="+db.URL)
	s := p.serve()
	p.run(0, "load", "shop_orders")
	p.run(0, "load", "polled")
	s.call(http.MethodGet, "/v1/stores/orders/feed?subscriber=crm", "")
	v := s.visit()
	for path, want := range map[string][]string{
		"/":                            {"shop_orders"},
		"/sources":                     {"shop_orders", "polled"},
		"/sources/shop_orders":         {"cdc", "s-shop_orders-1"},
		"/sources/polled":              {"poll", "s-polled-1"},
		"/sources/shop_orders/records": {"4711"},
		"/stores/orders":               {"crm"},
	} {
		page := v.send(http.MethodGet, path, "")
		equal(t, path, page.status, http.StatusOK)
		contains(t, page.body, append(want, "</html>")...)
	}
}
