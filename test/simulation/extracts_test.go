package simulation

import (
	"fmt"
	"net/http/httptest"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/source/odp/odptest"
	"freshet/internal/source/sourcetest"
)

// polled reads a table by a cursor, into an append store, where a row that came twice would show.
type polled struct {
	*world
	db   sourcetest.Database
	rows []string
}

func newPolled(w *world) part {
	p := &polled{world: w, db: sourcetest.New(w.T, sourcetest.SQLite)}
	p.db.Run("create table invoices (number integer, v integer)")
	p.insert()
	w.define("polled", fmt.Sprintf(`
connections: {books: {url: %q}}
sources:
  invoices: {poll: {connection: books, table: invoices, cursor: number, every: 200ms}}
stores:
  invoiced: {kind: append}
transfers:
  invoiced: {from: invoices, to: invoiced}
`, p.db.URL))
	return p
}

func (p *polled) acts() []act {
	return []act{{"insert into the polled table", p.insert}, {"poll all rows again", func() {
		p.insert()
		p.loadFrom("invoices", api.Load{Full: true})
	}}}
}

func (p *polled) differs(daemon.Status) error {
	return p.gives("select number, v from invoiced", p.rows...)
}

func (p *polled) insert() {
	for range 1 + p.random.IntN(3) {
		number, v := len(p.rows)/2, p.random.IntN(999) // two rows share each number
		p.db.Run("insert into invoices values (%d, %d)", number, v)
		p.rows = append(p.rows, fmt.Sprint(number, " ", v))
	}
}

// queue reads a delta queue, which forgets what has been confirmed, into sums.
type queue struct {
	*world
	service *odptest.Service
	items   map[int]int
}

func newQueue(w *world) part {
	set := &odptest.Set{Name: "EntityOfITEMS", Key: []string{"ID"}, Properties: []string{"ID String", `V Decimal Precision="9"`}}
	q := &queue{world: w, service: &odptest.Service{Sets: []*odptest.Set{set}, Repeats: *seed%2 == 0}, items: map[int]int{}}
	server := httptest.NewServer(q.service)
	w.Cleanup(server.Close)
	q.change()
	w.define("queue", fmt.Sprintf(`
connections: {erp: {url: %q, client: '100'}}
sources:
  items: {odp: {connection: erp, entity_set: EntityOfITEMS, page_size: 2, every: 200ms}, negated: [V]}
stores:
  sold: {key: [ID]}
transfers:
  sold: {from: items, to: sold, rules: {V: {sum: '"V"'}}}
`, server.URL+odptest.Path))
	return q
}

func (q *queue) acts() []act {
	return []act{{"queue a delta", q.change}, {"subscribe to the queue anew", func() {
		q.change()
		q.loadFrom("items", api.Load{Full: true})
		q.change()
	}}}
}

func (q *queue) differs(daemon.Status) error { return q.gives("select * from sold", pairs(q.items)...) }

func (q *queue) change() {
	var changes, rows []string
	for range 1 + q.random.IntN(3) {
		id, v := q.random.IntN(5), 1+q.random.IntN(999)
		if was, found := q.items[id]; found {
			changes = append(changes, fmt.Sprintf("U -1 ID=%d V=%d", id, -was), fmt.Sprintf("U 1 ID=%d V=%d", id, v))
		} else {
			changes = append(changes, fmt.Sprintf("C 1 ID=%d V=%d", id, v))
		}
		q.items[id] = v
	}
	for id, v := range q.items {
		rows = append(rows, fmt.Sprintf("ID=%d V=%d", id, v))
	}
	q.note("  queue %q", changes)
	q.service.Change(func() {
		q.service.Sets[0].Holds(odptest.Rows(rows...)...)
		q.service.Sets[0].Queues(odptest.Rows(changes...)...)
	})
}
