package e2e

import (
	"encoding/base64"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"freshet/internal/control"
	"freshet/internal/warehouse/enginetest"
)

func TestEveryRouteNeedsAToken(t *testing.T) {
	p := embedded(t, bookings)
	p.env = append(p.env, "FRESHET_TOKEN=from-the-environment")
	s := p.serve()
	described := into[struct{ Paths map[string]map[string]any }](t, s.call(http.MethodGet, "/openapi.json", ""))
	equal(t, "push and query are described", described.Paths["/v1/sources/{name}/records"] != nil && described.Paths["/v1/query"] != nil, true)
	described.Paths["/openapi.json"] = map[string]any{"get": nil}
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
	}
	for path, methods := range described.Paths {
		for method := range methods {
			for _, wrong := range []string{"", "Bearer", "Bearer wrong", basic(""), s.token} {
				refused(t, s.call(strings.ToUpper(method), strings.Replace(path, "{name}", "web", 1), "", "Authorization", wrong), 401, "Bearer")
			}
		}
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		equal(t, path, s.call(http.MethodGet, path, "", "Authorization", "").status, 200)
	}
	for _, right := range []string{"bearer " + s.token, basic(s.token), "Bearer from-the-environment"} {
		equal(t, "status with a token", s.call(http.MethodGet, "/v1/status", "", "Authorization", right).status, 200)
	}
	for name, mode := range map[string]fs.FileMode{"token": 0o600, "": 0o700} {
		info, err := os.Stat(p.dataFile(name))
		must(t, err)
		equal(t, "mode of .freshet/"+name, info.Mode().Perm(), mode)
	}
	refused(t, s.call(http.MethodGet, "/v1/nothing", ""), 404, "/openapi.json")
	refused(t, s.call(http.MethodGet, pushPath, ""), 405, "GET")
	refused(t, s.call(http.MethodPost, "/v1/query", `{"query": "select 1"}`), 422)
	equal(t, "a query as curl -d sends it", s.call(http.MethodPost, "/v1/query", `{"sql": "select 1"}`,
		"Content-Type", "application/x-www-form-urlencoded").status, 200)
}

func TestLimitsRefuseQuicklyAndByName(t *testing.T) {
	const limits = "limits: {body: 1MiB, record: 1KiB, nesting: 4, query_rows: 10, query_time: 1s}\n"
	onEachEngine(t, bookings+limits, func(t *testing.T, p *project) {
		s := p.serve()
		post := func(body string, headers ...string) answer {
			return s.call(http.MethodPost, pushPath, body, headers...)
		}
		bombs := map[string]string{}
		for _, encoding := range []string{"gzip", "zstd"} {
			bombs[encoding] = strings.Repeat(compressed(t, encoding, strings.Repeat(" ", 4<<20)), 200)
		}
		start := time.Now()
		for encoding, bomb := range bombs {
			refused(t, post(bomb, "Content-Encoding", encoding), 413, "limits.body")
		}
		large := strings.Repeat(" ", 1<<20+1)
		refused(t, post(large), 413, "limits.body")
		chunked, err := s.try(http.MethodPost, pushPath, io.MultiReader(strings.NewReader(large)))
		must(t, err)
		refused(t, chunked, 413, "limits.body")
		refused(t, post(records(1, 1)+`{"agency": "`+strings.Repeat("a", 2000)+`"}`), 413, "line 2", "limits.record")
		refused(t, post(`{"a": [[[[[1]]]]]}`), 413, "limits.nesting")
		refused(t, s.ask("select * from generate_series(1, 11)"), 413, "limits.query_rows")
		refused(t, s.ask("select repeat('x', 2000000)"), 413, "limits.body")
		const slow = "with n as (select * from generate_series(1, 5000) g(i)) select max(md5(concat(a.i, b.i, c.i))) from n a, n b, n c"
		refused(t, s.ask(slow), 422, "limits.query_time")
		if took := time.Since(start); took > 15*time.Second {
			t.Errorf("the refusals took %s", took)
		}
		equal(t, "a push at the limit", s.push(large[1:]).Records, 0)
		s.expect("select count(*) from bookings", "[[0]]")
	})
}

func TestSecretsAreNeitherShownNorStored(t *testing.T) {
	const secret = "Tr0ub4dor"
	yaml := strings.Replace(bookings, "  web: {from: web, to: bookings}", `  web:
    from: web
    to: bookings
    filter: agency <> '${SALT}'
    rules:
      id: id + length('${SALT}')
      code: case when amount > 100 then cast(agency || '${SALT}' as integer) end
    checks:
      unlike: md5(agency || '${SALT}') <> ''
views:
  salted:
    sql: select md5(agency || '${SALT}') as digest from bookings
`, 1)
	onEachEngine(t, yaml, func(t *testing.T, p *project) {
		var seen strings.Builder
		p.env = append(p.env, "SALT="+secret)
		for _, salt := range []string{secret, secret, secret + "2"} {
			p.env[1] = "SALT=" + salt
			s := p.serve()
			s.push(records(1, 1) + `{"id": 2, "agency": "A", "amount": 500}`)
			for _, path := range []string{"status", "definitions", "requests", "transfers/web/errors", "transfers/web/errors/causes"} {
				seen.WriteString(s.call(http.MethodGet, "/v1/"+path, "").body)
			}
			s.stop()
			seen.WriteString(s.log.String())
		}
		contains(t, seen.String(), "A${SALT}")
		p.write(strings.Replace(yaml, "length('${SALT}')", "${SALT}", 1))
		seen.WriteString(p.run(2, "check"))
		contains(t, seen.String(), `rule "id" uses "${SALT}"`)
		must(t, p.data().Engine(t).Read(t.Context(), func(from control.Reader) error {
			const query = `select definition from freshet.definitions union all select query from freshet.views
				union all select grouping_rule from freshet.positions union all select messages from freshet.requests`
			stored, err := control.Collect(t.Context(), control.Select(from, query), func(text *string) []any { return []any{text} })
			seen.WriteString(strings.Join(stored, "\n"))
			equal(t, "versions of the transfer", strings.Count(strings.Join(stored, ""), `"effect"`), 2)
			return err
		}))
		if text := strings.ToLower(seen.String()); strings.Contains(text, strings.ToLower(secret)) {
			t.Errorf("the secret is in:\n%s", &seen)
		}
	})
}

func TestWarehousePasswordIsNeverShown(t *testing.T) {
	t.Parallel()
	site := enginetest.Postgres(t)
	address, err := url.Parse(site.URL)
	must(t, err)
	password, _ := address.User.Password()
	p := newProject(t, site, bookings)
	for _, wrong := range [][2]string{{password, password + "x"}, {password, password + "/x"}, {password, "x@" + password + "%"}, {"/test", "/none"}, {"disable", "never"}} {
		p.env = []string{"WAREHOUSE_URL=" + strings.Replace(site.URL, wrong[0], wrong[1], 1)}
		if printed := p.run(1, "check") + p.run(1, "status", "--json"); strings.Contains(printed, password) {
			t.Errorf("the password is in %s", printed)
		}
	}
}
