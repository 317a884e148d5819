package transfer

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/sqltext"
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
	script := fmt.Sprintf("update freshet.stack_log set detail = '' where transfer = %d and record in (select _record from %s);", t.ID, numbers)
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
	_, err := v.tx.Exec(ctx, fmt.Sprintf(erase, RecalledTable(t.ID), sqltext.Fingerprint(t.Identity.Columns()), records))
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
