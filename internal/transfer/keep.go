package transfer

import (
	"context"
	"fmt"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Most transfers give the same rows whenever they see the same records, so an undo simply runs them again. One that
// reads a lookup or the clock does not. It keeps its evaluated rows, which then stand in for filter, rules and checks:
// in an undo, and when a standard request that has been through its packages is activated.

// KeptTable has those rows for one version of a transfer that Keeps.
func KeptTable(t *plan.Transfer) string {
	return fmt.Sprintf("freshet.transfer_%d_kept_%d", t.ID, t.Version)
}

// keeping is what keep.sql is written in terms of.
type keeping struct {
	*plan.Transfer
	warehouse.Dialect
	Accepted, Filled, Input string
}

func (k keeping) Kept() string   { return KeptTable(k.Transfer) }
func (k keeping) Copied() string { return CopiedTable(k.Transfer) }

// Values is a partial record as it was filled, as one text.
func (k keeping) Values() string {
	return "md5(" + fingerprint(k.From.Schema.Fields, func(f record.Field) string { return "i." + f.Column() }) + ")"
}

// WarningColumns are named as in an evaluation.
func (k keeping) WarningColumns() (names []string) {
	for _, check := range k.Checks {
		if check.Warn {
			names = append(names, fmt.Sprint("warning", len(names)))
		}
	}
	return names
}

func (m *member) keeping() keeping {
	return keeping{m.Transfer, m.tx.Dialect(), statements.Render("accepted", m.view()), m.filled, m.batch.table}
}

// keep adds the rows of the records that are not kept back. A record that has been evaluated before loses its old ones.
func (m *member) keep(ctx context.Context) error {
	if !m.Keeps() || m.useKept || m.halted {
		return nil
	}
	script := statements.Render("keep", m.keeping())
	if m.again {
		script = statements.Render("drop kept", m.keeping()) + script
	}
	_, err := m.tx.Exec(ctx, script)
	return err
}

// takeKept takes the place of evaluate.
func (m *member) takeKept(ctx context.Context) error {
	m.plain, m.evaluated = m.evaluation(plain), m.table("evaluated")
	k := keeping{Transfer: m.Transfer, Filled: m.filled, Input: m.batch.table}
	if _, err := m.tx.Compute(ctx, m.evaluated, statements.Render("kept", k)); err != nil || !m.From.Partial() {
		return err
	}
	var number int64
	found, err := control.Select(m.tx, statements.Render("filled otherwise", k)).Find(ctx, &number)
	if found {
		return problem.New(problem.Conflict, "record %d of transfer %q took values that it left out from what is to be undone, "+
			"and its lookups or the clock cannot be run as of then; undo that record's request first", number, m.Name)
	}
	return err
}
