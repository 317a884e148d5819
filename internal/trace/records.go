package trace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/format"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// stacked adds the records that are on a transfer's error stack, or have been. Behind chooses among those of a table.
func (t *tracer) stacked(ctx context.Context, of *plan.Transfer, behind func(records string) string) error {
	return t.Engine.Read(ctx, func(from control.Reader) error {
		for _, stack := range []errorstack.Stack{of.Stack(), of.Stack().Archive()} {
			text, number, what := record.Type{Kind: record.Text}, record.NumberColumn.Type, "_state"
			if stack.Settled {
				what = "_state || ', then ' || _outcome"
			}
			heading := []record.Column{
				record.NumberColumn, {Name: "_request", Type: number}, {Name: "_stacked_at", Type: number},
				{Name: "(" + what + ")", Type: text}, {Name: "_why", Type: text},
			}
			relation := fmt.Sprintf("%s where _record in (%s) order by _record desc", stack.Table(), behind(stack.Table()))
			err := t.collect(ctx, from, "stacked records of transfer "+of.Name, slices.Concat(heading, stack.Schema.Columns()), relation,
				func(row []record.Value) Event {
					return Event{
						At: time.UnixMicro(wholeNumber(row[2])).UTC(), Kind: "transfer", Name: of.Name, What: row[3].Text, ID: wholeNumber(row[0]),
						Request: transfer.RequestID(of, wholeNumber(row[1])), Reason: row[4].Text, Values: format.RenderJSON(stack.Schema, row[len(heading):]),
					}
				})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// staged adds the records as they arrived. Staging has no index, so this reads it from the newest back, a part in each
// transaction, for as long as a query may take.
func (t *tracer) staged(ctx context.Context, of *plan.Transfer, behind func(records string) string) error {
	source := of.From.Source
	parts, err := t.StagedParts(ctx, source)
	if err != nil {
		return err
	}
	if pruned, err := t.Staging.Pruned(ctx, source.Name); err != nil {
		return err
	} else if pruned > 0 {
		t.gap("the oldest records of source %s have been pruned from staging", source.Name)
	}
	var events []Event
	for _, part := range slices.Backward(parts) {
		if len(events) > t.most {
			break
		} else if time.Now().After(t.deadline) {
			t.gap("the older records of source %s were not searched, within limits.query_time", source.Name)
			break
		}
		err := t.Engine.Write(ctx, nil, func(tx warehouse.Tx) error {
			found, err := t.search(ctx, tx, of, part, behind)
			events = append(events, found...)
			return err
		})
		if err != nil {
			return err
		}
	}
	t.add("records of source "+source.Name, events)
	return nil
}

func (t *tracer) search(ctx context.Context, tx warehouse.Tx, of *plan.Transfer, part store.Range, behind func(string) string) (events []Event, _ error) {
	source := of.From.Source
	records, err := t.LoadStaged(ctx, tx, source, part, "_staged_part")
	if err != nil {
		return nil, err
	}
	numbers := behind(records)
	if of.KeyRules() == nil {
		numbers = transfer.InStaging(of, "("+numbers+")")
	}
	relation := fmt.Sprintf("%s i where _record in (%s) order by _record desc limit %d", records, numbers, t.most+1)
	columns := append([]record.Column{record.NumberColumn}, source.Schema.Columns()...)
	err = warehouse.SelectColumns(ctx, tx, tx.Dialect(), columns, relation, func(row []record.Value) error {
		events = append(events, Event{
			Kind: "source", Name: source.Name, What: "arrived", ID: wholeNumber(row[0]),
			Reason: row[1+record.ReasonColumn].Text, Values: format.RenderJSON(source.Schema, row[1:]),
		})
		return nil
	})
	if err != nil || len(events) == 0 {
		return nil, err
	}
	return events, t.date(ctx, tx, of, part, events)
}

// date gives staged records their times and requests, and says which of them the transfer does not have.
func (t *tracer) date(ctx context.Context, from control.Reader, of *plan.Transfer, part store.Range, events []Event) error {
	packages, err := t.Staging.Packages(ctx, of.From.Source.Name, part.After, part.UpTo, int(part.Len()))
	if err != nil {
		return err
	}
	withdrawals, err := transfer.Withdrawals(ctx, from, of.From.Name)
	if err != nil {
		return err
	}
	positions, err := transfer.Positions(ctx, from)
	if err != nil {
		return err
	}
	pending, err := transfer.Pending(ctx, from, of)
	for i := range events {
		e := &events[i]
		at := slices.IndexFunc(packages, func(p staging.Package) bool { return e.ID < p.FirstRecord+p.Records })
		if at < 0 {
			continue // it has just been pruned
		}
		p := packages[at]
		e.At, e.Request = p.StagedAt, staging.RequestID(p.Source, p.Request)
		if _, undone := withdrawals[p.Request]; undone {
			e.What = "arrived, then undone"
		} else if p.Number > positions[of.ID].Reached {
			e.What = "arrived, and is due for transfer " + of.Name
		} else if len(pending) > 0 && p.Number > pending[0].Span.After {
			e.What = "arrived, and waits in transfer " + of.Name
		}
	}
	return err
}
