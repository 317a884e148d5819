package conformance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/api"
	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/warehouse"
)

// twoFlows has nothing in common between src and far.
const twoFlows = `
sources:
  src: {push: {}, fields: {id: bigint, g: text, v: integer}}
  far: {push: {}, fields: {id: bigint, w: integer}}
stores:
  dst: {key: [id]}
  sums: {kind: aggregate, key: [g]}
  apart: {key: [id]}
transfers:
  t: {from: src, to: dst}
  sums: {from: dst, to: sums, rules: {total: {sum: v}}}
  far: {from: far, to: apart, rules: {w: {sum: w}}}
views:
  large: {sql: select id from dst where v > 1}
  larger: {sql: select id from large where id > 1}
`

// rewrite edits the file. The arguments are pairs of old and new text.
func (w *world) rewrite(edits ...string) {
	w.Helper()
	w.write(w.edited(edits...))
}

// apply edits the file, has the open project take it, and gives the changes as text.
func (w *world) apply(edits ...string) string {
	w.Helper()
	w.rewrite(edits...)
	return changesText(operate[api.Applied](w, "/v1/apply", api.Manner{}).Changes)
}

func changesText(changes []plan.Change) string {
	lines := make([]string, len(changes))
	for i, c := range changes {
		lines[i] = strings.Join(append([]string{fmt.Sprint(c.Ref, " ", c.Action)}, c.Details()...), " | ")
	}
	return strings.Join(lines, "\n")
}

// refused makes a call that has to fail with the given words.
func (w *world) refused(path string, body any, words ...string) error {
	w.Helper()
	_, err := w.app.Client().Post(w.ctx, path, body)
	for _, part := range words {
		w.contains("the refusal of "+path, fmt.Sprint(err), part)
	}
	return err
}

func (w *world) define(statement string) {
	w.Helper()
	w.must(w.app.Transfers().Engine.Define(w.ctx, func(tx warehouse.Tx) error {
		_, err := tx.Exec(w.ctx, statement)
		return err
	}))
}

func TestApplyListsAndMakesItsChanges(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("src", "id=1 g=a v=1; id=2 g=a v=2; id=3 g=b v=5000000000")
		w.equal("with no edit", w.apply(), "")
		w.equal("with another layout", w.apply("dst: {key: [id]}", "dst: # rows\n    key: ['id']"), "")
		w.rewrite("v: integer", "v: bigint, note: text", "{sum: v}", "{sum: v * 10}", "stores:", "stores:\n  copy: {key: [id]}",
			"  far: {from: far, to: apart, rules: {w: {sum: w}}}", "  copy: {from: dst, to: copy}", "  apart: {key: [id]}\n", "")
		const want = `source/src changed | fields.v: integer → bigint | + fields.note: text
store/copy added
transfer/sums changed | rules.total.sum: v → v * 10
transfer/copy added | it starts at the beginning of dst
store/apart left out | it keeps its data until: freshet drop store/apart
transfer/far left out | it keeps its data until: freshet drop transfer/far
store/dst changed | field v is widened from integer to bigint | field note is added as text, and is NULL in the rows so far
store/sums changed | `
		preview := changesText(post[api.Applied](w, "/v1/apply", api.Manner{DryRun: true}).Changes)
		w.contains("the dry run", preview, want)
		w.contains("the dry run", preview, "it is computed again")
		w.equal("edited", get[api.Status](w, "/v1/status").Edited, true)
		w.wantRows("dst", "1 a 1; 2 a 2")

		w.equal("the changes", w.apply(), preview)
		w.equal("edited", get[api.Status](w, "/v1/status").Edited, false)
		w.push("src", "id=4 g=b v=3 note=x")
		w.retry("t")
		w.wantRows("copy", "1 a 1 null; 2 a 2 null; 3 b 5000000000 null; 4 b 3 x")
		w.wantRows("sums", "a 30; b 50000000030")
		w.wantRows("larger", "2; 3; 4")
		w.equal("the request", w.request("s-src-1").Status+" "+w.request("t-t-1").Status, "open open")
	})
}

func TestRefusedOrFailedApplyLeavesTheProjectRunning(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("src", "id=1 g=a v=1")
		for _, c := range [][3]string{
			{"dst: {key: [id]}", "dst: {key: [g]}", "load it again from staging: freshet drop dst"},
			{"{sum: v}", "{sum: vv}", `uses "vv"`},
			{"views:", "view:", `unknown key "view"`},
			{"views:", "timezone: Asia/Tokyo\nviews:", "timezone has changed, which needs a restart"},
		} {
			w.rewrite(c[0], c[1])
			_, invalid := errors.AsType[project.Mistakes](w.refused("/v1/apply", api.Manner{}, c[2]))
			w.equal("a list of mistakes", invalid, true)
			w.write(twoFlows)
		}
		// The last step of this apply fails.
		w.define("create table taken (id integer)")
		w.rewrite("v: integer", "v: bigint, note: text", "{sum: v}", "{sum: v * 10}", "views:", "views:\n  taken: {sql: select 1 as one}")
		_ = w.refused("/v1/apply", api.Manner{}, "making the data fit the project", "taken")
		w.push("src", "id=2 g=a v=2 note=early")
		w.wantRows("dst", "1 a 1; 2 a 2")
		w.wantRows("sums", "a 3")

		w.define("drop table taken")
		w.apply()
		w.push("src", "id=3 g=a v=3 note=late")
		w.wantRows("dst", "1 a 1 null; 2 a 2 null; 3 a 3 late")
		w.wantRows("sums", "a 60")
	})
}

// begin starts a call whose body does not end until finish, which gives the answer.
func (w *world) begin(path string) (finish func(rest string) string) {
	body, sender := io.Pipe()
	request := httptest.NewRequestWithContext(w.ctx, http.MethodPost, path, body)
	request.Header.Set("Authorization", "Bearer "+w.app.Token)
	request.Header.Set("Content-Type", "application/json")
	answer, done := httptest.NewRecorder(), make(chan struct{})
	go func() {
		defer close(done)
		w.app.Handler.ServeHTTP(answer, request)
	}()
	_, err := io.WriteString(sender, "{") // which returns once the call reads it
	w.must(err)
	return func(rest string) string {
		_, err := io.WriteString(sender, rest)
		w.must(errors.Join(err, sender.Close()))
		<-done
		return fmt.Sprint(answer.Code, " ", answer.Body)
	}
}

func TestApplyPassesLongCallsOnOtherObjects(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("far", "id=1 w=1; id=2 w=bad")
		edit, push := w.begin(errorsOf("far")+"/edit"), w.begin("/v1/sources/src/records?wait=active")
		w.must(w.app.Transfers().Engine.Read(w.ctx, func(export control.Reader) error {
			var rows int
			w.must(control.Select(export, "select count(*) from apart").Into(w.ctx, &rows))
			w.apply("v: integer", "v: bigint, note: text")
			return control.Select(export, "select count(*) from apart").Into(w.ctx, &rows)
		}))
		w.contains("the edit", edit(`"ids": [2], "set": {"w": "2"}}`), `200 {"records":1}`)
		w.contains("the push", push(`"id": 1, "v": 5000000000, "note": "x"}`), `200 {"request":"s-src-1","records":1,"invalid":0`)
		w.wantRows("dst", "1 null 5000000000 x")
	})
}

func TestApplyWaitsForCallsOnWhatChanges(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("far", "id=1 w=1; id=2 w=bad")
		w.edit("far", 2, "w", "2")
		earlier := w.app.Transfers()
		retry := w.begin(errorsOf("far") + "/retry")
		w.rewrite("{sum: w}", "{sum: w * 10}")
		applied := make(chan error)
		go func() {
			_, err := w.app.Client().Post(w.ctx, "/v1/apply", api.Manner{})
			applied <- err
		}()
		w.push("far", "id=3 w=3")
		w.contains("the retry", retry("}"), `"applied":1`)
		w.must(<-applied)
		w.push("far", "id=4 w=4")
		w.wantRows("apart", "1 1; 2 2; 3 3; 4 40")

		_, err := earlier.CatchUp(w.ctx, earlier.Plan.From("far"), unpaced)
		w.contains("a write under the old plan", fmt.Sprint(err), `store "apart" or a transfer into it was changed`)
		_, err = earlier.CatchUp(w.ctx, earlier.Plan.From("src"), unpaced)
		w.must(err)
	})
}

func TestWaitAndFreshnessOutlastAnApply(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("far", "id=1 w=1")
		w.push("src", "id=1 g=a v=1")
		before := w.query("select * from dst").FreshAsOf
		w.pause()
		w.stage("src", "id=2 g=a v=2")
		activated, daemon := make(chan error), w.app.Daemon()
		go func() { activated <- daemon.Await(w.ctx, "src") }()
		w.rewrite("v: integer", "v: bigint", "transfers:", "transfers:\n  late: {from: far, to: dst}")
		post[api.Applied](w, "/v1/apply", api.Manner{})
		w.equal("freshness went back", w.query("select * from dst").FreshAsOf.Before(before), false)
		w.app.Start()
		w.must(<-activated)
		w.wantRows("sums", "a 3")
		w.settle()
	})
}

func TestLeftOutSourceTakesNoPushes(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		w.push("far", "id=1 w=1")
		push := w.begin("/v1/sources/far/records")
		w.apply(withoutFar...)
		w.contains("the push", push(`"id": 1, "w": 2}`), "404")
		w.contains("the return", w.apply("  #", "  "), "source/far returned")
		w.push("far", "id=1 w=4")
		w.wantRows("apart", "1 5")
	})
}

func TestDefinitionsAreKeptWithoutSecrets(t *testing.T) {
	each(t, twoFlows, func(w *world) {
		setSecret := func(value string) {
			w.must(os.WriteFile(filepath.Join(w.site.Dir, ".env"), []byte("HIDDEN_GROUP="+value), 0o600))
		}
		setSecret("first-secret")
		w.apply("to: dst}", `to: dst, rules: {g: "g || '${HIDDEN_GROUP}'"}}`)
		setSecret("second-secret")
		w.equal("the change", w.apply(), "transfer/t changed | ${HIDDEN_GROUP}: (one value) → (another)")
		w.push("src", "id=1 g=a")
		w.wantQuery("select g from dst", "asecond-secret")
		w.reopen("g || ", "s || ", "g: text", "g: text, s: text")

		var history []string
		for _, r := range get[[]api.Object](w, "/v1/objects/t")[0].Definitions {
			history = append(history, fmt.Sprint(r.Version, " ", r.Action, " by ", r.By, ": ", r.YAML))
		}
		const ends = "from: src\nto: dst\n"
		w.equal("the history", strings.Join(history, ""), "4 changed by start: "+ends+"rules: {g: \"s || '${HIDDEN_GROUP}'\"}\n"+
			"3 changed by owner: "+ends+"rules: {g: \"g || '${HIDDEN_GROUP}'\"}\n"+
			"2 changed by owner: "+ends+"rules: {g: \"g || '${HIDDEN_GROUP}'\"}\n"+"1 added by start: "+ends)
		shown, err := w.app.Client().Get(w.ctx, "/v1/objects/dst")
		w.must(err)
		w.equal("a secret is shown", strings.Contains(string(shown), "-secret"), false)
		w.equal("revisions with a secret", w.count("freshet.revisions where yaml || digests like '%secret%' or yaml like '%postgres%'"), 0)
	})
}

// count counts rows that users cannot see.
func (w *world) count(of string) (rows int) {
	w.Helper()
	w.must(w.app.Transfers().Engine.Read(w.ctx, func(from control.Reader) error {
		return control.Select(from, "select count(*) from "+of).Into(w.ctx, &rows)
	}))
	return rows
}
