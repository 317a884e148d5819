package transfer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/record"
)

// EraseRecords removes every trace that a transfer into the store has, outside it, of the records whose _record is in a
// work table. It counts those that were on the error stack.
func (v *Revision) EraseRecords(ctx context.Context, t *plan.Transfer, numbers string) (stacked int64, err error) {
	b, among := v.books[t.ID], errorstack.Among(numbers)
	// Those in the archive go on counting as what became of them.
	if _, err := b.Stack().Archive().Remove(ctx, v.tx, among); err != nil {
		return 0, err
	}
	before := b.Stacked
	tallies, err := b.Stack().Remove(ctx, v.tx, among)
	if err == nil {
		err = b.move(ctx, tallies, -1, errorstack.Discarded)
	}
	if err != nil {
		return 0, err
	}
	script := blankLog(t, numbers)
	for _, table := range RecordTables(v.Histories[t.ID]) {
		script += "delete from " + table + " as s where " + among + ";"
	}
	if _, err := v.tx.Exec(ctx, script); err != nil {
		return 0, err
	}
	if err := b.eraseMessages(ctx, numbers); err != nil {
		return 0, err
	}
	return before - b.Stacked, b.save(ctx)
}

func blankLog(t *plan.Transfer, numbers string) string {
	return fmt.Sprintf("update freshet.stack_log set detail = '' where transfer = %d and record in (select _record from %s);", t.ID, numbers)
}

// EraseOriginals is EraseRecords for entries that stay as they were edited. It removes what tells how they arrived.
func (v *Revision) EraseOriginals(ctx context.Context, t *plan.Transfer, numbers string) error {
	const blank = `update %s as s set _group = null, _old_group = null, _why_value = null,
		_why = case when _why is not null then 'it was edited, and the record as it arrived has been erased' end where %s;`
	script := blankLog(t, numbers)
	for _, part := range []errorstack.Stack{t.Stack(), t.Stack().Archive()} {
		script += fmt.Sprintf(blank, part.Table(), errorstack.Among(numbers))
	}
	if _, err := v.tx.Exec(ctx, script); err != nil {
		return err
	}
	b := v.books[t.ID]
	return inTurn(ctx, func(ctx context.Context) error { return b.eraseMessages(ctx, numbers) }, b.save)
}

// Foresee gives a relation with the _record of some records, and the rows that today's rules make of them, whatever
// keeps them out of the store. A value that cannot be computed is NULL.
func (v *Revision) Foresee(ctx context.Context, t *plan.Transfer, records string) (rows string, _ error) {
	lenient := *t
	lenient.Filter, lenient.Checks, lenient.Group, lenient.Rules = nil, nil, nil, slices.Clone(t.Rules)
	for i, rule := range lenient.Rules {
		// Where sql gives no row, a field is taken for the record's of the same name, as the key is.
		field, found := t.From.Schema.Fields.Find(rule.Field.Name)
		if t.SQL != nil && rule.Fallback == nil && found && rule.Field.Type.Holds(field.Type) {
			lenient.Rules[i].Fallback = &field
		}
	}
	m := &member{Transfer: &lenient, tx: v.tx, wary: true, filled: "_foreseen_records"}
	const asValid = "select _record, cast(null as text) as _mode, cast(null as text) as _reason, _absent, %s from %s i"
	_, err := v.tx.Compute(ctx, m.filled, fmt.Sprintf(asValid, strings.Join(t.From.Schema.Fields.Columns(), ", "), records))
	if err == nil {
		err = m.evaluate(ctx)
	}
	return m.evaluated, err
}

// eraseMessages takes the reasons out of the messages that name such records, since they quote values.
func (b *book) eraseMessages(ctx context.Context, numbers string) error {
	requests, err := b.find(ctx, "strpos(messages, '"+stoppedAt+"record') > 0")
	for _, request := range requests {
		for i, message := range request.Messages {
			var number int64
			if _, notOne := fmt.Sscanf(message.Text, stoppedAt+"record %d:", &number); notOne != nil || err != nil {
				continue
			}
			var erased bool
			query := control.Select(b.tx, fmt.Sprintf("select true from %s where _record = %d limit 1", numbers, number))
			if _, err = query.Find(ctx, &erased); erased {
				request.Messages[i].Text = fmt.Sprintf("%srecord %d, which has been erased", stoppedAt, number)
			}
		}
	}
	return err
}

// EraseRecalled removes the values that a transfer recalls for the keys of some records, which are in a relation.
func (v *Revision) EraseRecalled(ctx context.Context, t *plan.Transfer, records string) error {
	if len(t.Identity) == 0 {
		return nil
	}
	const erase = "delete from %s where _key in (select %s from %s i)"
	_, err := v.tx.Exec(ctx, fmt.Sprintf(erase, RecalledTable(t.ID), fingerprint(t.Identity, record.Field.Column), records))
	return err
}

// RecordsOfKeys turns a relation of the store's keys into one for EraseRecalled. It gives "" if the rules do more than
// copy them.
func (v *Revision) RecordsOfKeys(t *plan.Transfer, keys string) string {
	if len(t.Identity) == 0 || !(&filling{Transfer: t}).FindsRows() {
		return ""
	}
	return "(select " + strings.Join(t.To.Key.Map(func(field record.Field) string {
		copied := t.Rule(field).Copies
		return v.tx.Dialect().Cast(field.Column(), copied.Type) + " as " + copied.Column()
	}), ", ") + " from " + keys + ")"
}
