package e2e

import (
	"os"
	"strings"
	"sync"
	"testing"
)

func TestDataFilesHaveToBelongTogether(t *testing.T) {
	p := embedded(t, bookings)
	pushAndStop := func(body string) []byte {
		s := p.serve()
		s.push(body)
		s.stop()
		backup, err := os.ReadFile(p.dataFile("control.sqlite"))
		must(t, err)
		return backup
	}
	older, newer := pushAndStop(records(1, 2)), pushAndStop(records(3, 2))

	must(t, os.Remove(p.dataFile("control.sqlite")))
	for range 2 { // the first try leaves an empty one
		contains(t, p.run(1, serveArgs...), "another staging", "restore .freshet/control.sqlite")
	}
	must(t, os.WriteFile(p.dataFile("control.sqlite"), older, 0o600))
	contains(t, p.run(1, serveArgs...), "staging is older than the warehouse")
	contains(t, p.run(1, "check"), "staging is older than the warehouse")
	must(t, os.WriteFile(p.dataFile("control.sqlite"), newer, 0o600))

	s := p.serve()
	s.push(records(5, 1) + `{"id": 6, "amount": "x"}`)
	s.kill() // which leaves the warehouse's log behind
	must(t, os.Remove(p.dataFile("warehouse.duckdb")))
	contains(t, p.run(0, "query", "select count(*), max(id) from bookings", "--format", "csv"), "\n5,5\n")
	contains(t, p.run(0, "errors", "list", "web"), "failed")
}

func TestCommandsTakeTurnsAfterAKill(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		s := p.serve()
		s.push(records(1, 3))
		contains(t, p.run(1, serveArgs...), "already, at "+s.url)
		s.kill()
		var commands sync.WaitGroup
		for range 2 {
			commands.Go(func() {
				contains(t, p.run(0, "query", "select count(*) as n from bookings", "--format", "ndjson"), `{"n":3}`)
			})
			commands.Go(func() { contains(t, p.run(0, "status", "--json"), `"running":false`) })
			commands.Go(func() { contains(t, p.run(0, "check"), "sound") })
		}
		commands.Wait()
	})
}

func TestCheckComparesWithTheStoredData(t *testing.T) {
	onEachEngine(t, bookings, func(t *testing.T, p *project) {
		s := p.serve()
		s.push(records(1, 3))
		p.write(strings.Replace(bookings, "key: [id]", "key: [agency]", 1))
		const refusal = `freshet.yaml:10: store "bookings" holds data`
		contains(t, p.run(2, "check"), refusal)
		s.stop()
		contains(t, p.run(2, "check"), refusal)
		contains(t, p.run(2, serveArgs...), refusal)
		p.write(strings.Replace(bookings, "(12,2)", "(20,4)", 1))
		p.run(0, "check")
		p.write(bookings) // which would be too narrow, had check stored anything
		p.serve().expect("select max(amount) from bookings", `[["1.25"]]`)
	})
}
