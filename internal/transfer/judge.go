package transfer

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/errorstack"
	"freshet/internal/project"
	"freshet/internal/sqltext"
	"freshet/internal/store"
)

// survey counts the evaluated records that are not kept back.
type survey struct {
	failures, passing         int64
	missing, removes, befores int64 // rows: that do not pass, and that pass in these modes
	warned                    int64
	warnings                  []int64 // by check
}

// overflowed stands in the column _failure for a record that a sum has no room for.
const overflowed = "overflow"

// judge decides which records go to the store, and which to the error stack.
func (m *member) judge(ctx context.Context) error {
	m.verdicts, m.verdictTable, m.halted = &errorstack.Verdicts{Table: m.table("no_verdicts")}, "", false
	if err := m.takeSurvey(ctx); err != nil {
		return err
	}
	if m.survey.failures == 0 && m.onlyCopies() && !m.moves() {
		m.evaluated = "(" + statements.Render("copied", m.plain) + ")"
	}
	if m.survey.failures == 0 && m.book.Stacked == 0 {
		return nil
	}
	pages, err := m.findCandidates(ctx)
	if err == nil {
		err = m.decide(ctx, pages)
	}
	if err != nil {
		return err
	}
	if m.halted = m.halts(m.verdicts); m.halted && m.verdicts.Supersedes() {
		err = m.decide(ctx, pages) // nothing is applied, so nothing is settled
	}
	if err != nil || !m.verdicts.Any() {
		return err
	}
	m.verdictTable = m.verdicts.Table
	return m.takeSurvey(ctx)
}

// decide makes new verdicts on the candidates of some pages.
func (m *member) decide(ctx context.Context, pages []string) error {
	m.judgements++
	m.verdicts = &errorstack.Verdicts{Table: m.table(fmt.Sprint("verdicts", m.judgements)), Recent: errorstack.Failures{From: m.redFrom}}
	for _, page := range pages {
		candidates, blockers, err := m.readCandidates(ctx, page)
		if err == nil {
			err = m.verdicts.Decide(ctx, m.tx, candidates, blockers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *member) takeSurvey(ctx context.Context) error {
	s := survey{warnings: make([]int64, len(m.plain.Warnings))}
	targets := []any{&s.failures, &s.passing, &s.missing, &s.removes, &s.befores, &s.warned}
	for i := range s.warnings {
		targets = append(targets, &s.warnings[i])
	}
	err := control.Select(m.tx, statements.Render("survey", m.view())).Into(ctx, targets...)
	m.survey = s
	return err
}

// findCandidates gives them as relations. Where they might not fit into memory, each is a page of whole groups. That
// takes groups which have no bearing on each other, so the tangled ones stay together, and no record may have several rows.
func (m *member) findCandidates(ctx context.Context) (pages []string, _ error) {
	view := m.view()
	if _, err := m.tx.Compute(ctx, view.Marks(), statements.Render("marks", view)); err != nil {
		return nil, err
	}
	all, most := statements.Render("candidates", view), max(m.batchSize/bytesPerCandidate, 1)
	if m.batch.records <= most || m.SQL != nil {
		return []string{"(" + all + ") c"}, nil
	}
	const ranked = `select *, rank() over (order by case when not _tangled then _group end,
		case when not _tangled and _group = '' then _record end) as _rank from (%s) c`
	count, err := m.tx.Compute(ctx, m.table("candidates"), fmt.Sprintf(ranked, all))
	for after := int64(0); after < count; after += most {
		ranks := store.Range{After: after, UpTo: after + most}
		pages = append(pages, m.table("candidates")+" where "+ranks.Holds("_rank"))
	}
	return pages, err
}

// bytesPerCandidate is the share of the batch size that a candidate is given. With its verdict, it takes some more.
const bytesPerCandidate = 256

func (m *member) readCandidates(ctx context.Context, page string) ([]errorstack.Candidate, map[string]errorstack.Blocker, error) {
	const query = `select _record, _part = 0, _group, _failure, _departs, _complete, _paired, _borrows, _reason, _field, _value,
		_since, _moves from %s order by _record, _part`
	var candidates []errorstack.Candidate
	blockers := map[string]errorstack.Blocker{}
	err := control.Select(m.tx, fmt.Sprintf(query, page)).Each(ctx, func(rows *sql.Rows) error {
		var (
			mark                        errorstack.Candidate
			blocker                     errorstack.Blocker
			conversion                  = errorstack.Fault{Step: errorstack.AtConversion}
			failure                     string
			isOldKey, departs, complete bool
		)
		err := rows.Scan(&mark.Record, &isOldKey, &mark.Group, &failure, &departs, &complete, &mark.Paired, &mark.Borrows,
			&conversion.Reason, &conversion.Field, &conversion.Value, &blocker.Since, &blocker.Moves)
		if blocker.Since > 0 {
			blockers[mark.Group] = blocker
		}
		if len(candidates) == 0 || candidates[len(candidates)-1].Record != mark.Record {
			candidates = append(candidates, errorstack.Candidate{Record: mark.Record, Paired: mark.Paired, Borrows: mark.Borrows})
		}
		candidate := &candidates[len(candidates)-1]
		if isOldKey {
			candidate.OldGroup = mark.Group
		} else {
			// Once a key has left for a sibling, this transfer's earlier records must not bring it back.
			candidate.Group, candidate.Settles = mark.Group, !m.halted && (departs && m.Shares() || m.Spec.Errors.Supersede && complete)
		}
		if failure != "" && candidate.Fault == nil {
			candidate.Fault = m.explain(mark.Record, failure, &conversion)
		}
		return err
	})
	return candidates, blockers, err
}

func (m *member) explain(number int64, failure string, conversion *errorstack.Fault) *errorstack.Fault {
	if failure == overflowed {
		overflow := m.overflows[number]
		field := overflow.Field
		return fault{
			step: errorstack.AtStore, cause: fmt.Sprintf("the sum in field %q would not fit %s", field.Name, field.Type),
			values: []shown{{name: field.Name}}, advice: "give the store's field a wider type",
		}.explain([]string{overflow.Value}, "")
	}
	f, values := m.plain.faultOf(failure)
	if f.step == errorstack.AtConversion {
		return conversion
	}
	if !f.raises {
		return f.explain(values, "")
	}
	return f.explain(values, m.messages[number])
}

// failOverflows judges the records again, with those that the store has turned down as failures.
func (m *member) failOverflows(ctx context.Context, overflows []store.Overflow) error {
	if m.overflows == nil {
		m.overflows = map[int64]store.Overflow{}
	}
	for _, overflow := range overflows {
		m.overflows[overflow.Record] = overflow
	}
	numbers := strings.Trim(strings.ReplaceAll(fmt.Sprint(slices.Sorted(maps.Keys(m.overflows))), " ", ", "), "[]")
	const mark = "update %s set _failure = '%s' where _record in (%s)"
	if _, err := m.tx.Exec(ctx, fmt.Sprintf(mark, m.evaluated, overflowed, numbers)); err != nil {
		return err
	}
	return m.judge(ctx)
}

// exceeded reports whether a request with so many failures turns red.
func exceeded(errors project.Errors, now, before int64) bool {
	return now > 0 && (errors.Mode != project.Load || errors.Max != project.NoLimit && before+now > errors.Max)
}

// memberView is a member in the terms of judge.sql.
type memberView struct {
	*evaluation
	m                   *member
	Evaluated, Verdicts string
	Input               string
	Index               int
	Columns             []column // what the store gets
}

func (m *member) view() memberView {
	return memberView{evaluation: m.plain, m: m, Evaluated: m.evaluated, Verdicts: m.verdictTable, Input: m.batch.table}
}

func (v memberView) Marks() string { return v.m.table("marks") }
func (v memberView) Stacked() bool { return v.m.book.Stacked > 0 }
func (v memberView) Blockers() string {
	return v.m.Stack().Blockers(v.Input, v.Marks(), v.m.settlesUpTo())
}
func (v memberView) Linked() bool     { return v.m.batch.paired || v.Moved }
func (v memberView) Writer() int64    { return v.To.WriterBit(v.ID) }
func (v memberView) SoleWriter() bool { return len(v.To.Writers) == 1 }
func (v memberView) Departures() bool { return v.Leaves() && v.m.survey.missing > 0 }
func (v memberView) Alone() bool      { return v.m.alone && v.Departures() }

func (v memberView) Versioned() bool { return v.To.Version != nil && v.Rule(*v.To.Version) != nil }

func (v memberView) SiblingWriters() (bits int64) {
	for _, sibling := range v.Siblings {
		bits |= v.To.WriterBit(sibling.ID)
	}
	return bits
}

func (v memberView) GroupText() string {
	if len(v.Groups) == 0 {
		return "cast(null as text)"
	}
	names := make([]string, len(v.Groups))
	for i, group := range v.Groups {
		names[i] = spelled(group.Name, v.Group[i].Field.Type)
	}
	return sqltext.Fingerprint(names)
}

func (v memberView) SameKey(left, right string) string {
	conditions := make([]string, len(v.To.Key))
	for i, field := range v.To.Key {
		conditions[i] = fmt.Sprintf("%s.%s = %s.%[2]s", left, field.Column(), right)
	}
	return strings.Join(conditions, " and ")
}
