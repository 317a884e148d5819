package simulation

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"freshet/internal/api"
	"freshet/internal/daemon"
)

// bulk is files that take several commits to stage, and that close enough versions to have them moved aside.
type bulk struct {
	*world
	loads int
}

const bulkLines, bulkRows = 66_000, 20_000

func newBulk(w *world) part {
	var file strings.Builder
	file.WriteString("id\n")
	for id := range bulkLines {
		fmt.Fprintln(&file, id)
	}
	w.write("bulk.csv", file.String())
	w.define("bulk", fmt.Sprintf(`
sources:
  bulk: {push: {}, fields: {id: integer}}
stores:
  counts: {key: [id]}
transfers:
  counts: {from: bulk, to: counts, filter: id < %d, rules: {loads: {sum: "1"}}}
`, bulkRows))
	return &bulk{world: w}
}

func (b *bulk) acts() []act { return []act{{"load a large file", b.load}} }

func (b *bulk) differs(daemon.Status) error {
	if b.loads == 0 {
		return b.gives("select id from counts")
	}
	return b.gives("select loads, count(*) from counts group by loads", fmt.Sprint(b.loads, " ", bulkRows))
}

func (b *bulk) load() {
	for first := true; first || b.loads < 2; first = false {
		b.loads++
		name := fmt.Sprint("bulk", b.loads, ".csv")
		b.must(os.Link(filepath.Join(b.site.Dir, "bulk.csv"), filepath.Join(b.site.Dir, name)))
		b.loadFrom("bulk", api.Load{Files: []string{name}})
		b.compare()
	}
	b.post("/v1/prune", nil)
	b.wantNoIntents()
}
