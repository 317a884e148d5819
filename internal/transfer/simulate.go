package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/store"
)

// Steps are the names of a transfer's steps, in order.
var Steps = []string{"extract", "filter", "rules", "checks", "activate"}

// Trial says what to simulate.
type Trial struct {
	// Span is positions in the input. Without it the records are those that are due, or else those of the newest request.
	Span  store.Range
	Set   map[string]string // variables
	Where string            // SQL over the input's fields, which the caller has vetted
	Until string            // a step
	Rows  int               // to show of each step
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
	given, err := r.given(t, trial.Set)
	if err != nil {
		return nil, err
	}
	s := &simulation{Trial: trial}
	err = r.change(ctx, t, func(b *book) error {
		wanted, err := s.choose(ctx, r, b)
		if err != nil {
			return err
		}
		extracted, err := s.extract(ctx, r, b, wanted)
		if err != nil {
			return err
		}
		m := r.newMember(b, b.draft(Realtime), extracted)
		if m.variables, err = given.complete(ctx, b.tx, t); err != nil {
			return err
		}
		if m.alone = t.Shares(); s.Where == "" { // chosen records must not seem to replace all the others
			m.extent = wanted.extent
		}
		m.halts = func(v *errorstack.Verdicts) bool { return exceeded(t.Spec.Errors, v.Failed, 0) }
		return cmp.Or(s.run(ctx, m), errRollBack)
	})
	if errors.Is(err, errRollBack) {
		return &s.Simulation, nil
	}
	return nil, OperatorError(r.Engine.Blame(err))
}

type simulation struct {
	Trial
	Simulation
}

// choose finds the records to simulate with.
func (s *simulation) choose(ctx context.Context, r *Runner, b *book) (stretch, error) {
	wanted := stretch{span: s.Span, extent: store.Delta}
	if s.Span.UpTo > 0 {
		return wanted, nil
	}
	if b.Spec.Full {
		full, err := (&standardRun{Runner: r, head: -1}).choose(ctx, b)
		if full != nil || err != nil {
			full = cmp.Or(full, &wanted)
			full.taken = b.Records
			return *full, err
		}
	} else {
		reach, err := r.log(b.Transfer).reach(ctx, b.tx)
		if wanted.span, wanted.taken = (store.Range{After: b.Reached, UpTo: reach.UpTo}), b.Records; err != nil || wanted.span.Len() > 0 {
			return wanted, err
		}
	}
	newest, err := selectRequests(ctx, b.tx, b.Transfer, takingKinds+" and status <> 'undone' order by number desc limit 1")
	if err == nil && len(newest) == 0 {
		err = problem.New(problem.NotFound, "%q has no records yet to simulate transfer %q with", b.From.Name, b.Name)
	}
	if err != nil {
		return wanted, err
	}
	return stretch{span: newest[0].Span, extent: newest[0].Extent, taken: newest[0].Numbers.After}, nil
}

func (s *simulation) extract(ctx context.Context, r *Runner, b *book, wanted stretch) (extracted batch, err error) {
	if b.From.View == nil {
		if b.From.Store != nil {
			wanted.taken = b.Records
		}
		extracted, err = r.log(b.Transfer).extract(ctx, b.tx, "_extracted_records", wanted)
	} else {
		extracted.table, extracted.numbers.After = "_extracted_records", b.Records
		extracted.records, err = b.tx.Compute(ctx, extracted.table, copiedInput{b.Transfer}.query(b.tx.Dialect(), wanted))
	}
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

func (s *simulation) run(ctx context.Context, m *member) error {
	only := &step{tx: m.tx, members: []*member{m}, origin: store.Origin{Extent: m.extent}}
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
	stages := []struct {
		columns         []shown
		relation, order string
	}{
		{asInput, m.batch.table + " i", "_record"},
		{asInput, m.filled + " i where _record in " + passing, "_record"},
		{asRows, ruled, "_record, _part"},
		{asRows, statements.Render("accepted", m.view()) + " e where _passes", "_record, _part"},
	}
	for i, stage := range stages[:min(slices.Index(Steps, s.Until)+1, len(stages))] {
		shown, err := showStage(ctx, m.tx, Steps[i], stage.columns, stage.relation, stage.order, s.Rows)
		if err != nil {
			return err
		}
		if s.Stages = append(s.Stages, *shown); Steps[i] == "checks" {
			s.Stacked, err = showStage(ctx, m.tx, "error stack", stackedColumns, verdicts, "_record", s.Rows)
		}
		if err != nil {
			return err
		}
	}
	if s.Until != "activate" {
		return nil
	}
	changes, err := ShowChanges(ctx, m.tx, m.To, before.LastActivation, s.Rows)
	if err == nil {
		s.Stages = append(s.Stages, *changes)
	}
	return err
}

var stackedColumns = []shown{
	{"_record", "_record", record.NumberColumn.Type},
	{"state", "_state", record.Type{Kind: record.Text}},
	{"reason", "_why", record.Type{Kind: record.Text}},
}
