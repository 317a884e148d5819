package simulation

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"freshet/internal/api"
	"freshet/internal/daemon"
)

// nights is files, which a real-time transfer and two standard ones take, by command and by a chain.
type nights struct {
	*world
	rules    int
	realtime bool // the transfer batch is, for the moment

	files     int
	lines     []line // of all files
	deleted   map[int]bool
	activated int    // the lines that batch has in its store
	snapshot  [2]int // and the range that snapshot has in its
}

type line struct{ id, v int }

func newNights(w *world) part {
	n := &nights{world: w, deleted: map[int]bool{}}
	n.define()
	return n
}

func (n *nights) define() {
	kind, step := "type: standard, activate: manual, package_size: 3", "transfer: batch"
	if n.realtime {
		kind, step = "type: realtime", "close_request: inbox"
	}
	n.world.define("nights", fmt.Sprintf(`
sources:
  inbox: {files: {path: "inbox/*.csv"}, fields: {id: integer, v: integer}}
stores:
  arrived: {kind: append}
  balances: {key: [id]}
  latest: {kind: append}
transfers:
  arrived: {from: inbox, to: arrived}
  batch: {from: inbox, to: balances, %s, rules: {v: {sum: v + 0 * %d}}}
  snapshot: {from: inbox, to: latest, type: standard, once: true}
chains:
  nightly:
    steps:
      - stop_realtime: [inbox]
      - load: inbox
      - %s
      - activate: balances
      - transfer: snapshot
      - undo_previous: snapshot
      - {start_realtime: [inbox], when: always}
`, kind, n.rules, step))
}

func (n *nights) acts() []act {
	return []act{
		{"load a file", n.load}, {"transfer and activate", n.transfer}, {"touch a file", n.touch}, {"undo a standard request", n.undo},
		{"deliver a request again", n.redeliver}, {"change the rules of a waiting request", n.restart},
		{"switch to real time", n.hasten}, {"delete", n.delete}, {"run the nightly chain", n.night},
	}
}

func (n *nights) differs(daemon.Status) error {
	var arrived, latest []string
	balances := map[int]int{}
	for i, l := range n.lines {
		if !n.deleted[i] {
			arrived = append(arrived, fmt.Sprint(l.id, " ", l.v))
		}
		if i < n.activated {
			balances[l.id] += l.v
		}
		if n.snapshot[0] <= i && i < n.snapshot[1] {
			latest = append(latest, fmt.Sprint(l.id, " ", l.v))
		}
	}
	return cmp.Or(n.gives("select id, v from arrived", arrived...), n.gives("select id, v from balances", pairs(balances)...),
		n.gives("select id, v from latest", latest...))
}

func (n *nights) newest() string { return fmt.Sprintf("inbox/%05d.csv", n.files) }

func (n *nights) deliver() {
	text := "id,v\n"
	for range 4 + n.random.IntN(4) {
		l := line{n.random.IntN(5), 1 + n.random.IntN(999)}
		text, n.lines = fmt.Sprintf("%s%d,%d\n", text, l.id, l.v), append(n.lines, l)
	}
	n.files++
	n.write(n.newest(), text)
}

// load races with the watch on the folder.
func (n *nights) load() {
	n.deliver()
	n.loadFrom("inbox", api.Load{})
}

// loadFrom repeats a load that has stopped part of the way, too.
func (w *world) loadFrom(source string, load api.Load) {
	for {
		loaded := post[api.Loaded](w, "/v1/sources/"+source+"/load", load)
		if loaded.Error == "" {
			return
		} else if w.note("  fails: %s", loaded.Error); !w.explains(loaded.Error) {
			w.Fatalf("the load of %s fails for no reason: %s", source, loaded.Error)
		}
	}
}

func (n *nights) touch() {
	n.load()
	earlier := time.Now().Add(-time.Hour)
	n.must(os.Chtimes(filepath.Join(n.site.Dir, n.newest()), earlier, earlier))
	n.loadFrom("inbox", api.Load{})
}

// run leaves a request waiting, and gives its id.
func (n *nights) run() string {
	n.load()
	n.post("/v1/transfers/batch/run", nil)
	n.compare()
	return n.newestRequest("batch", 0)
}

func (n *nights) newestRequest(transfer string, but int) string {
	requests := get[[]api.Request](n.world, "/v1/requests?name=transfer/"+transfer)
	return slices.DeleteFunc(requests, func(r api.Request) bool { return r.Status == "undone" })[but].ID
}

func (n *nights) activate() {
	n.post("/v1/stores/balances/activate", nil)
	n.activated = len(n.lines)
}

func (n *nights) transfer() {
	n.post("/v1/requests/"+n.run()+"/release", nil)
	n.activate()
}

func (n *nights) undo() {
	n.run()
	n.activate()
	before, request := n.activated, n.run()
	n.activate()
	n.compare()
	n.post("/v1/requests/"+request+"/undo", nil, "undone already")
	n.activated = before
}

// redeliver undoes a real-time request that has a later one. Its records come again by themselves.
func (n *nights) redeliver() {
	n.load()
	n.load()
	n.compare()
	n.post("/v1/requests/"+n.newestRequest("arrived", 1)+"/undo", nil, "undone already")
}

func (n *nights) restart() {
	n.run()
	n.rules++
	n.define()
	n.apply()
	n.post("/v1/transfers/batch/run", nil)
	n.activate()
}

func (n *nights) hasten() {
	n.run()
	n.rules++
	for _, n.realtime = range []bool{true, false} {
		n.define()
		n.apply()
		n.activated = len(n.lines)
		n.compare()
	}
}

func (n *nights) delete() {
	n.load()
	n.compare()
	id := n.lines[len(n.lines)-1].id
	n.post("/v1/stores/arrived/delete", api.Rows{Where: fmt.Sprint("id = ", id)})
	for i, l := range n.lines {
		n.deleted[i] = n.deleted[i] || l.id == id
	}
}

func (n *nights) night() {
	for first := true; first || n.snapshot[0] == 0; first = false { // the first night has no snapshot to undo
		n.deliver()
		n.runToGreen("nightly")
		n.activated, n.snapshot = len(n.lines), [2]int{n.snapshot[1], len(n.lines)}
	}
}
