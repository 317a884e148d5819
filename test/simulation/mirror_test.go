package simulation

import (
	"cmp"
	"fmt"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/internal/source/sourcetest"
)

// mirror reads the log of a PostgreSQL database. The table events has no key, so a change that came twice would show.
type mirror struct {
	*world
	db       sourcetest.Database
	accounts map[int]int
	events   []string
	columns  int
}

const bothTables = `["public.*"]`

func newMirror(w *world) part {
	m := &mirror{world: w, db: sourcetest.New(w.T, sourcetest.Postgres), accounts: map[int]int{}}
	m.db.Run("create table accounts (id integer primary key, v integer); create table events (id integer, v integer)")
	m.change()
	m.define(bothTables)
	return m
}

func (m *mirror) define(tables string) {
	if tables != "" {
		tables = "mirror: " + tables
	}
	m.world.define("mirror", fmt.Sprintf("connections: {shop: {url: %q, %s}}", m.db.URL, tables))
}

func (m *mirror) acts() []act {
	return []act{
		{"commit in the database", m.change}, {"copy a table again", m.reload}, {"add a column", m.widen},
		{"leave a table out", m.leaveOut}, {"lose the slot", m.loseSlot}, {"drop the connection", m.drop},
	}
}

func (m *mirror) differs(daemon.Status) error {
	return cmp.Or(m.gives("select id, v from accounts", pairs(m.accounts)...), m.gives("select id, v from events", m.events...))
}

func (m *mirror) change() {
	id, gone, v := m.random.IntN(6), m.random.IntN(12), m.random.IntN(999)
	m.note("  delete %d, and add %d to %d", gone, v, id)
	m.db.Run(`delete from accounts where id = %d; insert into events values (%d, %d);
		insert into accounts (id, v) values (%[2]d, %[3]d) on conflict (id) do update set v = accounts.v + excluded.v`, gone, id, v)
	delete(m.accounts, gone)
	m.accounts[id] += v
	m.events = append(m.events, fmt.Sprint(id, " ", v))
}

func (m *mirror) reload() {
	m.change()
	m.loadFrom("shop_events", api.Load{Full: true})
	m.change()
}

func (m *mirror) widen() {
	m.columns++
	m.db.Run("alter table accounts add column extra%d integer; update accounts set extra%[1]d = id", m.columns)
	m.change()
	m.await("the column has arrived", func() error {
		return m.gives(fmt.Sprintf("select id from accounts where extra%d <> id", m.columns))
	})
}

func (m *mirror) leaveOut() {
	m.define(`["public.accounts"]`)
	m.apply()
	m.change()
	m.await("the other table goes on", func() error { return m.gives("select id, v from accounts", pairs(m.accounts)...) })
	m.define(bothTables)
	m.apply()
}

func (m *mirror) loseSlot() {
	both := api.Sources{Sources: []string{"shop_accounts", "shop_events"}}
	m.post(api.RealtimePath(false), both)
	m.await("the slot is dropped", func() error {
		_, err := m.db.Exec("select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()")
		return err
	})
	m.change()
	m.loadFrom("shop_accounts", api.Load{Full: true})
	m.post(api.RealtimePath(true), both)
}

func (m *mirror) drop() {
	m.define("")
	m.apply()
	m.post("/v1/drop", api.Drop{Names: []string{"connection/shop"}}, "nothing named")
	m.change()
	m.define(bothTables)
	m.apply()
}
