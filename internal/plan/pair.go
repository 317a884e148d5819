package plan

import (
	"context"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/staging"
)

// Positions in the warehouse count the packages of one staging. Beside another, or an older copy of the same, transfers
// would pass over as many new packages as they have taken already. So such a pair must not get as far as a push.

const mendPair = "restore .freshet/control.sqlite from a copy that is at least as new as the warehouse; " +
	"or move .freshet/warehouse.duckdb away, and the stores are filled again from what staging has"

func (c *Catalog) stagingID() string { return c.digest("staging") }

func (c *Catalog) verifyPair(ctx context.Context, log *staging.Staging, from control.Reader) error {
	var id string
	paired, err := control.Select(from, "select id from freshet.staging").Find(ctx, &id)
	if err != nil {
		return err
	} else if paired && id != c.stagingID() {
		return problem.New(problem.Conflict, "the warehouse was filled from another staging, which has been deleted or replaced; %s", mendPair)
	}
	type position struct {
		transfer int
		reached  int64
	}
	query := control.Select(from, "select transfer, reached from freshet.positions where reached > 0")
	positions, err := control.Collect(ctx, query, func(p *position) []any { return []any{&p.transfer, &p.reached} })
	for _, p := range positions {
		t := c.transfer(p.transfer)
		if t == nil || !t.definition.Bound.FromSource {
			continue
		}
		if head, err := log.Head(ctx, t.definition.From); err != nil {
			return err
		} else if head < p.reached {
			return problem.New(problem.Conflict, "staging is older than the warehouse: it has %d packages of source %q, "+
				"and transfer %q has taken %d; %s", head, t.definition.From, t.name, p.reached, mendPair)
		}
	}
	return err
}

func (c *Catalog) pair(ctx context.Context, tx control.Tx) error {
	const insert = "insert into freshet.staging select cast($1 as text) where not exists (select 1 from freshet.staging)"
	_, err := tx.Exec(ctx, insert, c.stagingID())
	return err
}
