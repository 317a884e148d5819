package e2e

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pglogrepl"

	"freshet/internal/source/sourcetest"
)

// Each record has a mark of its own, by which it is followed through the system calls.
var (
	marks     = regexp.MustCompile(`mark-\w+-end`)
	positions = regexp.MustCompile(`\d{15,} ([0-9A-F]+/[0-9A-F]+)`) // as a cdc stream stores them
)

// A kill leaves the system's cache intact, so no crash test can tell whether an fsync is missing or late.
func TestAcknowledgementsAndPruningFollowTheirFsync(t *testing.T) {
	const senders, pushes, commits = 3, 8, 6
	onEachEngine(t, bookings+mirrorOfShop+"retention: {staging: 1ms}\n", func(t *testing.T, p *project) {
		shop := sourcetest.New(t, sourcetest.Postgres)
		shop.Run("create table notes (mark text primary key); insert into notes values ('copied')")
		p.env = append(p.env, "SHOP_URL="+shop.URL)
		trace := p.underStrace()
		s := p.serve()
		eventually(t, "the table is copied", func() bool { return s.rows("select count(*) from notes") == "[[1]]" })

		var sending sync.WaitGroup
		for sender := range senders {
			sending.Go(func() {
				for n := range pushes {
					body := fmt.Sprintf(`{"id": %d, "agency": "mark-%[1]d-end"}`, sender*pushes+n)
					equal(t, "a push's status", s.call(http.MethodPost, pushPath, body).status, http.StatusOK)
				}
			})
		}
		w := newWitness(t)
		for n := range commits {
			mark, end := fmt.Sprintf("mark-note%d-end", n), pglogrepl.LSN(0)
			shop.Run("insert into notes values ('%s')", mark)
			must(t, shop.QueryRow("select pg_current_wal_lsn()::text").Scan(&end))
			w.committedBy[mark] = end
			s.call(http.MethodPost, "/v1/prune", "") // while the records are on their way
		}
		sending.Wait()
		eventually(t, "all is confirmed", func() (confirmed bool) {
			const query = "select confirmed_flush_lsn >= $1::text::pg_lsn from pg_replication_slots where database = current_database()"
			must(t, shop.QueryRow(query, slices.Max(slices.Collect(maps.Values(w.committedBy))).String()).Scan(&confirmed))
			return confirmed
		})
		eventually(t, "all is activated", func() bool {
			return s.rows("select (select count(*) from bookings), count(*) from notes") == fmt.Sprintf("[[%d,%d]]", senders*pushes, commits+1)
		})
		eventually(t, "all is pruned", func() bool {
			return into[struct{ Staged int }](t, s.call(http.MethodPost, "/v1/prune", "")).Staged == 0
		})
		s.stop()

		for w.now, w.call = range trace() {
			w.observe()
		}
		equal(t, "the records whose acknowledgement is in the trace", len(w.acknowledged), senders*pushes+commits)
		if p.URL == "" && w.pruned < senders*pushes { // PostgreSQL has one log for both, in which the order is its own
			t.Errorf("the trace shows the pruning of only %d records", w.pruned)
		}
	})
}

// witness follows a trace, and knows at each moment what a loss of power would leave.
type witness struct {
	*testing.T
	call systemCall
	now  int

	committedBy map[string]pglogrepl.LSN // the marks in the source database
	pushed      map[string][]string      // by socket: the marks that wait for their answer

	written, syncing, synced map[string][]byte // the content of files and sockets; syncing is by thread
	writingSince             int               // the first write to SQLite since its last fsync

	staged, inStaging map[string]bool // on disk: ever, and now
	position          pglogrepl.LSN   // on disk
	activatedAt       map[string]int  // when the warehouse had a mark on disk

	acknowledged map[string]bool
	pruned       int
}

func newWitness(t *testing.T) *witness {
	return &witness{
		T: t, committedBy: map[string]pglogrepl.LSN{}, pushed: map[string][]string{},
		written: map[string][]byte{}, syncing: map[string][]byte{}, synced: map[string][]byte{},
		staged: map[string]bool{}, activatedAt: map[string]int{}, acknowledged: map[string]bool{},
	}
}

const sqliteFile, sqliteLog, duckDBLog = "control.sqlite", "control.sqlite-wal", "warehouse.duckdb.wal"

func (w *witness) observe() {
	if name := filepath.Base(w.call.file); strings.HasPrefix(name, "socket:") {
		w.observeSocket(name, w.call.data)
	} else if name == sqliteFile || name == sqliteLog || name == duckDBLog {
		w.observeFile(name, w.call.data)
	}
}

func (w *witness) observeSocket(socket string, data []byte) {
	const standbyStatus = "d\x00\x00\x00\x26r" // then the positions that are written and flushed
	switch sends := w.call.name == "write" && !w.call.ended; {
	case sends && bytes.HasPrefix(data, []byte("HTTP/1.1 200")):
		for _, mark := range w.pushed[socket] {
			w.acknowledge(mark, "its push is answered")
		}
		delete(w.pushed, socket)
	case sends && bytes.HasPrefix(data, []byte(standbyStatus)):
		flushed := pglogrepl.LSN(binary.BigEndian.Uint64(data[len(standbyStatus)+8:]))
		if flushed > w.position {
			w.Errorf("position %s is confirmed while %s is on disk", flushed, w.position)
		}
		for mark, end := range w.committedBy {
			if end <= flushed {
				w.acknowledge(mark, "its transaction is confirmed")
			}
		}
	case sends:
		w.written[socket] = append(w.written[socket], data...)
	case w.call.name != "read" || !w.call.ended:
	case bytes.Contains(data, []byte("COMMIT\x00")): // PostgreSQL says so after its own fsync
		w.stage(w.written[socket])
		delete(w.written, socket)
	default:
		w.pushed[socket] = append(w.pushed[socket], marks.FindAllString(string(data), -1)...)
	}
}

func (w *witness) acknowledge(mark, how string) {
	if !w.staged[mark] && !w.acknowledged[mark] {
		w.Errorf("%s is not on disk when %s", mark, how)
	}
	w.acknowledged[mark] = true
}

// stage takes note of the marks and positions in something that is on disk.
func (w *witness) stage(content []byte) (found map[string]bool) {
	found = map[string]bool{}
	for _, mark := range marks.FindAll(content, -1) {
		found[string(mark)], w.staged[string(mark)] = true, true
	}
	for _, match := range positions.FindAllSubmatch(content, -1) {
		position, err := pglogrepl.ParseLSN(string(match[1]))
		must(w.T, err)
		w.position = max(w.position, position)
	}
	return found
}

// observeFile has an fsync cover what was written when it began, from when it has ended.
func (w *witness) observeFile(name string, data []byte) {
	content, isSync := w.written[name], strings.HasSuffix(w.call.name, "sync")
	switch {
	case isSync && !w.call.ended:
		w.syncing[w.call.thread] = bytes.Clone(content)
	case isSync && name == duckDBLog:
		for _, mark := range marks.FindAll(w.syncing[w.call.thread], -1) {
			if w.activatedAt[string(mark)] == 0 {
				w.activatedAt[string(mark)] = w.now
			}
		}
	case isSync:
		w.synced[name] = w.syncing[w.call.thread]
		w.lookAtStaging()
	case !w.call.ended:
		if w.call.name == "pwrite64" && name == sqliteLog && w.writingSince == 0 {
			w.writingSince = w.now
		}
	case w.call.name == "ftruncate":
		w.written[name] = content[:min(len(content), int(w.call.last))]
	case w.call.name == "write":
		w.written[name] = append(content, data...)
	case w.call.name == "pwrite64":
		w.written[name] = append(content, make([]byte, max(int(w.call.last)+len(data)-len(content), 0))...)
		copy(w.written[name][w.call.last:], data)
	}
}

// lookAtStaging has SQLite recover from just the bytes that have been synced. A deletion counts from its first write,
// which the system may put on disk at any time.
func (w *witness) lookAtStaging() {
	dir := w.TempDir()
	for name, content := range w.synced {
		must(w.T, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	db, err := sql.Open("sqlite3", filepath.Join(dir, sqliteFile)+"?_synchronous=off")
	must(w.T, err)
	defer func() { must(w.T, db.Close()) }()
	const query = "select group_concat(hex(data), '00') from (select data from packages union all select source_position from streams)"
	var encoded sql.NullString
	if err := db.QueryRow(query).Scan(&encoded); err != nil && len(w.staged) > 0 { // at first there are no tables
		w.Fatal(err)
	}
	content, err := hex.DecodeString(encoded.String)
	must(w.T, err)
	now := w.stage(content)
	for mark := range w.inStaging {
		if now[mark] {
			continue
		} else if w.pruned++; w.activatedAt[mark] == 0 || w.activatedAt[mark] > w.writingSince {
			w.Errorf("%s is pruned before the warehouse has it on disk", mark)
		}
	}
	w.inStaging, w.writingSince = now, 0
}
