package transfer

import (
	"context"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// A store cannot always fill a partial record: it may lack the field, or the row if a filter has turned that down. The
// transfer then keeps each key's latest values itself. Otherwise a record would be filled only if it happened to share
// a batch with the one before it. The values are kept as text, one to a row, so that the table outlasts any edit.
// Like a store's versions, each has the activations that opened and closed it, so that an undo can go back.

// RecalledTable has those values.
func RecalledTable(transfer int) string { return fmt.Sprint("freshet.recalled_", transfer) }

// recalls reports whether a transfer keeps such values.
func recalls(t *plan.Transfer) bool {
	if len(t.Needs) == 0 || len(t.Identity) == 0 {
		return false
	}
	f := &filling{Transfer: t}
	return t.Filter != nil || t.SQL != nil || t.Shares() ||
		slices.ContainsFunc(t.Needs, func(field record.Field) bool { return f.StoredAs(field) == nil })
}

// Recalled is the table with the values.
func (f *filling) Recalled() string { return RecalledTable(f.ID) }

// RecallsAny reports whether that table is kept.
func (f *filling) RecallsAny() bool { return recalls(f.Transfer) }

// Recalls reports whether a field's values are in that table.
func (f *filling) Recalls(field record.Field) bool { return f.Needs.Has(field) && recalls(f.Transfer) }

// Label names a field there. A value of an earlier type might not convert, so it is not found.
func (*filling) Label(field record.Field) string {
	return sqltext.String(field.Column() + " " + field.Type.String())
}

// AsText gives a field's value as a text that any engine can read.
func (f *filling) AsText(field record.Field) string { return f.Text(field.Column(), field.Type) }

// FromText turns that back into the value.
func (f *filling) FromText(text string, t record.Type) string {
	if t.Kind == record.Bytes {
		return fmt.Sprintf(f.FromBase64, text)
	}
	return f.Cast(text, t)
}

// KeyText is a key as one text, from the columns that are named by a prefix and a field's id.
func (f *filling) KeyText(prefix string) string {
	return fingerprint(f.Identity, func(field record.Field) string { return fmt.Sprint(prefix, field.ID) })
}

// remember keeps the values of the records that have taken effect.
func (m *member) remember(ctx context.Context) error {
	if m.halted || !recalls(m.Transfer) {
		return nil
	}
	f := m.filling()
	f.Input, f.Verdicts, f.Latest = m.filled, m.verdictTable, m.table("latest")
	if f.Pages = 1; f.Hash != "" { // a share of the keys at a time, as in filling
		f.Pages += m.batch.records / m.atOnce()
	}
	for f.Page = range f.Pages {
		if _, err := m.tx.Compute(ctx, f.Latest, statements.Render("latest of each key", f)); err != nil {
			return err
		} else if _, err := m.tx.Exec(ctx, statements.Render("remember", f)); err != nil {
			return err
		}
	}
	return nil
}

// forgetUnused empties the table of a transfer that has stopped keeping it, where the values would go out of date.
func (r *Runner) forgetUnused(ctx context.Context, t *plan.Transfer) error {
	if recalls(t) {
		return nil
	}
	var left bool
	err := r.Engine.Read(ctx, func(from control.Reader) error {
		return control.Select(from, "select exists (select 1 from "+RecalledTable(t.ID)+")").Into(ctx, &left)
	})
	if err != nil || !left {
		return err
	}
	return r.change(ctx, t, func(b *book) error {
		_, err := b.tx.Exec(ctx, "delete from "+RecalledTable(t.ID))
		return err
	})
}
