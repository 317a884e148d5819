package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"freshet/internal/api"
	"freshet/internal/control"
	"freshet/internal/warehouse/enginetest"
)

// Each file of a killed server is damaged in turn. Then either all that was acknowledged is there, or a message says
// what is damaged.
func TestADamagedFileIsNamedOrMended(t *testing.T) {
	sound := embedded(t, bookings)
	s := sound.serve()
	s.push(records(1, 1000))
	s.call(http.MethodPost, "/v1/realtime/stop", "{}")
	s.call(http.MethodPost, "/v1/sources/web/records", `{"id": 1001, "agency": "in the main file", "amount": 1.25}`)
	s.stop()
	due := t.TempDir()
	must(t, os.CopyFS(due, os.DirFS(sound.Dir)))
	s = sound.serve()
	s.call(http.MethodPost, "/v1/realtime/start", "{}")
	s.push(records(1002, 999))
	s.call(http.MethodPost, "/v1/realtime/stop", "{}")
	s.call(http.MethodPost, pushPath, records(2001, 1000)) // which only SQLite's log has
	s.kill()

	outcome := func(t *testing.T, from, file string, damage func([]byte) []byte) string {
		t.Parallel()
		p := newProject(t, enginetest.Site{Dir: t.TempDir()}, bookings)
		must(t, os.CopyFS(p.dataFile(""), os.DirFS(from+"/.freshet")))
		content, err := os.ReadFile(p.dataFile(file))
		must(t, err)
		if must(t, os.Remove(p.dataFile(file))); damage != nil {
			must(t, os.WriteFile(p.dataFile(file), damage(content), 0o600))
		}
		started := p.launch(serveArgs...)
		url, err := started.ready()
		if err != nil {
			return err.Error()
		}
		token, err := os.ReadFile(p.dataFile("token"))
		must(t, err)
		s := &server{started, t, url, strings.TrimSpace(string(token))}
		s.call(http.MethodPost, "/v1/realtime/start", "{}")
		if pushed := s.call(http.MethodPost, waitPath, records(3001, 1)); pushed.status != http.StatusOK {
			return pushed.body
		}
		rows := s.ask("select count(*), sum(id), sum(amount), count(distinct agency) from bookings").body
		s.kill()
		if file != "warehouse.duckdb.note" {
			equal(t, "the log tells of lost commits", strings.Contains(s.log.String(), "missing or cut short"), file == "warehouse.duckdb.wal")
		}
		return rows
	}
	cut := func(content []byte) []byte { return content[:len(content)/2] }
	emptied := func([]byte) []byte { return nil }
	flipped := func(content []byte) []byte {
		for at := len(content) / 2; at < len(content); at += 1021 {
			content[at] ^= 0xd5
		}
		return content
	}
	const whole, restore = `[[3001,4504501,"3751.25",4]]`, "restore"
	for file, want := range map[string]struct{ missing, emptied, cut, flipped string }{
		"control.sqlite":        {"another staging", "another staging", restore, ""},
		"control.sqlite-wal":    {"-wal is damaged", "-wal is damaged", "-wal is damaged", "-wal is damaged"},
		"control.sqlite-shm":    {whole, whole, whole, whole},
		"warehouse.duckdb":      {whole, "warehouse is damaged", "warehouse is damaged", "warehouse is damaged"},
		"warehouse.duckdb.wal":  {whole, whole, whole, "warehouse is damaged"},
		"warehouse.duckdb.note": {flipped: whole},
		"token":                 {missing: whole, cut: whole, flipped: whole},
		"server":                {flipped: whole},
		"lock":                  {missing: whole},
	} {
		for how, c := range map[string]struct {
			damage func([]byte) []byte
			want   string
		}{"missing": {nil, want.missing}, "emptied": {emptied, want.emptied}, "cut": {cut, want.cut}, "flipped": {flipped, want.flipped}} {
			if c.want != "" {
				t.Run(file+" "+how, func(t *testing.T) { contains(t, outcome(t, sound.Dir, file, c.damage), c.want) })
			}
		}
	}
	t.Run("control.sqlite overwritten", func(t *testing.T) {
		contains(t, outcome(t, due, "control.sqlite", bytes.ToUpper), "control.sqlite is damaged", restore)
	})
	t.Run("one letter of a staged value", func(t *testing.T) {
		contains(t, outcome(t, due, "control.sqlite", func(content []byte) []byte {
			return bytes.ReplaceAll(content, []byte("in the main file"), []byte("in the rain file"))
		}), `package 2 of source \"web\" is damaged`, restore)
	})
}

// What was stored while the clock was a year fast lies in the future once it has been put right.
func TestAClockThatWasSetBack(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		s := p.serve()
		s.call(http.MethodPost, "/v1/realtime/stop", "{}")
		first := into[api.Receipt](t, s.call(http.MethodPost, pushPath, records(1, 2), "Idempotency-Key", "k"))
		s.stop()
		year := (365 * 24 * time.Hour).Microseconds()
		must(t, p.data().Control(t).Write(t.Context(), func(tx control.Tx) error {
			for _, shift := range []string{
				"source_requests set opened_at = opened_at + %d", "streams set last_seal = last_seal + %d", "push_keys set pushed_at = pushed_at + %d",
				"package_entries set seal = seal + %d, staged_at = staged_at + %[1]d, due_since = due_since + %[1]d",
			} {
				if _, err := tx.Exec(t.Context(), "update "+fmt.Sprintf(shift, year)); err != nil {
					return err
				}
			}
			return nil
		}))
		s = p.serve()
		contains(t, s.ask("select count(*) from bookings").body, `[[0]]`, `"fresh_as_of":"1970-`)
		s.call(http.MethodPost, "/v1/realtime/start", "{}")
		equal(t, "the push again is a duplicate", s.push(records(1, 2), "Idempotency-Key", "k").Duplicate, true)
		equal(t, "the request that would stay open for a year is closed", s.push(records(3, 1)).Request != first.Request, true)
		result := into[api.Result](t, s.ask("select * from bookings"))
		equal(t, "rows", len(result.Rows), 3)
		equal(t, "fresh_as_of is about now", time.Since(result.FreshAsOf).Abs() < time.Hour, true)
	})
}
