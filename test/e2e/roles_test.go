package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"freshet/internal/auth"
)

// as is the same server, called with a new token. The arguments are those of token create.
func (s *server) as(p *project, args ...string) *server {
	s.t.Helper()
	var made auth.Token
	must(s.t, json.Unmarshal([]byte(p.run(0, slices.Concat([]string{"token", "create", "--json"}, args)...)), &made))
	other := *s
	other.token = made.Secret
	return &other
}

// The routes that are not listed here are for operators.
var (
	pushRoutes = regexp.MustCompile(`^\w+ /v1/sources/\{name\}/(records|soap|files)$`)
	dataRoutes = regexp.MustCompile(`^(POST /v1/(query|sign-in-links)|GET /v1/stores/\{name\}/feed)$`)
	// These show no records.
	watchRoutes = regexp.MustCompile(`^GET /(metrics|v1/(status|outline|definitions|objects/\{name\}|requests|daemons|subscribers|chains|chains/\{name\}/runs|runs/\{id\}))$`)
	adminRoutes = regexp.MustCompile(`^\w+ /v1/(apply|drop|tokens.*|backup.*|stores/\{name\}/erase)$`)
)

func TestEveryRouteWithEveryRole(t *testing.T) {
	p := embedded(t, bookings+"views: {other: {sql: select 1 as one}}")
	s := p.serve()
	is := (*regexp.Regexp).MatchString
	callers := []struct {
		*server
		may func(route string) bool
	}{
		{s.as(p, "push", "--role", "push"), pushRoutes.MatchString},
		{s.as(p, "read", "--role", "read"), func(r string) bool { return is(dataRoutes, r) || is(watchRoutes, r) }},
		{s.as(p, "operate", "--role", "operate"), func(r string) bool { return !is(pushRoutes, r) && !is(adminRoutes, r) }},
		{s.as(p, "admin", "--role", "admin"), func(string) bool { return true }},
		// Every name in the walk is out of this one's scope.
		{s.as(p, "scoped", "--role", "push,read", "--source", "web", "--store", "other"), func(r string) bool {
			return is(dataRoutes, r) && !strings.Contains(r, "{")
		}},
	}
	described := into[struct{ Paths map[string]map[string]any }](t, s.call(http.MethodGet, "/openapi.json", ""))
	equal(t, "there are routes", len(described.Paths) > 50, true)
	for path, methods := range described.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			for i, caller := range callers {
				got := caller.call(strings.ToUpper(method), regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "9"), "{}")
				if may := caller.may(route) || path == "/v1/caller"; may == (got.status == 403) || got.status == 401 {
					t.Errorf("%s by caller %d: %d %.200s", route, i, got.status, got.body)
				}
			}
		}
	}
	for _, path := range []string{"/v1//tokens", "/v1/query/../tokens", "/v1/%74okens", "/v1/tokens/"} {
		if got := callers[1].call(http.MethodGet, path, ""); got.status < 400 {
			t.Errorf("%s gives %d %s", path, got.status, got.body)
		}
	}
	equal(t, "HEAD", callers[1].call(http.MethodHead, "/v1/tokens", "").status, 403)
}

func TestATokenReadsOnlyItsStoresAndViews(t *testing.T) {
	const yaml = `
sources:
  web: {push: {}, fields: {id: bigint, agency: text, amount: "decimal(12,2)"}}
  staff: {push: {}, fields: {id: bigint, salary: integer}}
stores:
  bookings: {key: [id]}
  salaries: {key: [id]}
transfers:
  web: {from: web, to: bookings}
  staff: {from: staff, to: salaries}
views:
  headcount: {sql: "select count(*) as n from salaries"}
  payroll: {sql: "select * from salaries"}
`
	onEachEngine(t, yaml, func(t *testing.T, p *project) {
		s := p.serve()
		equal(t, "push", s.call(http.MethodPost, "/v1/sources/staff/records?wait=active", `{"id": 1, "salary": 7777}`).status, 200)
		limited := s.as(p, "bi", "--role", "push,read", "--source", "web", "--store", "bookings", "--store", "headcount")
		limited.push(records(1, 2))
		refused(t, limited.call(http.MethodPost, "/v1/sources/staff/records", `{"id": 2}`), 403, `token "bi" may push only to web`)
		limited.expect("select (select count(*) from changes.bookings), (select count(*) from history.Bookings), n from headcount", "[[2,2,1]]")
		limited.expect("with salaries as (select 5 as x) select x from salaries", "[[5]]")
		refused(t, limited.ask("select ammount from bookings"), 400, "ammount")
		for _, sql := range []string{
			"select * from salaries", "select * from SALARIES", "select * from changes.salaries", "select * from history.salaries",
			"select * from payroll", "describe salaries", "select salry from salaries", "select * from salarie",
			"select (select max(salary) from salaries) from bookings", "select * from bookings union all select id, '', salary from payroll",
			"with salaries as (select * from salaries) select * from salaries",
		} {
			s.ask(sql) // so that the server knows the query already
			got := limited.ask(sql)
			if refused(t, got, 403, "may read only bookings, headcount"); strings.Contains(got.body, "salar") {
				t.Errorf("%s gives %s", sql, got.body)
			}
		}
		for _, more := range []string{`"format": "csv"`, `"as_of": "2100-01-01T00:00:00Z"`} {
			refused(t, limited.call(http.MethodPost, "/v1/query", `{"sql": "select * from payroll", `+more+`}`), 403, "may read only")
		}
		equal(t, "its own feed", limited.call(http.MethodGet, "/v1/stores/bookings/feed?subscriber=a", "").status, 200)
		refused(t, limited.call(http.MethodGet, "/v1/stores/salaries/feed?subscriber=a", ""), 403, "may read only")
	})
}

func TestTokensAreKeptHashedUntilRevoked(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		secret := regexp.MustCompile(`freshet_\w+`).FindString(p.run(0, "token", "create", "shop", "--role", "push"))
		contains(t, p.run(1, "token", "create", "shop", "--role", "read"), "already")
		contains(t, p.run(2, "token", "create", "a"), "--role")
		contains(t, p.run(1, "token", "create", "a", "--role", "raed"), `did you mean "read"`)
		contains(t, p.run(1, "token", "create", "Owner", "--role", "read"), "built-in")
		contains(t, p.run(1, "token", "create", "a", "--role", "read", "--store", "bokings"), `did you mean "bookings"`)
		contains(t, p.run(1, "token", "create", "a", "--role", "operate", "--store", "bookings"), "whole project")
		contains(t, p.run(1, "token", "create", "a", "--role", "read", "--source", "web"), "role push")
		s := p.serve()
		shop := *s
		shop.token = secret
		equal(t, "records", shop.push(records(1, 1)).Records, 1)
		seen := p.run(0, "token", "list") + p.run(0, "token", "list", "--json")
		contains(t, seen, "shop", "push", "owner")
		contains(t, p.run(1, "token", "revoke", "shops"), `did you mean "shop"`)
		shop.push(records(1, 1))
		p.run(0, "token", "revoke", "shop")
		refused(t, shop.call(http.MethodPost, pushPath, records(2, 1)), 401, "revoked")
		s.stop()
		contains(t, s.log.String(), `"path":"/v1/tokens/shop/revoke","status":200,"by":"owner"`)
		files, _ := filepath.Glob(p.dataFile("control.*"))
		for _, file := range files {
			content, err := os.ReadFile(file)
			must(t, err)
			seen += string(content)
		}
		equal(t, "the secret is kept or shown", strings.Contains(seen+s.log.String(), secret), false)
	})
}
