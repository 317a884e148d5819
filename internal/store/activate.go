package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/warehouse"
)

// Records is what one activation takes in.
type Records struct {
	// Relation has a row for each thing to do, with these columns:
	//
	//	_order    from 1 up, unique, in the order of arrival
	//	_record   the source record, or NULL if the row is not counted as one
	//	_part     1, unless the record gives several rows
	//	_member   which of the origins it comes from
	//	_writer   that transfer's bit
	//	_mode
	//	_origin   the row upstream, if this is an append store that follows another
	//	f…        the row key and the Writes
	//	has…      for each optional Write, whether this row writes it
	Relation string
	Count    int64 // of its rows
	// AtOnce is about how many of them fit into the engine's memory with all their values, or 0 for any number.
	AtOnce  int64
	Origins []Origin
	Writes  []Write
	// Missing is empty, or a condition on the rows s that are deleted besides. No record may write to those.
	Missing string
	// These say whether there are any such records. The SQL leaves out what is not needed.
	Removes, Befores, FansOut bool
}

// Write is a field outside the row key that records write.
type Write struct {
	record.Field
	Aggregation project.Aggregation
	Optional    bool
}

// activation is one run of Activate.
type activation struct {
	table
	Records
	Number  int64 // of the first origin
	Deletes bool  // the net changes include one
	// Unique is true if the records are plain, and no two have the same key. AllNew is true if no key has a row either.
	Unique, AllNew bool
	// Direct is true if the net changes come from one pass over the records, without _bounds and _stored.
	Direct   bool
	KeyCount string // an aggregate that counts the distinct keys quickly, if there is one
	slice    Range  // see writeSlices
	Page     page
	closing  int64 // the rows in the work table _closing
	tx       warehouse.Tx
	counts   []Counts
}

// Activate folds records into one net change per key, writes those, and journals it. It gives the counts by origin,
// and never commits. If a sum would not fit its field, it returns Overflows and has written nothing.
func (s *Store) Activate(ctx context.Context, tx warehouse.Tx, records Records) ([]Counts, error) {
	state, err := s.State(ctx, tx)
	if err != nil {
		return nil, err
	}
	a := &activation{
		table: table{s, tx.Dialect()}, Records: records, Number: state.LastActivation + 1,
		tx: tx, counts: make([]Counts, len(records.Origins)),
	}
	if records.Missing != "" {
		if a.counts[0].Deleted, err = s.closeRows(ctx, tx, records.Missing, a.Number); err != nil {
			return nil, err
		}
	}
	switch {
	case records.Relation == "": // the journal still shows that the input was taken
	case s.IsAppend():
		err = a.appendAll(ctx)
	default:
		err = a.merge(ctx, state)
	}
	if err == nil {
		err = a.analyzeGrown(ctx, state)
	}
	if err != nil {
		return nil, err
	}
	return a.counts, s.journal(ctx, tx, state, records.Origins, a.counts)
}

// merge activates into a store with a key. Records that only add rows, as those of a first load do, go in as they are.
func (a *activation) merge(ctx context.Context, state State) (err error) {
	if len(a.Valid) > 0 {
		err = a.cutIntervals(ctx)
	} else if state.Rows == 0 && a.mayGoInAsTheyAre() { // the count is only a hint: within a revision it can be wrong
		err = a.findAllNew(ctx)
	}
	if err == nil && !a.AllNew {
		err = a.scatter(ctx)
	}
	if a.Direct = a.mayBeDirect(); err == nil && !a.AllNew && !a.Direct {
		err = a.findRows(ctx)
	}
	if err != nil {
		return err
	}
	if a.AllNew {
		a.counts[0].Inserted = a.Count
		return a.change(ctx, "open versions", a.Count)
	}
	if err := a.dropStale(ctx); err != nil {
		return err
	}
	if err := a.findOverflows(ctx); err != nil {
		return err
	}
	if a.Sliced() {
		return a.writeSlices(ctx)
	}
	return a.write(ctx)
}

// findAllNew counts the keys by one bit for each, where they are whole numbers without large gaps.
func (a *activation) findAllNew(ctx context.Context) error {
	const least, mostBitsPerKey, mostBits = 100_000, 64, 1 << 28
	if a.CountBits != "" && a.Count >= least && len(a.Key) == 1 && (a.Key[0].Type.Kind == record.Integer || a.Key[0].Type.Kind == record.BigInt) {
		var low, high int64
		if err := a.query("range of keys").Into(ctx, &low, &high); err != nil {
			return err
		} else if uint64(high-low) < uint64(min(mostBitsPerKey*a.Count, mostBits)) {
			a.KeyCount = fmt.Sprintf(a.CountBits, a.Key[0].Column(), low, high)
		}
	}
	return a.query("all new").Into(ctx, &a.AllNew)
}

// arePlain reports whether all records write their rows, and come from one transfer.
func (a *activation) arePlain() bool { return !a.Removes && !a.Befores && !a.Mixed() }

func (a *activation) mayGoInAsTheyAre() bool {
	return a.arePlain() && !a.IsAggregate() && len(a.Folded()) == 0
}

// mayBeDirect reports whether only each key's last record matters, and an index finds its row. Sorting the records then
// does the work of two joins, and has the index read and written in order.
func (a *activation) mayBeDirect() bool {
	return a.Indexed && a.mayGoInAsTheyAre() && a.Version == nil && !a.Wide()
}

// Replaced is the condition on the stored rows s that the net changes are about.
func (*activation) Replaced() string { return "s._closed = 0" }

// ClosesAlike reports whether all versions are closed in the same way, and the engine can take them as a list.
func (a *activation) ClosesAlike() bool {
	const longestList = 50_000_000
	return a.AmongRows != "" && !a.Mixed() && !a.Deletes && a.Count < longestList
}

// fold computes the work table _net: the row that each key ends up with.
func (a *activation) fold(ctx context.Context) error {
	if a.FoldsApart() {
		if _, err := a.compute(ctx, "folded"); err != nil {
			return err
		}
	}
	if !a.IsAggregate() {
		_, err := a.compute(ctx, "net")
		return err
	}
	if len(a.Recounted) > 0 {
		if _, err := a.compute(ctx, "contributed"); err != nil {
			return err
		}
		if _, err := a.exec(ctx, "keep contributions"); err != nil {
			return err
		}
	}
	_, err := a.fill(ctx, "_net", statements.Render("net of aggregate", a))
	return err
}

func (a *activation) findRows(ctx context.Context) error {
	keys, err := a.computeSorted(ctx, "bounds")
	if err != nil {
		return err
	}
	stored, err := a.computeSorted(ctx, "stored")
	a.Unique = keys == a.Count && a.arePlain()
	a.AllNew = a.Unique && stored == 0 && a.mayGoInAsTheyAre()
	return err
}

// write folds, and closes and opens the versions that _net calls for.
func (a *activation) write(ctx context.Context) error {
	if err := a.fold(ctx); err != nil {
		return err
	}
	before := slices.Clone(a.counts)
	total, same, rebooked, err := a.count(ctx, before)
	if err != nil {
		return err
	}
	if same > 0 && a.Hashed() {
		collisions, err := a.exec(ctx, "confirm same")
		if err == nil && collisions > 0 {
			total, _, rebooked, err = a.count(ctx, before)
		}
		if err != nil {
			return err
		}
	}
	a.Deletes = a.Deletes || total.Deleted > 0
	closing := total.Updated + total.Deleted
	if a.ClosesLate() && closing > 0 {
		if err := a.putOffClosing(ctx); err != nil {
			return err
		}
		closing = 0
	}
	for _, step := range []struct {
		statement string
		rows      int64
	}{
		{"note bookkeeping", rebooked},
		{"rebook", rebooked},
		{"close versions", closing},
		{"open versions", total.Updated + total.Inserted},
	} {
		if err := a.change(ctx, step.statement, step.rows); err != nil {
			return err
		}
	}
	return nil
}

// change runs a statement that has to change just so many rows.
func (a *activation) change(ctx context.Context, statement string, rows int64) error {
	if rows == 0 {
		return nil
	}
	changed, err := a.exec(ctx, statement)
	if err != nil {
		return err
	}
	return a.check(statement, changed, rows)
}

func (a *activation) check(statement string, changed, rows int64) error {
	if changed != rows {
		return fmt.Errorf("store %q: %s changed %d rows in place of %d", a.Name, statement, changed, rows)
	}
	return nil
}

// count adds _net to the counts from before.
func (a *activation) count(ctx context.Context, before []Counts) (total Counts, same, rebooked int64, err error) {
	err = a.query("count").Each(ctx, func(rows *sql.Rows) error {
		var member int
		var inserted, updated, deleted, memberSame, memberRebooked int64
		if err := rows.Scan(&member, &inserted, &updated, &deleted, &memberSame, &memberRebooked); err != nil {
			return err
		}
		was := before[member]
		a.counts[member] = Counts{was.Inserted + inserted, was.Updated + updated, was.Deleted + deleted, was.Stale}
		total = Counts{total.Inserted + inserted, total.Updated + updated, total.Deleted + deleted, 0}
		same, rebooked = same+memberSame, rebooked+memberRebooked
		return nil
	})
	return total, same, rebooked, err
}

func (a *activation) appendAll(ctx context.Context) error {
	if _, err := a.exec(ctx, "append"); err != nil {
		return err
	}
	return a.countByMember(ctx, "count appended", func(c *Counts) *int64 { return &c.Inserted })
}

func (a *activation) countByMember(ctx context.Context, statement string, into func(*Counts) *int64) error {
	return a.query(statement).Each(ctx, func(rows *sql.Rows) error {
		var member int
		var count int64
		err := rows.Scan(&member, &count)
		*into(&a.counts[member]) = count
		return err
	})
}

// cutIntervals replaces the records by plain ones, which delete their keys' intervals and write the ones that result.
func (a *activation) cutIntervals(ctx context.Context) error {
	if _, err := a.compute(ctx, "intervals"); err != nil {
		return err
	}
	a.Relation, a.Removes, a.Befores, a.Writes = "_intervals", true, false, nil
	for _, field := range a.Values() {
		a.Writes = append(a.Writes, Write{Field: field, Aggregation: project.Overwrite})
	}
	return nil
}

// dropStale leaves out the records that are older than their row.
func (a *activation) dropStale(ctx context.Context) error {
	if a.Version == nil || a.Write(*a.Version) == nil {
		return nil
	}
	all := a.Relation
	// A delete lets older records through again, unless it turns out to be stale itself. That takes another round.
	for round := 0; ; round++ {
		stale, err := a.compute(ctx, "stale")
		if err != nil {
			return err
		}
		if stale > 0 {
			fresh := fmt.Sprint("_fresh", round%2)
			if _, err := a.fill(ctx, fresh, statements.Render("without stale", a)); err != nil {
				return err
			}
			a.Relation = fresh
		}
		if stale == 0 || !a.Removes {
			break
		}
	}
	if a.Relation == all {
		return nil
	}
	if err := a.findRows(ctx); err != nil {
		return err
	}
	if _, err := a.tx.Compute(ctx, "_offered", "select _member, _record from "+all+" r"); err != nil {
		return err
	}
	return a.countByMember(ctx, "count stale", func(c *Counts) *int64 { return &c.Stale })
}

// compute fills the work table that is named after a statement.
func (a *activation) compute(ctx context.Context, statement string) (int64, error) {
	return a.fill(ctx, "_"+statement, statements.Render(statement, a))
}

func (a *activation) exec(ctx context.Context, statement string) (int64, error) {
	return a.tx.Exec(ctx, statements.Render(statement, a))
}

func (a *activation) query(statement string) control.Statement {
	return control.Select(a.tx, statements.Render(statement, a))
}
