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

// Verdicts say which records cannot be applied now. They are in a work table, and only their counts are here.
type Verdicts struct {
	Table                    string // it exists once there is Any, or after Create
	Failed, Held, Superseded int64
	Recent                   Failures

	settles bool // some groups are in the settledTable
}

// Failures are the records that failed, From a given one on.
type Failures struct {
	From, Count int64
	First       Candidate
}

// Decide keeps each group in order: a record is held if an earlier one of its group is failed or held, now or on the
// stack. The candidates are in the order of arrival. Several calls add up, if their candidates share no group.
func (v *Verdicts) Decide(ctx context.Context, tx warehouse.Tx, candidates []Candidate, blockers map[string]Blocker) error {
	d := decision{
		candidates: candidates, blockers: blockers, states: make([]State, len(candidates)),
		settled: map[string]int64{}, by: map[int]int64{}, stacked: map[string][]int{}, moved: map[string]bool{},
	}
	for start := 0; start < len(candidates); {
		end := start + 1
		if candidates[start].Paired && end < len(candidates) && candidates[end].Record == candidates[start].Record+1 {
			end++
		}
		d.decide(start, end)
		start = end
	}
	for i, state := range d.states {
		switch state {
		case Failed:
			v.Failed++
			v.Recent.add(candidates[i])
		case Held:
			v.Held++
		case Superseded:
			v.Superseded++
		}
	}
	v.settles = v.settles || len(d.settled) > 0
	if err := load(ctx, tx, v.Table, d.verdictRows()); err != nil {
		return err
	}
	return load(ctx, tx, v.settledTable(), d.settledRows())
}

func (f *Failures) add(failed Candidate) {
	if failed.Record < f.From {
		return
	}
	if f.Count++; f.Count == 1 || failed.Record < f.First.Record {
		f.First = failed
	}
}

type decision struct {
	candidates []Candidate
	blockers   map[string]Blocker
	states     []State          // by candidate; empty for one that passes
	settled    map[string]int64 // by group: the record before which its entries on the stack are superseded
	by         map[int]int64    // by candidate: the record that supersedes it
	stacked    map[string][]int // by group: the candidates so far that are failed or held
	moved      map[string]bool  // groups in which one of those has a second group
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

// Supersedes reports whether a record has settled others, of the batch or on the stack.
func (v *Verdicts) Supersedes() bool { return v.Superseded > 0 || v.settles }

// settledTable has each _group whose entries on the stack are superseded, with the _record that does it.
func (v *Verdicts) settledTable() string { return v.Table + "_settled" }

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

// Create makes the Table although there are no verdicts.
func (v *Verdicts) Create(ctx context.Context, tx warehouse.Tx) error {
	return tx.Load(ctx, v.Table, verdictColumns)
}

func load(ctx context.Context, tx warehouse.Tx, table string, rows record.Batch) error {
	if rows.Len() == 0 {
		return nil
	}
	return tx.Load(ctx, table, rows.Columns, rows)
}

func (d *decision) settledRows() record.Batch {
	rows := record.NewBuilder(textColumns("_group"))
	for group, before := range d.settled {
		addRow(rows, before, group)
	}
	return rows.Batch()
}

// verdictRows has a row for each record that is kept from being applied.
func (d *decision) verdictRows() record.Batch {
	rows := record.NewBuilder(verdictColumns)
	for i, state := range d.states {
		candidate, fault, by := d.candidates[i], Fault{}, ""
		if state != Held && candidate.Fault != nil {
			fault = *candidate.Fault
		}
		if state == Superseded {
			by = strconv.FormatInt(d.by[i], 10)
		}
		if state != "" {
			addRow(rows, candidate.Record, string(state), candidate.Group, candidate.OldGroup,
				string(fault.Step), fault.Reason, fault.Field, fault.Value, by)
		}
	}
	return rows.Batch()
}
