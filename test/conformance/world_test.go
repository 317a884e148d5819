// Package conformance tests what Freshet does with records, through its API and on both engines.
//
// Records are written as "before id=1 v=5": an optional mode, then fields. A value that is not JSON is a string. A
// semicolon separates the records of one push, and a bar separates activations. Rows are written as their values with
// spaces between, and semicolons between the rows.
package conformance

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/warehouse/enginetest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	if enginetest.OnCitus() {
		patience *= 10
	}
	enginetest.Main(m)
}

var replicated = flag.Bool("replicated", false, "on Citus, make most stores replicated ones")

// patience turns a hang into a failure.
var patience = 2 * time.Minute

// world is an open project, with its daemon running unless it is paused.
type world struct {
	*testing.T
	ctx     context.Context
	site    enginetest.Site
	project string
	app     *app.App
}

// each runs a test on both engines, and then checks what has to hold after any history.
func each(t *testing.T, project string, test func(w *world)) {
	t.Helper()
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		w := &world{T: t, ctx: ctx, site: site}
		defer w.close()
		w.open(project)
		test(w)
		w.checkInvariants()
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) open(project string) {
	w.Helper()
	w.close()
	w.write(project)
	opened, err := app.Open(w.ctx, w.site.Dir)
	w.must(err)
	w.app = opened
	w.resume()
}

func (w *world) write(project string) {
	w.Helper()
	text := "memory: 1GB\n" + project
	if *replicated {
		text = strings.NewReplacer("{key: [", "{replicated: true, key: [", "{kind: a", "{replicated: true, kind: a").Replace(text)
	}
	if w.site.URL != "" {
		text = fmt.Sprintf("warehouse: %q\n%s", w.site.URL, text)
	}
	w.must(os.WriteFile(filepath.Join(w.site.Dir, "freshet.yaml"), []byte(text), 0o600))
	w.project = project
}

// reopen starts again with an edited project. The arguments are pairs of old and new text.
func (w *world) reopen(edits ...string) {
	w.Helper()
	w.open(w.edited(edits...))
}

func (w *world) edited(edits ...string) string {
	w.Helper()
	project := w.project
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(project, edits[i]) {
			w.Fatalf("the project does not have %q", edits[i])
		}
		project = strings.ReplaceAll(project, edits[i], edits[i+1])
	}
	return project
}

func (w *world) close() {
	if w.app != nil {
		closing := w.app
		w.app = nil
		w.must(closing.Close())
	}
}

func (w *world) pause() { w.app.Stop() }

// resume runs the daemon, and waits until it has nothing to do.
func (w *world) resume() {
	w.Helper()
	w.app.Start()
	w.settle()
}

func (w *world) settle() {
	w.Helper()
	w.must(w.app.Daemon().Settle(w.ctx))
}

// push sends records, and waits for each activation. No transfer may be failing afterwards.
func (w *world) push(source, records string) {
	w.Helper()
	for activation := range strings.SplitSeq(records, "|") {
		w.stage(source, activation)
		w.settle()
	}
	for _, status := range w.status().Transfers {
		if status.State == "failing" {
			w.Fatalf("after %.200q: %v", records, status.Problem)
		}
	}
}

// pushTogether makes several pushes that wait for one activation.
func (w *world) pushTogether(source string, pushes ...string) {
	w.Helper()
	w.pause()
	for _, records := range pushes {
		w.stage(source, records)
	}
	w.resume()
}

func (w *world) stage(source, records string) {
	w.Helper()
	var body []string
	for written := range strings.SplitSeq(records, ";") {
		body = append(body, asJSON(written))
	}
	_, err := w.app.Client().Send(w.ctx, http.MethodPost, "/v1/sources/"+source+"/records", []byte(strings.Join(body, "\n")))
	w.must(err)
}

func asJSON(written string) string {
	if written = strings.TrimSpace(written); strings.HasPrefix(written, "{") {
		return written
	}
	var members []string
	for _, word := range strings.Fields(written) {
		name, value, isField := strings.Cut(word, "=")
		if !isField {
			name, value = "_mode", word
		}
		if !json.Valid([]byte(value)) {
			value = fmt.Sprintf("%q", value)
		}
		members = append(members, fmt.Sprintf("%q:%s", name, value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func get[T any](w *world, path string) (answer T) {
	w.Helper()
	body, err := w.app.Client().Get(w.ctx, path)
	w.must(err)
	w.must(json.Unmarshal(body, &answer))
	return answer
}

func (w *world) call(path string, value any) ([]byte, error) {
	if value == nil {
		value = struct{}{}
	}
	return w.app.Client().Post(w.ctx, path, value)
}

func post[T any](w *world, path string, value any) (answer T) {
	w.Helper()
	body, err := w.call(path, value)
	w.must(err)
	w.must(json.Unmarshal(body, &answer))
	return answer
}

// operate is post for a command that sets records moving.
func operate[T any](w *world, path string, value any) T {
	w.Helper()
	answer := post[T](w, path, value)
	w.settle()
	return answer
}

func errorsOf(transfer string) string { return "/v1/transfers/" + transfer + "/errors" }

func (w *world) retry(transfer string, ids ...int64) api.Retried {
	w.Helper()
	return operate[api.Retried](w, errorsOf(transfer)+"/retry", api.Choice{IDs: ids})
}

func (w *world) edit(transfer string, id int64, field, value string) {
	w.Helper()
	operate[api.Mended](w, errorsOf(transfer)+"/edit", api.Edit{Choice: api.Choice{IDs: []int64{id}}, Set: map[string]string{field: value}})
}

func (w *world) discard(transfer string, ids ...int64) {
	w.Helper()
	operate[api.Mended](w, errorsOf(transfer)+"/discard", api.Choice{IDs: ids})
}

func (w *world) release(request string) {
	w.Helper()
	operate[api.Request](w, "/v1/requests/"+request+"/release", nil)
}
