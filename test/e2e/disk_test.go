package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// smallDisk is a tmpfs in place of a project's data folder. It is in a mount namespace of its own, so it needs no root,
// and goes with the test however that ends.
type smallDisk struct {
	*project
	holder  string // the process that keeps the namespace
	ballast string
}

const diskSize, diskToken = 64 << 20, "a-token-for-the-small-disk"

func onSmallDisk(p *project) smallDisk {
	must(p.t, os.Mkdir(p.dataFile(""), 0o700))
	const script = `mount -t tmpfs -o size=$1,mode=700 tmpfs "$0" && command -v nsenter && exec cat`
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, p.dataFile(""), strconv.Itoa(diskSize))
	_, err := holder.StdinPipe()
	must(p.t, err)
	started, err := launch(holder)
	if err != nil {
		p.t.Skip("a small disk needs unshare:", err)
	}
	p.t.Cleanup(started.kill)
	if _, err := bufio.NewReader(started.stdout).ReadString('\n'); err != nil {
		started.kill()
		p.t.Skip("a small disk needs nsenter, and a user namespace that may mount a tmpfs:", started.log.String())
	}
	p.env = append(p.env, "FRESHET_TOKEN="+diskToken)
	pid := strconv.Itoa(holder.Process.Pid)
	return smallDisk{p, pid, "/proc/" + pid + "/root" + p.dataFile("ballast")}
}

func (d smallDisk) start() (*server, error) {
	cmd := exec.CommandContext(d.t.Context(), "nsenter", "--target", d.holder, "--user", "--mount", "--preserve-credentials",
		"sh", "-c", `cd "$0" && exec freshet "$@"`, d.Dir)
	cmd.Args, cmd.Env = append(cmd.Args, serveArgs...), append(os.Environ(), d.env...)
	started, err := launch(cmd)
	must(d.t, err)
	d.t.Cleanup(func() {
		if started.kill(); d.t.Failed() {
			d.t.Logf("the server's log:\n%.3000s", &started.log)
		}
	})
	url, err := started.ready()
	return &server{started, d.t, url, diskToken}, err
}

// leave fills the disk up to so many free bytes.
func (d smallDisk) leave(free int64) {
	file, err := os.OpenFile(d.ballast, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(d.t, err)
	size, _ := file.Write(make([]byte, diskSize))
	equal(d.t, "the disk is full", size < diskSize, true)
	info, err := file.Stat()
	must(d.t, errors.Join(err, file.Truncate(max(info.Size()-free, 0)), file.Close()))
}

func (d smallDisk) free() { must(d.t, os.Remove(d.ballast)) }

const diskIsFull = "the disk with the data folder is full; free some space"

func TestAFullDiskRefusesAndLosesNothing(t *testing.T) {
	// The rule makes the warehouse's share of a push much larger than staging's.
	yaml := strings.Replace(bookings, "to: bookings}", "to: bookings, rules: {note: md5(id::text) || sha256(id::text) || sha256(agency || id)}}", 1)
	d := onSmallDisk(embedded(t, yaml))
	s, err := d.start()
	must(t, err)
	const batch = 10_000
	s.push(records(1, batch))
	acknowledged := batch
	catchesUp := func() {
		t.Helper()
		want := fmt.Sprintf("[[%d,%[1]d,%[1]d]]", acknowledged)
		eventually(t, "the store has "+want, func() bool {
			return strings.Contains(s.ask("select count(*), count(distinct id), max(id) from changes.bookings").body, want)
		})
	}

	t.Log("staging and the spools have no room")
	d.leave(0)
	body := records(acknowledged+1, batch)
	refusal := s.call(http.MethodPost, pushPath, body, "Idempotency-Key", "once")
	refused(t, refusal, 503, diskIsFull)
	equal(t, "Retry-After", refusal.header.Get("Retry-After"), "1")
	refused(t, s.call(http.MethodPost, "/v1/query", `{"sql": "select * from bookings", "format": "csv"}`), 503, "no room", "free some space")
	refused(t, s.call(http.MethodPost, "/v1/sources/web/files?file=a.json", body), 503, "no room", "free some space")
	refused(t, s.call(http.MethodGet, "/v1/stores/bookings/feed?subscriber=a", ""), 503, "free some space")
	catchesUp()
	d.free()
	equal(t, "the refused push is a duplicate", s.push(body, "Idempotency-Key", "once").Duplicate, false)
	acknowledged += batch

	t.Log("the warehouse's log has no room")
	d.leave(1 << 20)
	equal(t, "a push that staging has room for", s.call(http.MethodPost, pushPath, records(acknowledged+1, batch)).status, 200)
	acknowledged += batch
	eventually(t, "status gives the cause", func() bool { return strings.Contains(s.call(http.MethodGet, "/v1/status", "").body, diskIsFull) })
	d.free()
	catchesUp()

	t.Log("the checkpoint after an apply has no room, which is fatal to DuckDB")
	d.leave(256 << 10)
	d.write(yaml + "views:\n  few: {sql: select id from bookings where id < 3}\n")
	equal(t, "apply", s.call(http.MethodPost, "/v1/apply", "{}").status, 200)
	catchesUp()
	d.free()
	s.push(records(acknowledged+1, batch))
	acknowledged += batch
	catchesUp()
	s.expect("select count(*) from few", "[[2]]")

	t.Log("the server stops and starts with no room")
	s.push(records(acknowledged+1, batch))
	acknowledged += batch
	d.leave(0)
	_ = s.end(syscall.SIGTERM) // its last checkpoint fails
	contains(t, s.log.String(), "tidying the warehouse after a write failed", diskIsFull)
	d.leave(0)
	_, err = d.start()
	contains(t, fmt.Sprint(err), diskIsFull)
	d.free()
	s, err = d.start()
	must(t, err)
	catchesUp()
}
