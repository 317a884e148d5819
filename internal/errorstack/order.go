package errorstack

import (
	"context"
	"strconv"

	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Candidate is a record that has failed, or that shares a group with one that has.
type Candidate struct {
	Record          int64
	Group, OldGroup string // empty for none
	Fault           *Fault
	Paired          bool // it goes or stays together with the next record
	Borrows         bool // it takes values from its key's earlier records
	Settles         bool // if it passes, its group's earlier entries no longer matter
}

// Blocker is the first entry that a group has on the stack.
type Blocker struct {
	Since int64
	Moves bool // one of the group's entries belongs to a second group too, so none can be superseded
}

// Verdicts say which records cannot be applied now.
type Verdicts struct {
	Failed, Held, Superseded int64

	states     []State // by candidate; empty for one that passes
	candidates []Candidate
	settled    map[string]int64 // by group: the record before which its entries on the stack are superseded
	by         map[int]int64    // by candidate: the record that supersedes it
	table      string           // into which they were loaded
}

// Decide keeps each group in order: a record is held if an earlier one of its group is failed or held, now or on the
// stack. The candidates are in the order of arrival.
func Decide(candidates []Candidate, blockers map[string]Blocker) *Verdicts {
	v := &Verdicts{states: make([]State, len(candidates)), candidates: candidates, settled: map[string]int64{}, by: map[int]int64{}}
	d := decision{Verdicts: v, blockers: blockers, stacked: map[string][]int{}, moved: map[string]bool{}}
	for start := 0; start < len(candidates); {
		end := start + 1
		if candidates[start].Paired && end < len(candidates) && candidates[end].Record == candidates[start].Record+1 {
			end++
		}
		d.decide(start, end)
		start = end
	}
	for _, state := range v.states {
		switch state {
		case Failed:
			v.Failed++
		case Held:
			v.Held++
		case Superseded:
			v.Superseded++
		}
	}
	return v
}

type decision struct {
	*Verdicts
	blockers map[string]Blocker
	stacked  map[string][]int // by group: the candidates so far that are failed or held
	moved    map[string]bool  // groups in which one of those has a second group
}

// decide deals with one record, or with a pair of images.
func (d *decision) decide(start, end int) {
	unit := d.candidates[start:end]
	stays := false
	for _, candidate := range unit {
		stays = stays || candidate.Fault != nil
	}
	if last := unit[len(unit)-1]; !stays && last.Settles && last.OldGroup == "" {
		d.supersede(last)
	}
	for _, candidate := range unit {
		stays = stays || d.waits(candidate)
	}
	for i := start; stays && i < end; i++ {
		candidate := d.candidates[i]
		d.states[i] = Held
		// What is wrong with a borrowed value, or its lack, may well be the fault of the record that this one waits for.
		if fault := candidate.Fault; fault != nil && (fault.Step == AtConversion || !candidate.Borrows || !d.waits(candidate)) {
			d.states[i] = Failed
		}
		for _, group := range []string{candidate.Group, candidate.OldGroup} {
			if group != "" {
				d.stacked[group] = append(d.stacked[group], i)
				d.moved[group] = d.moved[group] || candidate.OldGroup != ""
			}
		}
	}
}

func (d *decision) waits(c Candidate) bool {
	return d.blocked(c.Group, c.Record) || d.blocked(c.OldGroup, c.Record)
}

func (d *decision) blocked(group string, number int64) bool {
	blocker, onStack := d.blockers[group]
	return len(d.stacked[group]) > 0 || (onStack && blocker.Since < number && blocker.Since >= d.settled[group])
}

func (d *decision) supersede(by Candidate) {
	blocker, onStack := d.blockers[by.Group]
	if by.Group == "" || blocker.Moves || d.moved[by.Group] {
		return
	}
	for _, i := range d.stacked[by.Group] {
		d.states[i], d.by[i] = Superseded, by.Record
	}
	delete(d.stacked, by.Group)
	if onStack && blocker.Since < by.Record {
		d.settled[by.Group] = by.Record
	}
}

// Blockers is a query for the Blocker of each group in the relation groups: _group, _since and _moves. Entries whose
// records are in the work table input do not count, since they are being tried again. Nor do those up to after.
func (s Stack) Blockers(input, groups string, after int64) string {
	return statements.Render("blockers", statement{Stack: s, Input: input, Verdicts: groups, Selection: Selection{After: after}})
}

// Any reports whether some record is kept from being applied.
func (v *Verdicts) Any() bool { return v.Failed+v.Held+v.Superseded > 0 }

// FailedFrom lists the records that failed, from a given one on.
func (v *Verdicts) FailedFrom(first int64) (failed []Candidate) {
	for i, state := range v.states {
		if state == Failed && v.candidates[i].Record >= first {
			failed = append(failed, v.candidates[i])
		}
	}
	return failed
}

func textColumns(names ...string) []record.Column {
	columns := []record.Column{record.NumberColumn}
	for _, name := range names {
		columns = append(columns, record.Column{Name: name, Type: record.Type{Kind: record.Text}})
	}
	return columns
}

var verdictColumns = textColumns("_state", "_group", "_old_group", "_step", "_why", "_why_field", "_why_value", "_by")

func addRow(rows *record.Builder, number int64, texts ...string) {
	rows.SetInt(0, number)
	for i, text := range texts {
		if text != "" {
			rows.SetText(i+1, text)
		}
	}
	rows.EndRow()
}

// Load makes a work table with a row for each record that is kept from being applied.
func (v *Verdicts) Load(ctx context.Context, tx warehouse.Tx, table string) error {
	rows := record.NewBuilder(verdictColumns)
	for i, state := range v.states {
		candidate, fault, by := v.candidates[i], Fault{}, ""
		if state != Held && candidate.Fault != nil {
			fault = *candidate.Fault
		}
		if state == Superseded {
			by = strconv.FormatInt(v.by[i], 10)
		}
		if state != "" {
			addRow(rows, candidate.Record, string(state), candidate.Group, candidate.OldGroup,
				string(fault.Step), fault.Reason, fault.Field, fault.Value, by)
		}
	}
	v.table = table
	return tx.Load(ctx, table, verdictColumns, rows.Batch())
}
