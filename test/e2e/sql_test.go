package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// sqlServer is a server that speaks the PostgreSQL protocol too.
type sqlServer struct {
	*server
	project *project
	address string
}

func (p *project) serveSQL(args ...string) sqlServer {
	p.t.Helper()
	started := p.launch(slices.Concat(serveArgs, []string{"--sql-listen", "127.0.0.1:0"}, args)...)
	var printed struct{ URL, SQL string }
	must(p.t, json.NewDecoder(started.stdout).Decode(&printed))
	token, err := os.ReadFile(p.dataFile("token"))
	must(p.t, err)
	return sqlServer{&server{started, p.t, printed.URL, strings.TrimSpace(string(token))}, p, printed.SQL}
}

// withToken takes the arguments of token create.
func (s sqlServer) withToken(args ...string) sqlServer {
	s.server = s.as(s.project, args...)
	return s
}

func (s sqlServer) dsn() string { return "postgres://anyone:" + s.token + "@" + s.address + "/freshet" }

func (s sqlServer) connect() sqlClient { return connectTo(s.t, s.dsn()) }

// refusal gives the SQLSTATE and the message with which a connection is turned away, or "".
func (s sqlServer) refusal(options string) string {
	conn, err := pgx.Connect(s.t.Context(), s.dsn()+"?"+options)
	if err == nil {
		err = conn.Close(s.t.Context())
	}
	return stateOf(err)
}

func stateOf(err error) string {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refused.Code + " " + refused.Message
	} else if err != nil {
		return err.Error()
	}
	return ""
}

type sqlClient struct {
	*pgx.Conn
	t *testing.T
}

func connectTo(t *testing.T, dsn string) sqlClient {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), dsn)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return sqlClient{conn, t}
}

// answer gives a line for each row and for each statement that has no columns, and then the error if there is one.
// Without arguments it is a simple query.
func (c sqlClient) answer(sql string, args ...any) string {
	var lines []string
	line := func(values [][]byte) {
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = string(value); value == nil {
				texts[i] = "∅"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	var err error
	if len(args) > 0 {
		rows, _ := c.Query(c.t.Context(), sql, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, args...)...)
		for rows.Next() {
			line(rows.RawValues())
		}
		err = rows.Err()
	} else {
		results := c.PgConn().Exec(c.t.Context(), sql)
		for results.NextResult() {
			result := results.ResultReader()
			hasColumns := len(result.FieldDescriptions()) > 0
			for result.NextRow() {
				line(result.Values())
			}
			if tag, err := result.Close(); err == nil && !hasColumns {
				lines = append(lines, tag.String())
			}
		}
		err = results.Close()
	}
	if err != nil {
		lines = append(lines, stateOf(err))
	}
	return strings.Join(lines, "\n")
}

func (c sqlClient) expect(sql, want string, args ...any) {
	c.t.Helper()
	equal(c.t, sql, c.answer(sql, args...), want)
}

func (c sqlClient) fails(sql, state string, parts ...string) {
	c.t.Helper()
	got := c.answer(sql)
	if !strings.HasPrefix(got, state+" ") {
		c.t.Errorf("%.200s gives %.300q, want SQLSTATE %s", sql, got, state)
	}
	contains(c.t, got, parts...)
}

const agency = `
timezone: Europe/Berlin
sources:
  web:
    push: {}
    fields: {id: bigint, agency: text, amount: "decimal(12,2)", at: timestamptz}
  staff: {push: {}, fields: {id: bigint, salary: integer}}
stores:
  bookings: {key: [id], description: What was booked}
  salaries: {key: [id]}
transfers:
  web: {from: web, to: bookings}
  staff: {from: staff, to: salaries}
views:
  revenue: {sql: "select agency, sum(amount) as amount from bookings where id not in (select id from salaries) group by agency"}
`

const threeBookings = `{"id": 1, "agency": "Oslo", "amount": 10.5, "at": "2026-06-30T22:30:00Z"}
{"id": 2, "agency": "O'Hare; --", "amount": 0.25, "at": "2026-01-01T12:00:00Z"}
{"id": 3, "agency": "Oslo"}`

// analyst may read the bookings and the view, and not the salaries.
func (s sqlServer) analyst() sqlServer {
	s.push(threeBookings)
	return s.withToken("bi", "--role", "read", "--store", "bookings", "--store", "revenue")
}
