package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"freshet/internal/errorstack"
	"freshet/internal/plan"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// step is one activation: a batch, and the transfers that take it into one store. They are activated together so that
// their records take effect in the order of the input.
type step struct {
	tx      warehouse.Tx
	members []*member
	origin  store.Origin // what the members have in common
	// turns is for members that have different inputs: a work table with the _turn of each _member's record _number.
	turns string
}

// member is one transfer's part in a step.
type member struct {
	*plan.Transfer
	tx      warehouse.Tx
	book    *book
	request *Request
	batch   batch
	// whole is the batch with the records that were kept back earlier, and with those of the request's other packages.
	whole     batch
	extent    store.Extent
	variables Values
	rival     *plan.Transfer // see plan.Rival
	// useKept is true if the records are not to be evaluated, and again if they are although they may have been before.
	useKept, again bool
	// alone is true if the transfer shares rows with siblings, and these have been through the batch before.
	alone bool
	// wary is true if an error has aborted an earlier try, as it does on some engines once a store has been written for
	// a lookup to see. Then no expression is given the chance to raise one.
	wary bool
	// halts says whether the failures turn the request red, in which case nothing is applied.
	halts     func(*errorstack.Verdicts) bool
	redFrom   int64 // the first record whose failure counts for that, and goes into verdicts.Recent
	grouping  func() string
	batchSize int64

	filled, evaluated string
	plain             *evaluation
	messages          map[int64]string // the engine's, by record
	overflows         map[int64]store.Overflow

	survey       survey
	verdicts     *errorstack.Verdicts
	verdictTable string // empty if there are none
	judgements   int
	halted       bool
	counts       store.Counts
}

// newMember makes a member that never turns its request red.
func (r *Runner) newMember(b *book, request *Request, records batch) *member {
	return &member{
		Transfer: b.Transfer, tx: b.tx, book: b, request: request, batch: records, whole: records,
		extent: request.Extent, variables: request.Variables, rival: r.Plan.Rival(b.Transfer), batchSize: r.BatchSize,
		halts:    func(*errorstack.Verdicts) bool { return false },
		grouping: func() string { return r.Plan.Grouping(b.Transfer) },
	}
}

// Stack is the transfer's error stack as it is today, whichever version of the rules the member has.
func (m *member) Stack() errorstack.Stack { return m.book.Stack() }

// leaveOutKeptBack takes the records out of the batch that have been on the error stack. They have their turn in a retry.
func (m *member) leaveOutKeptBack(ctx context.Context) error {
	table := m.table("kept_back")
	count, err := m.tx.Compute(ctx, table, m.Stack().KeptBack(m.batch.numbers.Holds("_record")))
	if err == nil && count > 0 {
		m.batch, err = m.batch.where(ctx, m.tx, "not exists (select 1 from "+table+" k where k._record = i._record)")
	}
	return err
}

// table names one of the member's work tables.
func (m *member) table(purpose string) string { return fmt.Sprint("_transfer", m.ID, "_", purpose) }

// moves reports whether any record moves its row to another key.
func (m *member) moves() bool { return m.batch.moved && m.Keyed }

func (s *step) store() *store.Store { return s.members[0].Target() }

// prepare does all that comes before activating. It writes nothing that lasts.
func (s *step) prepare(ctx context.Context) (err error) {
	for _, m := range s.members {
		if m.filled, err = m.fill(ctx); err != nil {
			return err
		}
		if err := m.evaluate(ctx); err != nil {
			return err
		}
		if err := m.judge(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) activate(ctx context.Context) error {
	if s.replaces() {
		return s.replace(ctx)
	}
	return s.activateRecords(ctx, "")
}

// activateRecords hands the accepted records to the store. Those that a sum has no room for fail, and it tries again.
func (s *step) activateRecords(ctx context.Context, missing string) error {
	for {
		records, err := s.records(ctx)
		if err != nil {
			return err
		}
		records.Missing = missing
		counts, err := s.store().Activate(ctx, s.tx, records)
		overflows, overflowed := errors.AsType[store.Overflows](err)
		if !overflowed {
			for i := range counts {
				s.members[i].counts = counts[i]
			}
			return err
		}
		for i, m := range s.members {
			own := slices.DeleteFunc(slices.Clone(overflows), func(o store.Overflow) bool { return o.Member != i })
			if len(own) == 0 {
				continue
			}
			if err := m.failOverflows(ctx, own); err != nil {
				return err
			}
		}
	}
}

// run takes steps through to their stores. As far as lookups allow, all are prepared before the first is activated,
// because an expression that raises an error does no harm while nothing is written.
func run(ctx context.Context, steps []*step) error {
	var prepared []*step
	activate := func() error {
		for _, s := range prepared {
			if err := s.activate(ctx); err != nil {
				return s.blame(err)
			}
		}
		prepared = nil
		return nil
	}
	for _, s := range steps {
		if slices.ContainsFunc(prepared, s.reads) {
			if err := activate(); err != nil {
				return err
			}
		}
		if err := s.prepare(ctx); err != nil {
			return s.blame(err)
		}
		prepared = append(prepared, s)
	}
	return activate()
}

func (s *step) reads(other *step) bool {
	return s.store() == other.store() ||
		slices.ContainsFunc(s.members, func(m *member) bool { return slices.Contains(m.Reads, other.store()) })
}

func (s *step) blame(err error) error { return Blamed(err, s.members[0].book.Transfer) }

// outcome counts what became of the member's records.
func (m *member) outcome() Counts {
	c := Counts{Records: m.batch.records, Failed: m.verdicts.Failed, Held: m.verdicts.Held, Superseded: m.verdicts.Superseded}
	rest := c.Records - c.Failed - c.Held - c.Superseded
	if m.halted {
		c.Waiting = rest
		return c
	}
	c.Applied, c.Warnings = m.survey.passing-m.counts.Stale, m.survey.warned
	c.Filtered = rest - c.Applied
	return c
}

// verdictsTable gives the work table with the verdicts, which is made only now if there are none.
func (m *member) verdictsTable(ctx context.Context) (string, error) {
	if m.verdictTable != "" {
		return m.verdictTable, nil
	}
	return m.verdicts.Table, m.verdicts.Create(ctx, m.tx)
}

// stack puts the records that are kept back on the error stack, as they are in a work table with today's schema. If
// waiting is true the others go there too.
func (m *member) stack(ctx context.Context, records string, waiting bool) error {
	outcome := m.outcome()
	if m.book.Stacked == 0 {
		m.book.grouping = m.grouping()
	}
	if m.book.Stacked += outcome.Failed + outcome.Held; waiting {
		m.book.Stacked += outcome.Waiting
	}
	if !m.verdicts.Any() {
		return nil
	}
	return m.Stack().Add(ctx, m.tx, records, m.verdicts, m.request.Number, waiting)
}

// settle books what the batch did besides: rows and values to keep, and entries of the stack that it has superseded.
func (m *member) settle(ctx context.Context) error {
	return inTurn(ctx, m.keep, m.remember, m.settleEarlier, m.supersede)
}

// inTurn runs steps until one fails.
func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) supersede(ctx context.Context) error {
	superseded, err := m.Stack().Supersede(ctx, m.tx, m.verdicts, m.request.Number)
	if err != nil {
		return err
	}
	return m.book.move(ctx, superseded, -1, errorstack.Superseded)
}

// warns ends the message about a check that only warns.
const warns = " warns"

func (m *member) noteWarnings() {
	warning := 0
	for _, check := range m.Checks {
		if check.Warn {
			m.request.note(fmt.Sprintf("check %q", check.Name)+warns, m.survey.warnings[warning])
			warning++
		}
	}
}
