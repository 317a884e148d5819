package conformance

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/daemon"
)

const inboxProject = `
sources:
  inbox: {files: {path: "in/*"}, fields: {id: integer, v: integer}}
stores:
  kept: {key: [id]}
transfers:
  inbox: {from: inbox, to: kept}
`

func TestFilesAreLoadedOnceAndInOrder(t *testing.T) {
	each(t, inboxProject, func(w *world) {
		w.wantLoad(w.loadWith("inbox", api.Load{}), "green")
		w.file("in/b.ndjson", "id=1 v=2")
		w.file("in/a.ndjson", "id=1 v=1; id=2 v=bad; id=2 v=3; id=3 v=3 colour=red")
		for _, unfinished := range []string{".c.ndjson", "~$c.xlsx", "c.ndjson.part", "c.TMP", "c.ndjson~", "folder/c.ndjson"} {
			w.file("in/"+unfinished, "id=9 v=9")
		}
		loaded := w.loadWith("inbox", api.Load{})
		w.wantLoad(loaded, "green; in/a.ndjson s-inbox-1 4; in/b.ndjson s-inbox-2 1")
		w.equal("the counts", loaded.LoadCounts, api.LoadCounts{Request: "s-inbox-2", Status: "green", Records: 5, Invalid: 1, Failed: 1, Held: 1})
		w.wantRows("kept", "1 2; 3 3")
		w.equal("the request", w.request("s-inbox-1").File+" "+w.request("s-inbox-1").Status, "in/a.ndjson closed")
		w.equal("the transfer's request", w.request("t-inbox-2").Status, "green")
		w.equal("the undeclared fields", fmt.Sprint(w.status().Sources[0].Undeclared), "[{colour 1}]")

		w.reopen()
		w.wantLoad(w.loadWith("inbox", api.Load{}), "green")
		w.wantLoad(w.load("inbox", "in/b.ndjson", "id=1 v=2"), "green; in/b.ndjson s-inbox-2 1 before")
		w.must(os.Symlink("in", filepath.Join(w.site.Dir, "link")))
		named := api.Load{Files: []string{"link/b.ndjson", filepath.Join(w.site.Dir, "in/../in/b.ndjson")}}
		w.wantLoad(w.loadWith("inbox", named), "green; in/b.ndjson s-inbox-2 1 before")
		named.Again = true
		w.wantLoad(w.loadWith("inbox", named), "green; in/b.ndjson s-inbox-3 1")

		for i, v := range []string{"7", "2", "7"} { // of one size, and with one modification time
			w.wantLoad(w.load("inbox", "in/b.ndjson", "id=1 v="+v), fmt.Sprint("green; in/b.ndjson s-inbox-", 4+i, " 1"))
			w.wantRows("kept", "1 "+v+"; 3 3")
		}
		w.wantLoadRefused("inbox", api.Load{Files: []string{"in/a.ndjson", "in/z.ndjson"}, Again: true}, "there is no file in/z.ndjson")
		w.wantLoadRefused("inbox", api.Load{Files: []string{"in"}}, "is a folder")
		w.equal("the staged records", w.status().Sources[0].Records, int64(9))

		_, err := w.app.Client().Send(w.ctx, http.MethodPost, "/v1/sources/inbox/records", []byte(`{"id": 1}`))
		w.contains("the refusal of a push", fmt.Sprint(err), "use freshet load inbox")
	})
}

func TestARefusedFileIsNotOvertaken(t *testing.T) {
	each(t, inboxProject, func(w *world) {
		problem := func() *daemon.Stall { return get[daemon.Status](w, "/v1/status").Sources[0].Problem }
		w.file("in/1.ndjson", "id=1 v=1")
		w.file("in/2.json", `{"id": 1, "v": 2} {"id": `)
		w.file("in/3.ndjson", "id=1 v=3")
		loaded := w.loadWith("inbox", api.Load{})
		w.wantLoad(loaded, "red; in/1.ndjson s-inbox-1 1")
		w.contains("the error", loaded.Error, "in/2.json")
		w.wantLoadRefused("inbox", api.Load{}, "in/2.json", "1 later file waits")
		w.contains("the status", fmt.Sprint(problem()), "mend the file")
		w.wantRows("kept", "1 1")

		w.file("in/2.json", `{"id": 1, "v": 2}`)
		w.equal("the status of a mended file", problem(), (*daemon.Stall)(nil))
		w.wantLoad(w.loadWith("inbox", api.Load{}), "green; in/2.json s-inbox-2 1; in/3.ndjson s-inbox-3 1")
		w.wantRows("kept", "1 3")
	})
}

func TestEmptyFilesAndFullLoads(t *testing.T) {
	each(t, inboxProject, func(w *world) {
		w.wantLoad(w.load("inbox", "in/0.ndjson", ""), "green; in/0.ndjson s-inbox-1 0")
		w.wantLoad(w.load("inbox", "in/1.ndjson", "id=1 v=1"), "green; in/1.ndjson s-inbox-2 1")
		w.wantLoad(w.loadWith("inbox", api.Load{Files: []string{"in/0.ndjson"}, Full: true}), "green; in/0.ndjson s-inbox-3 0")
		w.equal("the records of an empty request", len(get[api.RequestDetail](w, "/v1/requests/s-inbox-3?records=all").Staged), 0)
		w.wantRows("kept", "1 1")
		w.wantLoad(w.load("inbox", "in/2.ndjson", "id=2 v=2"), "green; in/2.ndjson s-inbox-4 1")
		w.wantRows("kept", "1 1; 2 2")

		w.must(os.Chtimes(filepath.Join(w.site.Dir, "in/1.ndjson"), longAgo, longAgo.Add(time.Hour)))
		w.wantLoad(w.loadWith("inbox", api.Load{Full: true}), "green; in/1.ndjson s-inbox-5 1")
		w.equal("which requests are full", fmt.Sprint(w.request("s-inbox-3").Full, w.request("s-inbox-4").Full, w.request("s-inbox-5").Full), "false false true")
		w.wantLoadRefused("inbox", api.Load{Files: []string{"in/1.ndjson", "in/2.ndjson"}, Full: true}, "takes one file")

		w.reopen(`path: "in/*"`, `path: "elsewhere/*", if_empty: fail`)
		w.wantLoadRefused("inbox", api.Load{}, "no file matches elsewhere/*")
		w.file("elsewhere/0.json", "[]")
		w.wantLoadRefused("inbox", api.Load{}, "elsewhere/0.json has no records", "if_empty")
	})
}

func TestALoadIsRedWithItsTransfer(t *testing.T) {
	each(t, strings.Replace(inboxProject, "to: kept", "to: kept, errors: {mode: hold}", 1), func(w *world) {
		loaded := w.load("inbox", "1.ndjson", "id=1 v=1; id=2 v=bad")
		w.equal("the counts", loaded.LoadCounts, api.LoadCounts{Request: "s-inbox-1", Status: "red", Records: 2, Invalid: 1, Failed: 1})
		loaded = w.load("inbox", "2.ndjson", "id=3 v=3")
		w.equal("a load that waits behind it", loaded.Status, "red")
		w.contains("the error", loaded.Error, "request release t-inbox-1")
	})
}

func TestAFileGetsARequestOfItsOwnAmongPushes(t *testing.T) {
	each(t, strings.Replace(inboxProject, `files: {path: "in/*"}`, "push: {}", 1), func(w *world) {
		w.wantLoadRefused("inbox", api.Load{}, "name the files")
		w.push("inbox", "id=1 v=1")
		const rows = 140_000 // several packages
		var content strings.Builder
		for id := range rows {
			fmt.Fprintf(&content, `{"id": %d, "v": 2}`+"\n", id+1)
		}
		w.wantLoad(w.load("inbox", "large.json", content.String()), fmt.Sprint("green; large.json s-inbox-2 ", rows))
		w.push("inbox", "id=2 v=3")
		w.equal("how the pushes' request closed", w.request("s-inbox-1").ClosedBy, "load")
		w.equal("the records pushed afterwards", w.request("s-inbox-3").Records, int64(1))
		w.wantQuery("select count(*), sum(v) from kept", fmt.Sprint(rows, " ", 2*rows+1))
		w.reopen(inboxStore, "other: {kind: aggregate, key: [v]}", "inbox: {from: inbox, to: kept}", `all: {from: inbox, to: other, rules: {n: {sum: "1"}}}`)
		w.wantRows("other", fmt.Sprint("1 1; 2 ", rows, "; 3 1"))
	})
}

const inboxStore = "kept: {key: [id]}"
