package conformance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// The benchmark's workload churn does this 20,000 times, and watches memory too. Here the values are long, so that few
// rounds show in the files.
func TestReplacingKeysLevelsOff(t *testing.T) {
	each(t, "retention: {staging: 1h, history: 1h}"+simple("", "", ""), func(w *world) {
		const keys, replaced, stages, rounds, length = 2000, 200, 6, 5, 1600
		random := rand.New(rand.NewPCG(1, 2))
		replace := func(count int) {
			var records []string
			for _, id := range random.Perm(keys)[:count] {
				text := make([]byte, length)
				for i := range text {
					text[i] = 'a' + byte(random.IntN(26))
				}
				records = append(records, fmt.Sprintf(`{"id":%d,"s":"%s"}`, id, text))
			}
			w.push("src", strings.Join(records, ";"))
		}
		replace(keys)
		var sizes []int64
		for range stages {
			for range rounds {
				replace(replaced)
			}
			w.equal("versions pruned", w.pruneIn(2*time.Hour).Versions, int64(rounds*replaced))
			w.wantQuery("select count(*) from history.dst", fmt.Sprint(keys))
			w.reopen() // which empties the logs
			sizes = append(sizes, w.dataSize())
		}
		// Without reuse, staging and the store would each grow by what is written.
		const written = stages / 2 * rounds * replaced * length
		if grown := slices.Max(sizes[stages/2:]) - slices.Max(sizes[:stages/2]); grown > written/4 {
			w.Errorf("the files keep growing: %d bytes", sizes)
		}
	})
}

// dataSize is that of the embedded engine's files. PostgreSQL reuses space whenever its vacuum comes by.
func (w *world) dataSize() (size int64) {
	for _, name := range []string{"control.sqlite", "warehouse.duckdb"} {
		if w.site.URL == "" {
			info, err := os.Stat(filepath.Join(w.site.Dir, ".freshet", name))
			w.must(err)
			size += info.Size()
		}
	}
	return size
}
