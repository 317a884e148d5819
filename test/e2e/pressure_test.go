package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"freshet/internal/api"
	"freshet/internal/source/sourcetest"
)

// peakMemory is in MiB.
func (p *process) peakMemory(t *testing.T) (peak int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		t.Skip("the system does not tell a process's peak memory")
	}
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector takes several times the memory")
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &peak)
	must(t, err)
	return peak >> 10
}

func workbookWith(t *testing.T, rows string) string {
	t.Helper()
	return zipOf(t, map[string]string{
		"xl/workbook.xml":            `<workbook><sheets><sheet name="a" id="a"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Type="x/worksheet" Target="a.xml"/></Relationships>`,
		"xl/a.xml":                   `<worksheet><sheetData><row><c t="str"><v>id</v></c></row>` + rows + `</sheetData></worksheet>`,
	})
}

func zipOf(t *testing.T, files map[string]string) string {
	t.Helper()
	var body bytes.Buffer
	archive := zip.NewWriter(&body)
	for name, text := range files {
		part, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(part, text)
		must(t, err)
	}
	must(t, archive.Close())
	return body.String()
}

func TestBombsAreRefusedInBoundedMemory(t *testing.T) {
	s := embedded(t, bookings+"memory: 512MB\nlimits: {body: 4MiB, record: 1MiB}\n").serve()
	endless := func(encoding, first, then string) string {
		return compressed(t, encoding, first) + strings.Repeat(compressed(t, encoding, strings.Repeat(then, 1<<20)), 1000)
	}
	parquet := func(sql string) string {
		body, _ := json.Marshal(api.Query{SQL: sql, Format: "parquet"})
		return s.call(http.MethodPost, "/v1/query", string(body)).body
	}
	var nulls bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.Null, Nullable: true}}, nil)
	writer := ipc.NewWriter(&nulls, ipc.WithSchema(schema))
	must(t, errors.Join(writer.Write(array.NewRecordBatch(schema, []arrow.Array{array.NewNull(1 << 40)}, 1<<40)), writer.Close()))

	const filesPath, body, record = "/v1/sources/web/files?file=a", "limits.body", "limits.record"
	hugeSheet := workbookWith(t, strings.Repeat("<row/>", 3<<20))
	var calls sync.WaitGroup
	for _, c := range []struct{ path, content, limit string }{
		{pushPath, zipOf(t, map[string]string{"a.csv.zst": endless("zstd", "id\n", "\n")}), body},
		{pushPath, parquet("select 1 as id, repeat('x', 1000) as agency from range(30000)"), body},
		{pushPath, nulls.String(), body},
		{pushPath, hugeSheet, body},
		{filesPath, hugeSheet, body},
		{filesPath, workbookWith(t, `<row><c t="str"><v>`+strings.Repeat("x", 8<<20)+"</v></c></row>"), record},
		{filesPath, endless("gzip", "id,agency\n1,\"", "x"), record},
		{filesPath, endless("zstd", `{"agency": "`, "x"), record},
		{filesPath, endless("zstd", "PAR1\x15", "x"), body},
		{filesPath, parquet("select 1 as id, repeat('x', 2000000) as agency"), record},
	} {
		calls.Go(func() {
			refused(t, s.call(http.MethodPost, c.path, c.content, "Content-Type", "text/csv"), 413, c.limit)
		})
	}
	calls.Go(func() { refused(t, s.ask("select "+strings.Repeat("1,", 8e6)), 413, "words and signs") })
	calls.Wait()
	refused(t, s.ask("select repeat('x', 100000) from range(2000)"), 413, body)
	soap := s.call(http.MethodPost, "/v1/sources/web/soap", endless("gzip", "<Envelope>", " "), "Content-Encoding", "gzip")
	contains(t, fmt.Sprint(soap.status, soap.body), "413", body)
	equal(t, "a push afterwards", s.push(records(1, 1)).Records, 1)
	s.expect("select count(*) from bookings", "[[1]]")
	if peak := s.peakMemory(t); peak > 900 { // any one of the bombs would take 1,000
		t.Errorf("the server took %d MiB", peak)
	}
}

func TestStalledClientsHoldUpNobody(t *testing.T) {
	s := embedded(t, bookings+"memory: 512MB\nlimits: {body: 32MiB}\n").serve()
	s.push(records(1, 1))
	stall := func(call, rest, awaited string) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
		must(t, err)
		t.Cleanup(func() { must(t, conn.Close()) })
		_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s", call, s.token, rest)
		must(t, err)
		got := make([]byte, len(awaited))
		_, err = io.ReadFull(conn, got)
		must(t, err)
		equal(t, call, string(got), awaited)
	}
	const announced, goOn = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 8000000\r\nExpect: 100-continue\r\n\r\n", "HTTP/1.1 100"
	for range 50 {
		stall("POST "+pushPath, announced, goOn)
	}
	for _, path := range []string{"/v1/query", "/v1/sources/web/soap", "/sign-in"} {
		stall("POST "+path, announced, goOn)
	}
	stall("GET /v1/status", "X-Unfinished: ", "")
	for _, query := range []string{`{"sql": "select repeat(agency, 1e7::int) from bookings"}`, `{"sql": "select repeat(agency, 1e7::int) from bookings", "format": "csv"}`} {
		stall("POST /v1/query", fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(query), query), "HTTP/1.1 200")
	}
	equal(t, "records", s.push(records(1, 20_000)).Records, 20_000)
	s.expect("select count(*) from bookings", "[[20000]]")
}

func TestAPollThatHangsSaysSoAndGoesOn(t *testing.T) {
	t.Parallel()
	db := sourcetest.New(t, sourcetest.Postgres)
	db.Run("create table kinds (id integer primary key); insert into kinds values (1)")
	s := reading(t, db.URL, `
sources: {kinds: {poll: {connection: shop, table: kinds, every: 10ms}}}
stores: {names: {key: [id]}}
transfers: {names: {from: kinds, to: names}}
`).serve()
	s.await("select count(*) from names", "[[1]]")
	locker := connectTo(t, db.URL)
	_, err := locker.Exec(t.Context(), "begin; lock table kinds; insert into kinds values (2)")
	must(t, err)
	eventually(t, "status gives the cause", func() bool {
		return strings.Contains(s.call(http.MethodGet, "/v1/status", "").body, "the database, which has sent nothing for")
	})
	_, err = locker.Exec(t.Context(), "commit")
	must(t, err)
	s.await("select count(*) from names", "[[2]]")
}
