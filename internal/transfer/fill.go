package transfer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// filling gives partial records the fields that something reads and they left out. See extract.sql.
type filling struct {
	*plan.Transfer
	warehouse.Dialect
	Input, Chains string
	Moved         bool
	Fields        record.Fields
	Page, Pages   int64 // of a share that is too large to be joined with the store at once

	Verdicts, Latest string // work tables, for recall.sql
}

func (m *member) filling() *filling {
	f := &filling{Transfer: m.Transfer, Dialect: m.tx.Dialect(), Input: m.batch.table, Moved: m.moves(), Fields: m.Needs}
	if f.Moved { // under its new key the row is a new one, and needs all its values
		f.Fields = slices.DeleteFunc(slices.Clone(m.From.Schema.Fields), func(field record.Field) bool {
			return !m.Needs.Has(field) && !m.keptFields().Has(field)
		})
	}
	return f
}

// fill gives the work table that the transfer's expressions read.
func (m *member) fill(ctx context.Context) (string, error) {
	f := m.filling()
	if !m.batch.absent || len(f.Fields) == 0 || len(m.Identity) == 0 {
		return f.Input, nil
	}
	filled, most := m.table("filled"), max(m.atOnce()/2, 1)
	if m.batch.records > most && f.Hash != "" {
		return filled, m.fillInShares(ctx, f, filled, most)
	}
	if err := m.followChains(ctx, f); err != nil {
		return "", err
	}
	_, err := m.tx.Compute(ctx, filled, statements.Render("filled", f))
	return filled, err
}

// followChains gives each record what the earlier ones have for it, in f.Chains.
func (m *member) followChains(ctx context.Context, f *filling) error {
	statement := "chains"
	for round, chained := 0, int64(1); chained > 0; round, statement = round+1, "follow chains" {
		next := m.table(fmt.Sprint("chains", round%2))
		if _, err := m.tx.Compute(ctx, next, statements.Render(statement, f)); err != nil {
			return err
		}
		f.Chains = next
		if err := control.Select(m.tx, statements.Render("still chained", f)).Into(ctx, &chained); err != nil {
			return err
		}
	}
	return nil
}

// fillInShares joins about so many records at a time. A share has all records of its keys, and so whole chains. Those
// keys that rows move from or to are one share, since a chain can pass through any of them.
func (m *member) fillInShares(ctx context.Context, f *filling, filled string, most int64) error {
	all, stays, shares := f.Input, "true", []string(nil)
	if f.Moved {
		if _, err := m.tx.Compute(ctx, m.table("moved"), statements.Render("moved keys", f)); err != nil {
			return err
		}
		same := f.Identity.Map(func(field record.Field) string { return fmt.Sprintf("k.%s = i.%[1]s", field.Column()) })
		moves := fmt.Sprintf("exists (select 1 from %s k where %s)", m.table("moved"), strings.Join(same, " and "))
		shares, stays = append(shares, moves), "not "+moves
	}
	asTheyAre := stays
	if len(f.Needs) > 0 {
		hash, count := fmt.Sprintf(f.Hash, strings.Join(f.Identity.Columns(), ", ")), m.batch.records/most+1
		for share := range count {
			shares = append(shares, fmt.Sprintf("%s %% %d = %d and %s", hash, count, share, stays))
		}
		asTheyAre = "false"
	}
	if _, err := m.tx.Compute(ctx, filled, statements.Render("unfilled", f)+" where "+asTheyAre); err != nil {
		return err
	}
	for _, share := range shares {
		if err := m.fillShare(ctx, f, "select * from "+all+" i where "+share, filled, 2*most); err != nil {
			return err
		}
	}
	for _, purpose := range []string{"share", "chains0", "chains1"} {
		if err := m.tx.Drop(ctx, m.table(purpose)); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) fillShare(ctx context.Context, f *filling, query, filled string, perPage int64) error {
	f.Input = m.table("share")
	records, err := m.tx.Compute(ctx, f.Input, query)
	if err != nil || records == 0 {
		return err
	}
	err = m.followChains(ctx, f)
	for f.Page, f.Pages = 0, records/perPage+1; err == nil && f.Page < f.Pages; f.Page++ {
		_, err = m.tx.Extend(ctx, filled, statements.Render("filled", f))
	}
	return err
}

// OnPage is the condition that a relation's record is on the page at hand.
func (f *filling) OnPage(relation string) string {
	return fmt.Sprintf("%s._record %% %d = %d", relation, f.Pages, f.Page)
}

// keptFields are the input's fields whose stored values stay as they are when a record leaves them out.
func (m *member) keptFields() (fields record.Fields) {
	for _, rule := range m.Rules {
		if rule.Copies != nil && rule.Aggregation == project.Overwrite && !m.From.Schema.Key.Has(*rule.Copies) {
			fields = append(fields, *rule.Copies)
		}
	}
	return fields
}

// Adds reports whether a rule sums the field as it is.
func (f *filling) Adds(field record.Field) bool {
	return slices.ContainsFunc(f.Rules, func(r plan.Rule) bool {
		return r.Aggregation == project.Sum && r.Copies != nil && *r.Copies == field
	})
}

// BorrowedMark stands in _absent for such a field once it is filled. Checks may read the value, but the sum has it already.
func (*filling) BorrowedMark(field record.Field) string { return borrowedMark(field) }

func borrowedMark(field record.Field) string { return "<" + field.Column() + ">" }

// FindsRows reports whether a record's stored row can be found from its identity.
func (f *filling) FindsRows() bool {
	var used record.Fields
	for _, field := range f.To.Key {
		copied := f.Rule(field).Copies
		if copied == nil || !f.Identity.Has(*copied) || !field.Type.Holds(copied.Type) {
			return false
		}
		used = append(used, *copied)
	}
	return f.To.Kind == project.Standard && !slices.ContainsFunc(f.Identity, func(i record.Field) bool { return !used.Has(i) })
}

// StoredAs is the field of the store that holds the input's field as it came, or nil.
func (f *filling) StoredAs(field record.Field) *record.Field {
	for _, rule := range f.Rules {
		unchanged := rule.Copies != nil && *rule.Copies == field && (rule.Exact || rule.Field.Type.Holds(field.Type))
		sameSort := rule.Field.Type.Kind == field.Type.Kind || rule.Field.Type.IsNumber() && field.Type.IsNumber()
		if unchanged && sameSort && rule.Aggregation == project.Overwrite && f.FindsRows() {
			return &rule.Field
		}
	}
	return nil
}
