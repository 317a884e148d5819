package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"freshet/internal/api"
	"freshet/internal/control"
)

// Its store keeps every record, so one that was loaded twice shows.
const inbox = `
sources:
  web:
    files: {path: "in/box/**/*.ndjson"}
    fields: {id: bigint, agency: text, amount: "decimal(12,2)"}
stores:
  bookings: {kind: append}
transfers:
  web: {from: web, to: bookings}
`

// deliver puts a finished file in its place, dated back so that nothing waits for its writer to go on.
func (p *project) deliver(name, content string) {
	p.t.Helper()
	path, earlier := filepath.Join(p.Dir, name), time.Now().Add(-time.Hour)
	must(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(p.t, os.WriteFile(path+".part", []byte(content), 0o600))
	must(p.t, os.Chtimes(path+".part", earlier, earlier))
	must(p.t, os.Rename(path+".part", path))
}

const tally = "select count(*), count(distinct id) from bookings"

func (s *server) awaitRecords(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(n, " records are there, each once"), func() bool { return s.rows(tally) == fmt.Sprintf("[[%d,%[1]d]]", n) })
}

func (s *server) awaitStatus(part string) {
	s.t.Helper()
	eventually(s.t, "the status says "+part, func() bool { return strings.Contains(s.call(http.MethodGet, "/v1/status", "").body, part) })
}

func TestAServerWatchesForFiles(t *testing.T) {
	p := embedded(t, inbox)
	s := p.serve()
	p.deliver("in/box/1.ndjson", records(1, 2)) // into a folder that was not there
	s.awaitRecords(2)
	p.deliver("in/box/deeper/1.ndjson", records(3, 1))
	s.awaitRecords(3)

	var loads sync.WaitGroup
	p.deliver("in/box/2.ndjson", records(4, 1000))
	for range 2 {
		loads.Go(func() { p.run(0, "load", "web") })
	}
	loads.Wait()
	s.expect(tally, "[[1003,1003]]")

	p.deliver("in/box/3.ndjson", records(2000, 1)+`{"id": `)
	p.deliver("in/box/4.ndjson", records(2001, 1))
	s.awaitStatus("1 later file waits")
	contains(t, p.run(0, "status"), "source web: ", "in/box/3.ndjson", "mend the file")
	s.expect(tally, "[[1003,1003]]")
	p.deliver("in/box/3.ndjson", records(2000, 1))
	s.awaitRecords(1005)

	p.deliver("other/1.json", records(2500, 1))
	p.write(strings.Replace(inbox, "in/box/**/*.ndjson", "{in/box,other}/*json", 1))
	p.run(0, "apply")
	s.awaitRecords(1006)
	s.stop()

	p.deliver("in/box/5.ndjson", records(3000, 1))
	contains(t, p.run(0, "query", tally, "--json"), "[[1006,1006]]") // only a server watches
	p.serve().awaitRecords(1007)
}

func TestAFileIsLeftAloneWhileItIsOpenForWriting(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of a writer who pauses")
	}
	p := embedded(t, inbox)
	p.deliver("in/box/1.ndjson", records(1, 2))
	writer, err := os.OpenFile(filepath.Join(p.Dir, "in/box/1.ndjson"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	contains(t, p.run(1, "load", "web", "in/box/1.ndjson"), "still being written")
	s := p.serve()
	s.awaitStatus("still being written")
	s.expect(tally, "[[0,0]]")
	_, err = writer.WriteString(records(3, 2))
	must(t, err)
	must(t, writer.Close())
	s.awaitRecords(4)
}

// draftParts counts the packages of loads, finished or not.
func draftParts(t *testing.T, db *control.DB) (parts int) {
	must(t, control.Select(db, "select count(*) from draft_parts").Into(t.Context(), &parts))
	return parts
}

// Each load is disturbed once the first of its packages is on disk, and most of the file is still to come.
func TestALargeLoadIsAllOrNothing(t *testing.T) {
	const rows = 1_000_000
	onEachEngine(t, strings.Replace(inbox, `files: {path: "in/box/**/*.ndjson"}`, "push: {}", 1), func(t *testing.T, p *project) {
		p.deliver("large.ndjson", records(1, rows))
		s := p.serve()
		db := p.data().Control(t)
		begin := func() *process {
			load := p.launch("load", "web", "large.ndjson")
			for deadline := time.Now().Add(time.Minute); draftParts(t, db) == 0; <-time.After(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("the load has written nothing")
				}
			}
			return load
		}

		load := begin()
		earlier := time.Now().Add(-time.Minute)
		must(t, os.Chtimes(filepath.Join(p.Dir, "large.ndjson"), earlier, earlier))
		equal(t, "a load whose file changes fails", load.cmd.Wait() != nil, true)
		contains(t, load.log.String(), "still being written")
		equal(t, "the parts that it leaves", draftParts(t, db), 0)

		load = begin()
		s.kill()
		equal(t, "a load whose server is killed fails", load.cmd.Wait() != nil, true)
		s = p.serve()
		equal(t, "the parts that a kill leaves", draftParts(t, db), 0)
		equal(t, "the requests", s.call(http.MethodGet, "/v1/requests", "").body, "[]\n")

		load = begin()
		equal(t, "the request of a push meanwhile", s.push(records(rows+1, 1)).Request, "s-web-1")
		must(t, load.cmd.Wait())
		s.kill()
		contains(t, p.run(0, "load", "web", "large.ndjson"), "s-web-2", "loaded before")
		contains(t, p.run(0, "query", tally, "--json"), fmt.Sprintf("[[%d,%[1]d]]", rows+1))
	})
}

func TestOnlyTheOwnerNamesAnyFile(t *testing.T) {
	p := embedded(t, strings.Split(inbox, "stores:")[0]) // without a transfer, so that nothing watches
	p.env = append(p.env, "FRESHET_TOKEN=another")
	p.deliver("private.ndjson", records(1, 1))
	p.deliver("in/box/1.ndjson", records(2, 2))
	s := p.serve()
	load := func(token, file string) answer {
		return s.call(http.MethodPost, "/v1/sources/web/load", fmt.Sprintf(`{"files": [%q]}`, file), "Authorization", "Bearer "+token)
	}
	for _, file := range []string{"private.ndjson", "in/box/../../private.ndjson", filepath.Join(p.Dir, "private.ndjson"), "missing.ndjson"} {
		refused(t, load("another", file), 403, "not among the files")
	}
	equal(t, "a file that the path matches", into[api.Loaded](t, load("another", "in/box/1.ndjson")).Records, 2)
	equal(t, "the owner's file", into[api.Loaded](t, load(s.token, "private.ndjson")).Records, 1)
	equal(t, "a call without a body", into[api.Loaded](t, s.call(http.MethodPost, "/v1/sources/web/load", "")).Status, "green")

	const send = "/v1/sources/web/files?file=sent.ndjson"
	if _, err := s.try(http.MethodPost, send, io.MultiReader(strings.NewReader(records(1, 1000)), iotest.ErrReader(io.ErrClosedPipe))); err == nil {
		t.Error("an upload that broke off succeeded")
	}
	equal(t, "a file that is sent", into[api.Loaded](t, s.call(http.MethodPost, send, records(1, 3))).Request, "s-web-3")
	equal(t, "the same again", into[api.Loaded](t, s.call(http.MethodPost, send, records(1, 3))).Files[0].Duplicate, true)
}
