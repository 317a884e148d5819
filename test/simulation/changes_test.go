package simulation

import (
	"cmp"
	"fmt"

	"freshet/internal/api"
	"freshet/internal/daemon"
	"freshet/test/model"
)

// changes is a flow that is added to a running project, changed, and dropped.
type changes struct {
	*world
	rows    map[int]int // nil while there is no such flow
	stacked string
}

func newChanges(w *world) part {
	c := &changes{world: w}
	c.define("", "", "")
	return c
}

func (c *changes) define(source, fields, transfer string) {
	flow := [3]string{
		fmt.Sprintf("  visits: {push: {}, key: [id], %s fields: {id: integer, v: integer, %s}}", source, fields),
		"  visited: {key: [id]}",
		fmt.Sprintf("  visited: {from: visits, to: visited, filter: v > 0, checks: {lucky: v <> 13}, %s}", transfer),
	}
	if c.rows == nil {
		flow = [3]string{}
	}
	c.world.define("changes", fmt.Sprintf(`
sources:
  stays: {push: {}, fields: {id: integer}}
%s
stores:
  stayed: {key: [id]}
%s
transfers:
  stayed: {from: stays, to: stayed}
%s
`, flow[0], flow[1], flow[2]))
}

func (c *changes) acts() []act { return []act{{"add, change and drop a flow", c.cycle}} }

func (c *changes) differs(status daemon.Status) error {
	if c.rows == nil {
		return model.Differ("the transfer that was dropped", transferIn(status, "visited").Name, "")
	}
	entries, err := c.observer.Entries(c.life, "visited")
	return cmp.Or(err, model.Differ("the error stack", model.States(entries), c.stacked), c.gives("select id, v from visited", pairs(c.rows)...))
}

func (c *changes) visit(id, v int) { c.push("visits", fmt.Sprintf(`{"id": %d, "v": %d}`, id, v)) }

func (c *changes) cycle() {
	c.rows, c.stacked = map[int]int{1: 20 + c.random.IntN(999)}, "2 failed; 3 held"
	c.define("partial: true,", "", "")
	c.apply()
	c.visit(1, c.rows[1])
	c.visit(2, 13)
	c.visit(2, 5)
	c.compare()

	c.post("/v1/transfers/visited/run", api.Order{AcceptGap: true})
	c.define("", "note: text", "group_by: [id, v]")
	c.apply()
	c.rows[2], c.stacked = 5, "2 failed" // the one that was held is in a group of its own now
	c.compare()

	c.define("", "note: text", "group_by: [id, v], type: standard")
	c.apply()
	c.compare()

	c.rows = nil
	c.define("", "", "")
	c.post("/v1/drop", api.Drop{Names: []string{"visits", "store/visited"}}, "nothing named")
	c.compare()
	c.wantNoIntents()
}
