package errorstack

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Selection chooses entries. The zero Selection is all that are failed or held.
type Selection struct {
	IDs    []int64
	After  int64
	UpTo   int64 // 0 for no bound
	State  State
	Step   Step
	Reason string // a part of it, in any case
	Cause  string // exactly as Causes gives it
	Where  string // SQL over the record's fields, which the caller has vetted
}

// Selected is a query for the _record of each chosen entry.
func (s Stack) Selected(selection Selection) string {
	return statements.Render("selected", statement{Stack: s, Selection: selection})
}

// WithGroups is a query for the _record of the entries in a work table, and of all that have to be retried with them.
func (s Stack) WithGroups(chosen string) string {
	return statements.Render("with groups", statement{Stack: s, Input: chosen})
}

// Orphans is a query for the _record of the held entries that are first in their group.
func (s Stack) Orphans() string { return statements.Render("orphans", statement{Stack: s}) }

// Entry is a stacked record.
type Entry struct {
	ID        int64
	Request   int64
	StackedAt time.Time
	State     State
	Fault
	Row []record.Value // has the columns of the stack's schema
}

var entryColumns = slices.Insert(textColumns("_state", "_step", "_why", "_why_field", "_why_value"), 1,
	record.Column{Name: "_request", Type: record.NumberColumn.Type},
	record.Column{Name: "_stacked_at", Type: record.NumberColumn.Type})

// Entries gives the first entries among those whose _record a query selects, in the order of arrival.
func (s Stack) Entries(ctx context.Context, from control.Reader, dialect warehouse.Dialect, chosen string, limit int) ([]Entry, error) {
	// The numbers are found first, so that only the rows asked for are turned into text.
	relation := fmt.Sprintf("%s where _record in (select _record from (%s) chosen order by _record limit %d) order by _record",
		s.Table(), chosen, limit)
	var entries []Entry
	columns := slices.Concat(entryColumns, s.Schema.Columns())
	err := warehouse.SelectColumns(ctx, from, dialect, columns, relation, func(row []record.Value) error {
		number := func(i int) int64 {
			value, _ := strconv.ParseInt(row[i].Text, 10, 64) // the column is a bigint
			return value
		}
		entries = append(entries, Entry{
			ID: number(0), Request: number(1), StackedAt: time.UnixMicro(number(2)).UTC(), State: State(row[3].Text),
			Fault: Fault{Step(row[4].Text), row[5].Text, row[6].Text, row[7].Text},
			Row:   slices.Clone(row[len(entryColumns):]),
		})
		return nil
	})
	return entries, err
}

// Extent is how many entries there are of some kind, and the last of them.
type Extent struct {
	Records int64 `json:"records"`
	Last    int64 `json:"last_id" doc:"As up_to, it keeps records that arrive later out of an edit or a discard"`
}

// Measure counts the chosen entries.
func (s Stack) Measure(ctx context.Context, from control.Reader, selection Selection) (extent Extent, err error) {
	query := "select count(*), coalesce(max(_record), 0) from (" + s.Selected(selection) + ") chosen"
	err = control.Select(from, query).Into(ctx, &extent.Records, &extent.Last)
	return extent, err
}

// Cause is what many failed entries have in common.
type Cause struct {
	Cause   string `json:"cause"`
	Entries int64  `json:"entries"`
}

// Causes counts the failed entries by cause, the most frequent first.
func (s Stack) Causes(ctx context.Context, from control.Reader) ([]Cause, error) {
	query := "select split_part(_why, ': ', 1), count(*) from " + s.Table() +
		" where _state = 'failed' group by 1 order by 2 desc, 1 limit 100"
	return control.Collect(ctx, control.Select(from, query), func(c *Cause) []any { return []any{&c.Cause, &c.Entries} })
}
