// Package errorstack keeps the records that wait for a fix, in source form and in order.
//
// Each transfer has a table with the columns of its input, so stacking and retrying are plain SQL over sets. An entry
// is known by its record's number, which is also its place in the order.
package errorstack

import (
	"context"
	"embed"
	"fmt"
	"time"

	"freshet/internal/control"
	"freshet/internal/format"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

//go:embed *.sql
var sqlFiles embed.FS

var statements = sqltext.ParseTemplates(sqlFiles)

// State says why a record is on the stack.
type State string

// The states.
const (
	Failed  State = "failed"
	Held    State = "held"    // behind an earlier entry of its group
	Waiting State = "waiting" // valid, in a request that is red
)

// HeldReason is what a held record has in place of a reason of its own.
const HeldReason = "held behind an earlier record of its group"

// Step is the step at which a record failed.
type Step string

// The steps.
const (
	AtConversion Step = "conversion"
	AtFill       Step = "fill"
	AtFilter     Step = "filter"
	AtLookup     Step = "lookup"
	AtRule       Step = "rule"
	AtCheck      Step = "check"
	AtStore      Step = "store"
)

// Fault is what is wrong with a record. A reason starts with its cause, which many records share, and after a colon
// goes on to this record's values.
type Fault struct {
	Step                 Step
	Reason, Field, Value string
}

// Stack is one transfer's error stack.
type Stack struct {
	Transfer int
	Schema   record.Schema
	Settled  bool // see Archive
}

// Table holds the entries. Its name changes with the schema, so that a new table can be filled from the old one.
func (s Stack) Table() string {
	if s.Settled {
		return fmt.Sprintf("freshet.stack_%d_%d_settled", s.Transfer, s.Schema.Version)
	}
	return fmt.Sprintf("freshet.stack_%d_%d", s.Transfer, s.Schema.Version)
}

// statement is what the SQL in stack.sql is written in terms of.
type statement struct {
	Stack
	warehouse.Dialect
	Input, Verdicts string // work tables
	Request, Now    int64
	Halted          bool
	Superseded      bool // some verdicts say so
	Selection       Selection
}

// Define creates the tables. If there were some for another schema, it converts their entries with the layout.
func (s Stack) Define(ctx context.Context, tx warehouse.Tx, was *record.Schema, layout *format.Layout) error {
	if was != nil && was.Version == s.Schema.Version {
		return nil
	}
	for _, part := range []Stack{s, s.Archive()} {
		if _, err := tx.Exec(ctx, statements.Render("create", statement{Stack: part, Dialect: tx.Dialect()})); err != nil {
			return err
		}
		if was == nil {
			continue
		}
		old := Stack{s.Transfer, *was, part.Settled}
		if err := part.Reconvert(ctx, tx, old, layout, "true", nil); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "drop table "+old.Table()); err != nil {
			return err
		}
	}
	return nil
}

// Add stacks the records of the work table input that have a verdict. If the request is halted, the others wait too.
func (s Stack) Add(ctx context.Context, tx warehouse.Tx, input string, v *Verdicts, request int64, halted bool) error {
	_, err := tx.Exec(ctx, statements.Render("add", statement{
		Stack: s, Input: input, Verdicts: v.Table, Superseded: v.Superseded > 0, Request: request,
		Now: control.Now().UnixMicro(), Halted: halted,
	}))
	return err
}

// Restate is Add for records that came from the stack. Those with a verdict stay, and the others leave or wait. It
// counts the entries that it changed.
func (s Stack) Restate(ctx context.Context, tx warehouse.Tx, input, verdicts string, request int64, halted bool) (int64, error) {
	data := statement{Stack: s, Input: input, Verdicts: verdicts, Request: request, Halted: halted}
	restated, err := tx.Exec(ctx, statements.Render("restate", data))
	if err != nil {
		return 0, err
	}
	passed, err := tx.Exec(ctx, statements.Render("let pass", data))
	return restated + passed, err
}

// Tally is the number of entries that one request has in one state.
type Tally struct {
	Request int64
	State   State
	Entries int64
}

// Tally counts the entries that meet a condition.
func (s Stack) Tally(ctx context.Context, from control.Reader, condition string) ([]Tally, error) {
	state := "_state"
	if s.Settled {
		state = "_outcome"
	}
	query := "select _request, " + state + ", count(*) from " + s.Table() + " s where " + condition + " group by 1, 2"
	return control.Collect(ctx, control.Select(from, query), func(t *Tally) []any {
		return []any{&t.Request, &t.State, &t.Entries}
	})
}

// Remove deletes the entries that meet a condition without trace, and counts them.
func (s Stack) Remove(ctx context.Context, tx warehouse.Tx, condition string) ([]Tally, error) {
	tallies, err := s.Tally(ctx, tx, condition)
	if err == nil && len(tallies) > 0 {
		_, err = tx.Exec(ctx, "delete from "+s.Table()+" as s where "+condition)
	}
	return tallies, err
}

// Among is the condition that an entry's record is in a work table.
func Among(table string) string { return "s._record in (select _record from " + table + ")" }

// Log notes what an operator did to the entries that meet a condition.
func (s Stack) Log(ctx context.Context, tx warehouse.Tx, condition, action, detail, by string) error {
	_, err := tx.Exec(ctx, fmt.Sprintf("insert into freshet.stack_log select %d, _record, %s, %s, %s, %d from %s s where %s",
		s.Transfer, sqltext.String(action), sqltext.String(detail), sqltext.String(by), control.Now().UnixMicro(),
		s.Table(), condition))
	return err
}

// Action is something that an operator did to an entry.
type Action struct {
	Entry  int64     `json:"id"`
	Action string    `json:"action" enum:"edit,discard"`
	Detail string    `json:"detail"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

// Actions lists the newest edits and discards, the newest first.
func (s Stack) Actions(ctx context.Context, from control.Reader) ([]Action, error) {
	const query = `select record, action, detail, done_by, done_at from freshet.stack_log
		where transfer = $1 order by done_at desc, record limit 1000`
	return control.Collect(ctx, control.Select(from, query, s.Transfer), func(a *Action) []any {
		return []any{&a.Entry, &a.Action, &a.Detail, &a.By, control.Time(&a.At)}
	})
}
