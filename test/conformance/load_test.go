package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"freshet/internal/api"
)

// file writes a file in the project's folder, and dates it back so that no load waits for its writer to go on. In one
// named *.ndjson, the records are written as for a push.
func (w *world) file(name, content string) {
	w.Helper()
	if strings.HasSuffix(name, ".ndjson") && content != "" {
		var lines []string
		for written := range strings.SplitSeq(content, ";") {
			lines = append(lines, asJSON(written)+"\n")
		}
		content = strings.Join(lines, "")
	}
	path := filepath.Join(w.site.Dir, name)
	w.must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.must(os.WriteFile(path, []byte(content), 0o600))
	w.must(os.Chtimes(path, longAgo, longAgo))
}

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// load writes a file and loads it.
func (w *world) load(source, name, content string) api.Loaded {
	w.Helper()
	w.file(name, content)
	return w.loadWith(source, api.Load{Files: []string{name}})
}

func (w *world) loadWith(source string, load api.Load) api.Loaded {
	w.Helper()
	return operate[api.Loaded](w, "/v1/sources/"+source+"/load", load)
}

// wantLoad compares a load's status, and each file's name, request and records.
func (w *world) wantLoad(loaded api.Loaded, want string) {
	w.Helper()
	got := loaded.Status
	for _, f := range loaded.Files {
		if got += fmt.Sprint("; ", f.File, " ", f.Request, " ", f.Records); f.Duplicate {
			got += " before"
		}
	}
	w.equal("the load", got, want)
}

func (w *world) wantLoadRefused(source string, load api.Load, parts ...string) {
	w.Helper()
	_, err := w.app.Client().Post(w.ctx, "/v1/sources/"+source+"/load", load)
	for _, part := range parts {
		w.contains("the refusal", fmt.Sprint(err), part)
	}
}
