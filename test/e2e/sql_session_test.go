package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestSQLOverThePostgresProtocol(t *testing.T) {
	onEachEngine(t, agency, func(_ *testing.T, p *project) {
		owner := p.serveSQL()
		s := owner.analyst()
		for _, check := range []func(sqlClient){checkQueries, checkParameters, checkSettings, checkTransactions, checkCursors, checkPortals} {
			check(s.connect())
		}
		checkSandbox(owner)
		checkScope(s.connect())
		checkCancellation(s.connect())
		checkChangeOfPlan(owner)
	})
}

func checkQueries(c sqlClient) {
	c.expect("select * from bookings order by id", "1|Oslo|10.50|2026-07-01 00:30:00+02\n2|O'Hare; --|0.25|2026-01-01 13:00:00+01\n3|Oslo|∅|∅")
	c.expect("select count(*) from changes.bookings; ; select ';' /* ; */ from history.bookings where id = 1; -- ;", "3\n;")
	c.expect(`select "public"."revenue"."amount" from "public"."revenue" where agency = 'Oslo'`, "10.50")
	c.expect("select sum(id) from freshet.public.bookings", "6")
	c.expect("select current_schema, current_schema(), pg_catalog.current_database(), current_user", "public|public|freshet|bi")
	contains(c.t, c.answer("select pg_catalog.version()"), "PostgreSQL 15.0 (Freshet ")
	c.expect(`select 'a_b' like 'a\_b', 'axb' like 'a\_b', 'abc' ~ 'b', 0.12345::numeric = 0.12345, 16777217::float`, "t|f|t|t|16777217")
	const document = `(select cast('{"a/b": [5, {"c": "x"}]}' as json) as doc) q`
	c.expect(`select doc #>> '{a/b,1,c}' = 'x', q.doc #> array['a/b', '0'], doc #>> '{no}' from `+document, "t|5|∅")
	c.expect(`select (q."doc"#>> (array[$1, 0::text]::text[]))::bigint from `+document, "5", "a/b")
	c.expect(`select agency from bookings where agency like 'O' || lower('\S') || '%'::text and id = 1`, "Oslo")
	c.expect(`select 'a_' like 'a!_' escape '!', 'a%' not ilike ('A\%'), 'x' like lower('\X')`, "t|f|t")
	const tiny = "0.00000000000000000001"
	c.expect("select $1::numeric > 0, cast('"+tiny+"' as numeric) > 0, '"+strings.Repeat("9", 30)+"'::numeric > 0", "t|t|t", tiny)
	must(c.t, c.Ping(c.t.Context()))
	contains(c.t, c.answer("select 1; select nothing_like_it from bookings; select 2"), "1\n42703 ")
	for sql, state := range map[string]string{
		"selec 1": "42601", "select 'open": "42601", "select no_such(1)": "42883", "select cast(agency as integer) from bookings": "22P02",
		"select $1": "42P02", "select '\xff'": "22021", "select " + strings.Repeat("(", 2000): "54000",
		"select * from generate_series(1, 1000001)": "54000",
	} {
		c.fails(sql, state)
	}
}

func checkParameters(c sqlClient) {
	c.expect("select id from bookings where agency = $1", "2", "O'Hare; --")
	c.expect("select id from bookings where agency = $1", "", "x' or true --")
	c.expect("select $1::text, '$1'", `$2'); select 1; \|$1`, `$2'); select 1; \`)
	c.expect("select id from bookings where amount > $1 order by id limit $2", "1\n2", "0.249999", 5)
	c.expect("select id from bookings where amount = $1", "", "0.251") // it is not rounded to the column's scale
	c.expect(`select id from bookings where "at" > $1`, "1", time.Date(2026, 6, 30, 22, 29, 59, 0, time.UTC))
	c.expect("select id from bookings where id = any($1) order by id", "1\n3", []int64{3, 1, 7})
	c.expect("select count(*) from bookings where agency = any($1)", "0", []string{})
	c.expect("select count(*) from bookings where agency like $1", "0", `Osl\_`)
	c.expect("select count(*) from bookings where id = $1 or $1 is null", "3", nil)
	c.expect(`select cast(date_trunc($1, "at") as date), count(*) from bookings where id = 1 group by date_trunc($1, "at")`, "2026-07-01|1", "month")
	described, err := c.Prepare(c.t.Context(), "", `select id, amount from bookings where id = $1 and agency = $2 and amount < $3 and "at" < $4`)
	must(c.t, err)
	equal(c.t, "types", fmt.Sprint(described.ParamOIDs, described.Fields[0].DataTypeOID, described.Fields[1].DataTypeOID), "[20 25 1700 1184] 20 1700")
	result := c.PgConn().ExecParams(c.t.Context(), "select id from bookings where id = $1", [][]byte{[]byte("1.5")}, nil, nil, nil).Read()
	contains(c.t, stateOf(result.Err), `22P02 parameter $1: "1.5" is not a value of type bigint`)

	var batch pgx.Batch
	batch.Queue("select cast(agency as integer) from bookings where id = $1", 1)
	batch.Queue("set time zone 'UTC'")
	contains(c.t, stateOf(c.SendBatch(c.t.Context(), &batch).Close()), "22P02")
	c.expect("show timezone", "Europe/Berlin") // what follows an error is skipped
}

func checkSettings(c sqlClient) {
	const day = `select "at", cast("at" as date) from bookings where id = 1`
	c.expect("set session timezone to 'America/New_York'; "+day, "SET\n2026-06-30 18:30:00-04|2026-06-30")
	equal(c.t, "reported", c.PgConn().ParameterStatus("TimeZone"), "America/New_York")
	c.expect("select current_setting('TimeZone')", "America/New_York")
	c.expect("set time zone 'GMT+03:00'; "+day, "SET\n2026-06-30 19:30:00-03|2026-06-30")
	c.expect("set time zone 3; "+day, "SET\n2026-07-01 01:30:00+03|2026-07-01")
	c.expect("set time zone 'UTC'; "+day, "SET\n2026-06-30 22:30:00+00|2026-06-30")
	c.expect("reset timezone; "+day, "RESET\n2026-07-01 00:30:00+02|2026-07-01")
	c.expect("set application_name = 'x'; set extra_float_digits = 3; set datestyle to 'ISO'; set role none", "SET\nSET\nSET\nSET")
	c.expect("show transaction isolation level; show application_name", "read committed\nx")
	c.expect("discard all; show application_name; deallocate all", "DISCARD ALL\n\nDEALLOCATE ALL")
	for sql, state := range map[string]string{
		"set time zone 'Mars/Olympus'": "22023", "set datestyle = 'German'": "0A000", "set search_path = changes": "0A000",
		"set client_encoding = 'LATIN1'": "0A000", "set extra_float_digits = 0": "0A000", "set role owner": "0A000",
		"set memory_limit = '1TB'": "42704", "show data_directory": "42704", "deallocate unknown": "26000",
	} {
		c.fails(sql, state)
	}
}

func checkTransactions(c sqlClient) {
	c.expect("begin read only; set local time zone 'UTC'; show timezone; commit; show timezone", "BEGIN\nSET\nUTC\nCOMMIT\nEurope/Berlin")
	c.expect("begin; set time zone 'UTC'; rollback; show timezone", "BEGIN\nSET\nROLLBACK\nEurope/Berlin")
	c.expect("begin; savepoint a", "BEGIN\nSAVEPOINT")
	c.fails("selec", "42601")
	c.fails("select 1", "25P02")
	equal(c.t, "status", c.PgConn().TxStatus(), 'E')
	c.expect("rollback to a; select 1", "ROLLBACK\n1")
	c.fails("delete from bookings", "25006")
	c.expect("commit", "ROLLBACK")
	c.fails("begin isolation level repeatable read", "0A000", "only READ COMMITTED")
	equal(c.t, "status", c.PgConn().TxStatus(), 'I')
}

func checkCursors(c sqlClient) {
	c.expect("begin; declare c cursor for select id, amount from bookings order by id; fetch 2 from c", "BEGIN\nDECLARE CURSOR\n1|10.50\n2|0.25")
	c.expect("fetch all c; fetch c; commit", "3|∅\nCOMMIT")
	c.fails("fetch c", "34000")
}

// exchange sends messages and a Sync, and names what comes back.
func (c sqlClient) exchange(messages ...pgproto3.FrontendMessage) string {
	wire := c.PgConn().Frontend()
	for _, message := range append(messages, &pgproto3.Sync{}) {
		wire.Send(message)
	}
	must(c.t, wire.Flush())
	for got := ""; ; {
		message, err := wire.Receive()
		must(c.t, err)
		switch message := message.(type) {
		case *pgproto3.ReadyForQuery:
			return strings.TrimSpace(got)
		case *pgproto3.DataRow:
			got += " " + string(message.Values[0])
		case *pgproto3.ErrorResponse:
			got += " " + message.Code
		default:
			got += " " + strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
		}
	}
}

func checkPortals(c sqlClient) {
	bind, two := &pgproto3.Bind{PreparedStatement: "s", DestinationPortal: "p"}, &pgproto3.Execute{Portal: "p", MaxRows: 2}
	c.expect("begin", "BEGIN")
	equal(c.t, "first", c.exchange(&pgproto3.Parse{Name: "s", Query: "select id from bookings order by id"}, bind,
		&pgproto3.Describe{ObjectType: 'P', Name: "p"}, two), "ParseComplete BindComplete RowDescription 1 2 PortalSuspended")
	equal(c.t, "rest", c.exchange(two), "3 CommandComplete")
	c.expect("commit", "COMMIT")
	equal(c.t, "after its transaction", c.exchange(two, bind), "34000")
	equal(c.t, "twice", c.exchange(&pgproto3.Parse{Name: "s", Query: "select 1"}), "42P05")
	equal(c.t, "two in one", c.exchange(&pgproto3.Parse{Query: "select 1; select 2"}), "42601")
	equal(c.t, "too many values", c.exchange(&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}}), "08P01")
	equal(c.t, "empty", c.exchange(&pgproto3.Parse{}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}),
		"ParseComplete BindComplete NoData EmptyQueryResponse")
}

func checkSandbox(owner sqlServer) {
	c, p := owner.connect(), owner.project
	for _, attempt := range sandboxAttempts(p) {
		if strings.HasPrefix(attempt, "set timezone") || strings.Contains(attempt, "pg_class") || strings.Contains(attempt, "current_setting") {
			continue // the session and the catalogue answer these, without the warehouse
		}
		for _, sql := range []string{
			attempt, "declare c cursor with hold for " + attempt, "select * from pg_class, (" + attempt + ") q",
			"select $1::integer from (" + attempt + ") q",
		} {
			_, extended := c.Prepare(c.t.Context(), "", sql)
			for _, state := range []string{stateOf(extended), stateOf(c.PgConn().Exec(c.t.Context(), sql).Close())} {
				if !strings.HasPrefix(state, "42") && !strings.HasPrefix(state, "25006") && !strings.HasPrefix(state, "0A") {
					c.t.Errorf("%s gives %q", sql, state)
				}
			}
		}
	}
	if _, err := os.Stat(filepath.Join(p.Dir, "out")); err == nil {
		c.t.Error("a query wrote a file")
	}
	c.fails("select * from freshet.definitions", "42P01")
	c.fails("select current_setting('data_directory'), current_setting('temp_directory')", "42501")
	c.expect("select count(*) from bookings", "3")
}

func checkScope(c sqlClient) {
	for _, sql := range []string{"table salaries", "select * from public.salaries", "select * from changes.salaries", "select salry from salaries"} {
		c.fails(sql, "42501", "may read only bookings, revenue")
		contains(c.t, c.answer(strings.Replace(sql, "table", "select * from", 1)+" where id = $1", 1), "42501")
	}
}

func checkCancellation(c sqlClient) {
	const endless = "select count(*) from generate_series(1, 100000) a (x), generate_series(1, 100000) b (y), bookings where x + y + id = x * y"
	answered := make(chan string)
	go func() { answered <- c.answer(endless) }()
	for got := ""; got == ""; { // a request that comes before the query has no effect
		select {
		case got = <-answered:
			equal(c.t, "cancelled", got, "57014 canceling statement due to user request")
		case <-time.After(50 * time.Millisecond):
			must(c.t, c.PgConn().CancelRequest(c.t.Context()))
		}
	}
	c.expect("set statement_timeout = '150ms'", "SET")
	c.fails(endless, "57014", "statement timeout")
	c.expect("reset all; select count(*) from bookings", "RESET\n3")
}

// checkChangeOfPlan changes a store while one client has stopped reading it, and another has prepared a query on it.
func checkChangeOfPlan(s sqlServer) {
	stalled, c := s.connect(), s.connect()
	rows, err := stalled.Query(c.t.Context(), "select repeat(agency, 50) from bookings, generate_series(1, 30000)")
	must(c.t, err)
	equal(c.t, "a first row", rows.Next(), true)
	const all, columns = "select * from bookings where id = $1", "select count(*) from information_schema.columns where column_name = 'note'"
	c.expect(all, "3|Oslo|∅|∅", 3)
	c.expect(columns, "0")
	s.project.write(strings.Replace(agency, "at: timestamptz", "at: timestamptz, note: text", 1))
	s.project.run(0, "apply")
	s.project.run(0, "erase", "bookings", "--where", "id = 1", "--yes") // which waits for every read
	c.expect(all, "0A000 cached plan must not change result type", 3)
	c.expect(all, "3|Oslo|∅|∅|∅", 3)
	c.expect(columns, "3")
	for rows.Next() {
		continue
	}
	equal(c.t, "the stalled query", rows.CommandTag().String(), "SELECT 90000")
}
