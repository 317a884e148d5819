package conformance

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/trace"
)

func (w *world) wantStory(path string, want ...string) trace.Story {
	w.Helper()
	story := get[trace.Story](w, "/v1/stores/"+path)
	var got []string
	for _, e := range story.Events {
		got = append(got, fmt.Sprint(e.Name, " ", e.What, " ", strings.ReplaceAll(string(e.Values), `"`, "")))
	}
	w.equal("the story of "+path, strings.Join(got, "\n"), strings.Join(want, "\n"))
	return story
}

func TestTrace(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: {type: text, alpha: 3}, g: text, v: integer}}
stores:
  dst: {key: [id]}
  groups: {kind: aggregate, key: [g]}
transfers:
  t: {from: src, to: dst}
  groups: {from: dst, to: groups, rules: {v: {sum: v}}}
`, func(w *world) {
		w.requests("src", `id="1" g=a v=1 | id="2" g=a v=10; id="3" g=b v=7 | id="1" g=a v=bad`)
		w.edit("t", 4, "v", "2")
		w.retry("t")
		w.wantStory("dst/trace?key=1",
			"src arrived {id:001,g:a,v:1}", "dst new {id:001,g:a,v:1}", "groups new {g:a,v:1}",
			"src arrived {id:001,g:a,v:bad}", "t failed, then retried {id:001,g:a,v:2}",
			"dst before {id:001,g:a,v:1}", "dst after {id:001,g:a,v:2}", "groups before {g:a,v:11}", "groups after {g:a,v:12}")
		w.wantStory("groups/trace?key=b", "src arrived {id:003,g:b,v:7}", "dst new {id:003,g:b,v:7}", "groups new {g:b,v:7}")
		w.wantStory("dst/trace?key=it%27s")
		w.contains("the gap", get[trace.Story](w, "/v1/stores/dst/trace?key=1&limit=1").Gaps[0], "these are the newest")
		_, err := w.app.Client().Get(w.ctx, "/v1/stores/dst/trace?key=1&key=2")
		w.contains("the refusal", fmt.Sprint(err), "each field of the key")
	})
}
