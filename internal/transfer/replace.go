package transfer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/problem"
	"freshet/internal/store"
)

// replaces reports whether the step deletes the rows that its records lack. A load that is empty or fails deletes nothing.
func (s *step) replaces() bool {
	return s.origin.Extent == store.Replacing && slices.ContainsFunc(s.members, func(m *member) bool {
		return m.whole.delivers() && !m.halted
	})
}

// replace is activate for such a step.
func (s *step) replace(ctx context.Context) error {
	missing, err := s.missing(ctx)
	if err != nil {
		return err
	}
	var hasRows bool
	err = control.Select(s.tx, "select exists (select 1 from "+s.store().Table()+" where _closed = 0)").Into(ctx, &hasRows)
	switch m := s.members[0]; {
	case err != nil:
	case !hasRows:
		err = s.activateRecords(ctx, "")
	case len(s.members) == 1 && !m.Accumulates() && len(m.To.Valid) == 0:
		err = s.activateRecords(ctx, missing) // no row that goes comes back, so there is nothing to net
	default:
		err = s.revise(ctx, missing)
	}
	if m := s.members[0]; err == nil && s.replaces() && len(m.To.Writers) == 1 && m.Transfer == m.book.Transfer {
		return s.store().MarkCurrent(ctx, s.tx)
	}
	return err
}

// revise deletes the missing rows and then activates the records, and keeps only the difference that both have made.
func (s *step) revise(ctx context.Context, missing string) error {
	_, err := s.store().Revise(ctx, s.tx, func(was store.State) ([]store.Origin, error) {
		if _, err := s.store().Remove(ctx, s.tx, missing, store.Origin{}); err != nil {
			return nil, err
		}
		err := s.activateRecords(ctx, "")
		if err == nil && !s.replaces() { // a sum has overflowed, and turned the request red
			err = s.store().Rewind(ctx, s.tx, was.LastActivation)
		}
		return s.origins(), err
	})
	return err
}

// replaceLate does what a full load in real time left undone when it turned red. All of its records are on the error
// stack, and are about to be retried; the rows that they lack go first, and so do the entries from before them.
func (r *Runner) replaceLate(ctx context.Context, b *book, red *Request) error {
	records, err := r.log(b.Transfer).extract(ctx, b.tx, "_extracted_records", red.stretch())
	if err != nil {
		return err
	}
	m := r.newMember(b, red, records)
	m.wary = true
	s := &step{tx: b.tx, members: []*member{m}, origin: store.Origin{
		Input: store.FromStaging, Span: red.Span, Records: red.Numbers, Extent: store.Replacing, ArrivedAt: control.Now(),
	}}
	return inTurn(ctx, m.leaveOutKeptBack, s.prepare, s.activate, m.settleEarlier)
}

// missing is the condition on the rows s that go before the records are activated: those that the members wrote, and
// that no record of theirs is about. Where rows are sums or intervals, all go, and come back as far as they are delivered.
func (s *step) missing(ctx context.Context) (string, error) {
	target := s.store()
	var writers int64
	var conditions []string
	for _, m := range s.members {
		if m.halted {
			continue
		}
		if m.Transfer == m.book.Transfer && m.rival != nil {
			return "", problem.New(problem.Conflict, "a full load through transfer %q would start the sums in store %q from "+
				"nothing, and lose what transfer %q adds; undo its source request", m.Name, target.Name, m.rival.Name)
		}
		if writers |= target.WriterBit(m.ID); m.Accumulates() {
			continue
		}
		spared, err := m.spared(ctx)
		if err != nil || spared == "" {
			return "false", err
		}
		if m.alone { // a sibling has taken the row over since
			conditions = append(conditions, fmt.Sprintf("s._writers & %d = 0", m.view().SiblingWriters()))
		}
		if len(target.Valid) == 0 {
			delivered := fmt.Sprintf("select %s from %s e where _passes", strings.Join(target.Key.Columns(), ", "),
				statements.Render("accepted", m.view()))
			conditions = append(conditions, m.lacksKey(delivered))
		}
		conditions = append(conditions, spared)
	}
	if target.IsAggregate() {
		return "true", nil
	}
	return strings.Join(append(conditions, fmt.Sprintf("s._writers & %d <> 0", writers)), " and "), nil
}

func (m *member) lacksKey(query string) string {
	return "not exists (select 1 from (" + query + ") k where " + m.view().SameKey("k", "s") + ")"
}

// spared is the condition that the row s has no record that is stacked, or that a filter with variables has left out.
// It is empty if the key of such a record cannot be read: any row could be the one that it is about.
func (m *member) spared(ctx context.Context) (string, error) {
	records := m.whole.table
	if !m.OnlySelects() {
		if m.whole.records == m.batch.records && m.verdictTable == "" {
			return "true", nil
		}
		keptBack := m.Stack().KeptBack(m.whole.numbers.Holds("_record"))
		if m.verdictTable != "" {
			keptBack += " union all select _record from " + m.verdictTable
		}
		records = "(select * from " + records + " i where _record in (" + keptBack + "))"
	}
	unreadable := int64(1)
	if m.KeyRules() != nil {
		_, err := m.tx.Compute(ctx, m.table("spared"), Results(m.tx.Dialect(), m.Transfer, m.KeyRules(), m.variables, records))
		if err == nil {
			query := "select count(*) from " + m.table("spared") + " where " + strings.Join(m.To.Key.Columns(), " is null or ") + " is null"
			err = control.Select(m.tx, query).Into(ctx, &unreadable)
		}
		if err != nil && !isRejected(err) {
			return "", err
		}
	}
	if unreadable > 0 {
		m.request.note("no row was deleted, because a stacked record's key cannot be read", unreadable)
		return "", nil
	}
	return m.lacksKey("select * from " + m.table("spared")), nil
}

// settleEarlier takes the entries from before a full load off the stack.
func (m *member) settleEarlier(ctx context.Context) error {
	if m.settlesUpTo() == 0 || m.halted || m.book.Stacked == 0 {
		return nil
	}
	earlier, by := fmt.Sprint("s._record <= ", m.settlesUpTo()), fmt.Sprint(m.settlesUpTo()+1)
	tallies, err := m.Stack().Settle(ctx, m.tx, earlier, errorstack.Superseded, m.request.Number, by)
	if err != nil {
		return err
	}
	return m.book.move(ctx, tallies, -1, errorstack.Superseded)
}

// settlesUpTo is the last record before a full load. It is 0 for a delta, and for a load of which nothing is left.
func (m *member) settlesUpTo() int64 {
	if m.extent == store.Delta || !m.whole.delivers() {
		return 0
	}
	return m.whole.numbers.After
}
