// Package verify compares a store with the table that it mirrors, while both are being written.
//
// The store first takes all that the table has. Then the table and the store are read, and what the table has got
// meanwhile is staged. A key without a record in that stretch has not changed on either side, so its rows have to be
// equal. The other keys are left out, and counted.
package verify

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"freshet/internal/control"
	"freshet/internal/format"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// Databases reaches those that sources read.
type Databases interface {
	// Pull stages what the database has for a source, and has the project follow its tables if they have changed.
	Pull(ctx context.Context, source string, full bool) error
	// Scan gives the rows of a source's table.
	Scan(ctx context.Context, s *project.Source, visit func(*format.Row) error) error
	// Transfers gives the runner of the plan that runs now.
	Transfers() *transfer.Runner
}

// Report is the outcome of a comparison.
type Report struct {
	Store       string     `json:"store"`
	Source      string     `json:"source"`
	Agrees      bool       `json:"agrees"`
	InSource    Totals     `json:"in_source"`
	InStore     Totals     `json:"in_store"`
	Changing    int64      `json:"changing" doc:"Keys that changed during the comparison, and are left out of it"`
	Differences int64      `json:"differences"`
	Key         []string   `json:"key" doc:"The fields of the key; all fields if there is none"`
	Keys        []Mismatch `json:"keys"`
	NotCompared []string   `json:"not_compared,omitempty" doc:"Fields of the store that are computed"`
}

// Totals are of the rows that were compared.
type Totals struct {
	Rows     int64  `json:"rows"`
	Checksum string `json:"checksum"`
}

// Mismatch is a key whose rows differ.
type Mismatch struct {
	Key  []*string `json:"key"`
	Kind string    `json:"kind" enum:"missing,extra,different" doc:"In the store"`
}

// Comparison is one call.
type Comparison struct {
	Databases
	// Activate returns once a source's transfers have taken what is staged.
	Activate func(ctx context.Context, source string) error
	Spool    *os.File
	Limit    int // of the keys in the report
}

// Run compares a store.
func (c Comparison) Run(ctx context.Context, store string) (Report, error) {
	m, err := newMirroring(c.Transfers(), store)
	if err != nil {
		return Report{}, err
	}
	source := m.source.Name
	if err := c.Pull(ctx, source, false); err != nil {
		return Report{}, err
	} else if m, err = newMirroring(c.Transfers(), store); err != nil { // the table may have changed
		return Report{}, err
	}
	before, err := m.Staging.Head(ctx, source)
	if err == nil {
		err = c.Activate(ctx, source)
	}
	if err != nil {
		return Report{}, err
	}
	digests := newDigests(c.Spool)
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() error { return c.readSource(reading, m, digests.writer(inSource, m)) })
	group.Go(func() error { return m.readStore(reading, digests.writer(inStore, m)) })
	if err = group.Wait(); err == nil && !m.source.Spec.IsPolledWhole() { // which has no changes to tell from its rows
		err = c.readChanges(ctx, m, before, digests.writer(inChanges, m))
	}
	if err != nil {
		return Report{}, err
	}
	report := Report{Store: store, Source: source, Key: m.keyNames(), Keys: []Mismatch{}, NotCompared: m.computed}
	err = digests.compare(ctx, &report, c.Limit)
	report.Agrees = report.Differences == 0
	return report, err
}

// mirroring is how a store comes from its source.
type mirroring struct {
	*transfer.Runner
	transfer *plan.Transfer
	source   *plan.Source
	copied   []plan.Rule
	columns  []int // of a package, for each of those
	key      []int // the same for the key
	computed []string
}

func newMirroring(runner *transfer.Runner, store string) (*mirroring, error) {
	target, err := runner.Plan.Store(store)
	if err != nil {
		return nil, err
	}
	refuse := func(format string, args ...any) (*mirroring, error) {
		return nil, problem.New(problem.Conflict, "store %q cannot be compared with a table: %s", store, fmt.Sprintf(format, args...))
	}
	into := runner.Plan.Into(target)
	if len(into) != 1 || into[0].From.Source == nil || into[0].From.Source.Spec.Pull == nil || !into[0].IsRealtime() {
		return refuse("that takes just one transfer into it, in real time from a cdc or poll source")
	}
	t := into[0]
	m := &mirroring{Runner: runner, transfer: t, source: t.From.Source}
	if t.Filter != nil || t.SQL != nil || t.Accumulates() && !target.IsAppend() || target.IsAggregate() || len(target.Valid) > 0 {
		return refuse("transfer %q does not give it one row for each of the table's", t.Name)
	}
	for _, rule := range t.Rules {
		switch {
		case rule.Copies != nil && (rule.Exact || rule.Field.Type.Holds(rule.Copies.Type)):
			column := record.FirstFieldColumn + m.source.Schema.Fields.Index(rule.Copies.Name)
			if m.copied, m.columns = append(m.copied, rule), append(m.columns, column); target.Key.Has(rule.Field) || target.IsAppend() {
				m.key = append(m.key, column)
			}
		case target.Key.Has(rule.Field):
			return refuse("its key %q is computed", rule.Field.Name)
		default:
			m.computed = append(m.computed, rule.Field.Name)
		}
	}
	if len(m.copied) == 0 {
		return refuse("all its fields are computed")
	}
	return m, nil
}

func (m *mirroring) keyNames() (names []string) {
	for i, rule := range m.copied {
		if slices.Contains(m.key, m.columns[i]) {
			names = append(names, rule.Field.Name)
		}
	}
	return names
}

// readSource converts and masks the rows as staging would.
func (c Comparison) readSource(ctx context.Context, m *mirroring, to *writer) error {
	err := c.Scan(ctx, m.source.Spec, func(row *format.Row) error {
		m.source.Layout.AppendRow(to.rows, row)
		return to.added()
	})
	if err != nil {
		return problem.New(problem.KindOf(err), "reading source %q: %s", m.source.Name, m.Plan.Project.Conceal(err.Error()))
	}
	return to.close()
}

// readStore takes the values through the source's types, so that equal ones have equal text.
func (m *mirroring) readStore(ctx context.Context, to *writer) error {
	texts, types := make([]string, len(m.copied)), make([]record.Type, len(m.copied))
	for i, rule := range m.copied {
		texts[i], types[i] = m.Engine.Dialect().Text(rule.Field.Column(), rule.Field.Type), rule.Field.Type
	}
	query := "select " + strings.Join(texts, ", ") + " from " + m.transfer.To.Table() + " where _closed = 0"
	notation := &record.Notation{Zone: m.Plan.Project.Timezone}
	err := m.Engine.Read(ctx, func(from control.Reader) error {
		return warehouse.StreamValues(ctx, from, query, types, func(values []record.Value) error {
			for i, value := range values {
				if !value.Set || to.rows.IsSet(m.columns[i]) {
					continue
				} else if to.rows.Convert(m.columns[i], []byte(value.Text), notation, false) != nil && !to.rows.IsSet(record.ReasonColumn) {
					to.rows.SetText(record.ReasonColumn, "no record has this value")
				}
			}
			to.rows.EndRow()
			return to.added()
		})
	})
	if err != nil {
		return err
	}
	return to.close()
}

// readChanges gives the records that have come since a package.
func (c Comparison) readChanges(ctx context.Context, m *mirroring, after int64, to *writer) error {
	name := m.source.Name
	if err := c.Pull(ctx, name, false); err != nil {
		return err
	}
	head, err := m.Staging.Head(ctx, name)
	if err != nil {
		return err
	}
	full, err := m.Staging.FullRequestAfter(ctx, name, after)
	if now, _ := c.Transfers().Plan.Source(name); err == nil && (full.Number > 0 || now == nil || now.Schema.Version != m.source.Schema.Version) {
		return problem.New(problem.Conflict, "source %q was changed or loaded in full during the comparison; run it again", name)
	} else if err != nil {
		return err
	}
	left := head - after
	err = m.Staging.Read(ctx, staging.Selection{Source: m.source.Source, After: after, UpTo: head}, func(staged staging.Contents) error {
		left--
		return to.writeChanges(staged.Batch)
	})
	if err == nil && left > 0 {
		return problem.New(problem.Conflict, "records of source %q were pruned during the comparison; raise retention.staging", name)
	} else if err != nil {
		return err
	}
	return to.close()
}
