package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Steps are the names of a transfer's steps, in order.
var Steps = []string{"extract", "filter", "rules", "checks", "activate"}

// Trial says what to simulate.
type Trial struct {
	// After and UpTo are positions in the input. If UpTo is 0 the records are those that are due, or else those of the
	// newest request.
	After, UpTo int64
	Where       string // SQL over the input's fields, which the caller has vetted
	Until       string // a step
	Rows        int    // to show of each step
}

// Stage is the outcome of one step of a simulation.
type Stage struct {
	Step    string
	Count   int64
	Columns []record.Column
	Rows    [][]record.Value
}

// Simulation is what a transfer would do with some records, if it took them now.
type Simulation struct {
	Stages []Stage
	// Stacked shows the records that would not get as far as the store, if the simulation gets as far as the checks.
	Stacked *Stage
	Counts  Counts
	Red     bool
}

var errRollBack = errors.New("a simulation is never committed")

// Simulate runs a transfer's steps and rolls them back.
func (r *Runner) Simulate(ctx context.Context, t *plan.Transfer, trial Trial) (*Simulation, error) {
	if !slices.Contains(Steps, trial.Until) {
		return nil, problem.New(problem.Invalid, "%q is not a step%s", trial.Until, problem.Suggest(trial.Until, Steps))
	}
	s := &simulation{Trial: trial}
	err := r.change(ctx, t, func(b *book) error {
		extracted, err := s.extract(ctx, r, b)
		if err != nil {
			return err
		}
		m := &member{Transfer: t, tx: b.tx, book: b, batch: extracted, alone: t.Shares(), request: b.draft(realtimeKind)}
		m.halts = func(v *errorstack.Verdicts) bool { return exceeded(t.Spec.Errors, v.Failed, 0) }
		return cmp.Or(s.run(ctx, m), errRollBack)
	})
	if errors.Is(err, errRollBack) {
		return &s.Simulation, nil
	}
	return nil, OperatorError(err)
}

type simulation struct {
	Trial
	Simulation
}

func (s *simulation) extract(ctx context.Context, r *Runner, b *book) (batch, error) {
	from := r.input(b.From)
	if s.UpTo == 0 {
		head, err := from.head(ctx, b.tx)
		if err != nil {
			return batch{}, err
		}
		if s.After, s.UpTo = b.Reached, head; b.Reached == head {
			if s.After, s.UpTo, err = b.newestInput(ctx); err != nil {
				return batch{}, err
			}
		}
	}
	if s.UpTo == 0 {
		return batch{}, problem.New(problem.NotFound, "%q has no records yet to simulate transfer %q with", b.From.Name, b.Name)
	}
	extracted, err := from.extract(ctx, b.tx, "_extracted_records", s.After, s.UpTo, b.Records)
	if err != nil || s.Where == "" {
		return extracted, err
	}
	named := "select _record, coalesce(_mode, 'after') as _mode"
	for _, field := range b.From.Schema.Fields {
		named += ", " + field.Column() + " as " + sqltext.Name(field.Name)
	}
	const chosen = "select * from %s i where _record in (select _record from (%s from %[1]s i) package where %[3]s)"
	extracted.records, err = b.tx.Compute(ctx, "_chosen_records", fmt.Sprintf(chosen, extracted.table, named, sqltext.Enclose(s.Where)))
	extracted.table = "_chosen_records"
	return extracted, err
}

// newestInput gives the part of the input that the newest real-time request took.
func (b *book) newestInput(ctx context.Context) (after, upTo int64, err error) {
	requests, err := selectRequests(ctx, b.tx, b.Transfer, "and kind = '"+realtimeKind+"' order by number desc limit 1")
	if err != nil || len(requests) == 0 {
		return 0, 0, err
	}
	return b.To.InputOf(ctx, b.tx, requests[0].ID)
}

func (s *simulation) run(ctx context.Context, m *member) error {
	only := &step{tx: m.tx, members: []*member{m}, origin: store.Origin{Input: m.From.Name}}
	before, err := m.To.State(ctx, m.tx)
	if err != nil {
		return err
	}
	if err = only.prepare(ctx); err == nil && s.Until == "activate" {
		err = only.activate(ctx)
	}
	if err != nil {
		return err
	}
	s.Counts, s.Red = m.outcome(), m.halted
	verdicts, err := m.verdictsTable(ctx)
	if err != nil {
		return err
	}
	text, number := record.Type{Kind: record.Text}, record.NumberColumn.Type
	head := []shown{{"_record", "_record", number}, {"_mode", "coalesce(_mode, 'after')", text}}
	asInput, asRows := slices.Concat(head, showFields(m.From.Schema.Fields)), head
	for _, rule := range m.Rules {
		asRows = append(asRows, showFields(record.Fields{rule.Field})...)
	}
	passing := "(select _record from " + m.evaluated + " e where _passes)"
	ruled := fmt.Sprintf("%s e where _passes and _record not in (select _record from %s where _step in ('%s', '%s', '%s'))",
		m.evaluated, verdicts, errorstack.AtFill, errorstack.AtLookup, errorstack.AtRule)
	change := slices.Concat([]shown{{"_mode", "_mode", text}}, showFields(m.To.Fields))
	stages := []struct {
		columns         []shown
		relation, order string
	}{
		{asInput, m.batch.table + " i", "_record"},
		{asInput, m.filled + " i where _record in " + passing, "_record"},
		{asRows, ruled, "_record, _part"},
		{asRows, statements.Render("accepted", m.view()) + " e where _passes", "_record, _part"},
		{change, "(" + m.To.Images(before.LastActivation, before.LastActivation+1) + ") c",
			strings.Join(slices.Concat([]string{"_seq"}, m.To.RowKey().Columns(), []string{"_sign"}), ", ")},
	}
	for i, stage := range stages[:slices.Index(Steps, s.Until)+1] {
		shown, err := s.show(ctx, m.tx, Steps[i], stage.columns, stage.relation, stage.order)
		if err != nil {
			return err
		}
		if s.Stages = append(s.Stages, *shown); Steps[i] == "checks" {
			s.Stacked, err = s.show(ctx, m.tx, "error stack", stackedColumns, verdicts, "_record")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var stackedColumns = []shown{
	{"_record", "_record", record.NumberColumn.Type},
	{"state", "_state", record.Type{Kind: record.Text}},
	{"reason", "_why", record.Type{Kind: record.Text}},
}

func showFields(fields record.Fields) []shown {
	columns := make([]shown, len(fields))
	for i, field := range fields {
		columns[i] = shown{field.Name, field.Column(), field.Type}
	}
	return columns
}

func (s *simulation) show(ctx context.Context, tx warehouse.Tx, name string, columns []shown, relation, order string) (*Stage, error) {
	stage, selected := &Stage{Step: name}, make([]record.Column, len(columns))
	for i, column := range columns {
		stage.Columns = append(stage.Columns, record.Column{Name: column.name, Type: column.t})
		selected[i] = record.Column{Name: column.sql, Type: column.t}
	}
	if err := control.Select(tx, "select count(*) from "+relation).Into(ctx, &stage.Count); err != nil {
		return nil, err
	}
	first := fmt.Sprintf("%s order by %s limit %d", relation, order, s.Rows)
	return stage, warehouse.SelectColumns(ctx, tx, tx.Dialect(), selected, first, func(row []record.Value) error {
		stage.Rows = append(stage.Rows, slices.Clone(row))
		return nil
	})
}
