package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// Erased says what an erasure has removed, and what it could not reach.
type Erased struct {
	Stores     []Purge
	Staged     int64
	Stacked    int64
	NotReached []string
}

// Purge is what is removed from one store.
type Purge struct {
	Store    string `json:"store"`
	Rows     int64  `json:"rows"`
	Versions int64  `json:"versions" doc:"Of rows, the current ones included"`
}

// erasure goes from the chosen keys back to the records behind them, and on to the stores downstream.
type erasure struct {
	*work
	target    *store.Store
	condition string
	revisions map[int]*transfer.Revision // by store
	feeders   map[int]*feeder            // by transfer
	staged    []*stagedRecords
	tables    int
}

// Erase removes the keys of which some version or record meets a condition, and leaves no trace of them.
//
// Staging is changed just before the warehouse commits. If the process stops between the two, the keys are still in the
// store, and the same command finishes the job.
func (r Repair) Erase(ctx context.Context, target *store.Store, condition string) (Report, error) {
	if err := r.vet(ctx, target, "erase", condition); err != nil {
		return Report{}, err
	}
	release, err := r.Staging.BetweenBackups(ctx)
	if err != nil {
		return Report{}, err
	}
	defer release()
	stores := r.around(target)
	resume, err := r.Feeds.Pause(ctx)
	if err != nil {
		return Report{}, err
	}
	report, err := r.write(ctx, stores, func(w *work) error {
		e := &erasure{work: w, target: target, condition: condition, revisions: map[int]*transfer.Revision{}, feeders: map[int]*feeder{}}
		revisions, err := w.open(ctx, stores...)
		for _, revision := range revisions {
			e.revisions[revision.Store.ID] = revision
		}
		if w.Erased = (&Erased{Stores: []Purge{}}); err != nil {
			return err
		}
		return e.run(ctx, stores)
	})
	if resume(); err != nil || r.DryRun {
		return report, err
	}
	return report, Scrub(ctx, r.Runner)
}

// around lists a store, those downstream of it, and those that share a source with it.
func (r Repair) around(target *store.Store) []*store.Store {
	stores := []*store.Store{target}
	add := func(more []*store.Store) {
		for _, s := range more {
			if !slices.ContainsFunc(stores, func(known *store.Store) bool { return known.ID == s.ID }) {
				stores = append(stores, s)
			}
		}
	}
	for i := 0; i < len(stores); i++ {
		add(r.Plan.Reached(stores[i].Name))
	}
	for _, source := range r.Plan.SourcesOf(target) {
		add(r.Plan.Reached(source))
	}
	return stores
}

func (e *erasure) run(ctx context.Context, stores []*store.Store) error {
	keys := e.table()
	if _, err := e.tx.Compute(ctx, keys, chosen(e.target, e.target.KeyColumns(), e.target.Versions(), e.condition)); err != nil {
		return err
	}
	if err := e.eraseRecords(ctx, keys); err != nil {
		return err
	}
	if err := e.purge(ctx, e.target, keys); err != nil {
		return err
	}
	e.cannotReach("backups, exports, and whatever has read the data")
	if e.Plan.Project.Warehouse != "" {
		e.cannotReach("PostgreSQL's write-ahead log and replicas")
	}
	if err := e.oweScrub(ctx, stores); err != nil || e.DryRun {
		return err
	}
	for _, staged := range e.staged {
		if err := staged.erase(ctx, e.Staging); err != nil {
			return err
		}
	}
	return nil
}

// table names a new work table.
func (e *erasure) table() string {
	e.tables++
	return fmt.Sprint("_erasing", e.tables)
}

func (e *erasure) cannotReach(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(e.Erased.NotReached, text) {
		e.Erased.NotReached = append(e.Erased.NotReached, text)
	}
}

// purge removes all versions of the keys in a work table from a store, and what has come of them from those downstream.
func (e *erasure) purge(ctx context.Context, from *store.Store, keys string) error {
	return e.remove(ctx, from, keys, forGood, from.Erase)
}

// removal takes something out of a store's versions that meet a condition. It counts the versions and rows that go.
type removal func(ctx context.Context, tx control.Tx, condition string) (versions, rows int64, _ error)

// fate is what becomes of the keys that a removal takes something of.
type fate int

const (
	forGood fate = iota
	renewed      // their rows are delivered again
	blanked      // likewise, and their versions stay, without some values
)

// remove is purge with any removal.
func (e *erasure) remove(ctx context.Context, from *store.Store, keys string, how fate, take removal) error {
	condition, returning := from.HasKeyIn(e.tx.Dialect(), keys), how != forGood
	state, err := from.State(ctx, e.tx)
	if err != nil {
		return err
	}
	var followers []follower
	for _, s := range e.Plan.Reached(from.Name) {
		for _, history := range e.revisions[s.ID].Histories {
			if t := history.Latest(); t.From.Store != nil && t.From.Store.ID == from.ID {
				if state.PrunedUpTo > 0 && !t.Keyed {
					e.cannotReach("store %s, as far as it has rows from the pruned history of store %s", s.Name, from.Name)
				}
				f := follower{e.revisions[s.ID], history, e.table(), returning}
				if _, err := e.tx.Compute(ctx, f.records, "select * from "+transfer.AsRecords(t, condition)+" r"); err != nil {
					return err
				}
				followers = append(followers, f)
			}
		}
	}
	var versions, rows int64
	waiting, err := e.Feeds.Erase(ctx, e.tx, from, condition, how == blanked, func() (err error) {
		versions, rows, err = take(ctx, e.tx, condition)
		return err
	})
	for _, name := range waiting {
		e.cannotReach("subscriber %s of store %s, for which the keys are kept until it has confirmed their deletes", name, from.Name)
	}
	if err != nil || versions == 0 && !returning {
		return err
	}
	e.count(Purge{from.Name, rows, versions})
	e.noteReaders(from)
	for _, f := range followers {
		if err := e.follow(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) count(lost Purge) {
	if i := slices.IndexFunc(e.Erased.Stores, func(p Purge) bool { return p.Store == lost.Store }); i >= 0 {
		e.Erased.Stores[i].Rows += lost.Rows
		e.Erased.Stores[i].Versions += lost.Versions
	} else if lost.Versions > 0 {
		e.Erased.Stores = append(e.Erased.Stores, lost)
	}
}

// noteReaders names the stores that may have copied values in a way that cannot be traced.
func (e *erasure) noteReaders(of *store.Store) {
	for _, t := range e.Plan.Transfers {
		reads := t.Reads
		if t.From.View != nil {
			reads = append(slices.Clip(reads), e.Plan.StoresBehind(warehouse.Relation{Name: t.From.Name})...)
		}
		if slices.Contains(reads, of) && t.To != of {
			e.cannotReach("store %s, as far as transfer %s has copied values by a lookup, a subquery or a view", t.To.Name, t.Name)
		}
	}
}

// follower is a transfer from a store that loses rows. Their versions are in a work table, as its records.
type follower struct {
	*transfer.Revision
	history   *plan.History
	records   string
	returning bool // the keys stay, and their rows are delivered again
}

func (e *erasure) follow(ctx context.Context, f follower) error {
	t, target := f.history.Latest(), f.Store
	names := "(select _record from " + f.records + ")"
	keys, numbers := e.table(), e.table()
	keyQueries := []string{"select " + strings.Join(target.KeyColumns(), ", ") + " from " + target.Table() + " where false"}
	var numberQueries []string
	for _, table := range sourceForms(f.history) {
		numberQueries = append(numberQueries, fmt.Sprintf("select _record from %s where %s in %s", table, transfer.RowName(t.From.Schema), names))
	}
	for _, version := range f.history.Versions {
		if version.Keeps() {
			kept := "from " + transfer.KeptTable(version) + " where _origin in " + names
			if numberQueries = append(numberQueries, "select _record "+kept); !target.IsAppend() {
				keyQueries = append(keyQueries, "select "+strings.Join(target.KeyColumns(), ", ")+" "+kept)
			}
		}
	}
	if target.IsAppend() {
		const rows = "select _writers, _record from %s v where _writers = %d and _origin in %s"
		keyQueries = append(keyQueries, fmt.Sprintf(rows, target.Versions(), target.WriterBit(t.ID), names))
	}
	for _, rules := range f.history.KeyRules() {
		results := transfer.Results(e.tx.Dialect(), t, rules, nil, f.records)
		keyQueries = append(keyQueries, "select "+strings.Join(target.KeyColumns(), ", ")+" from ("+results+") r")
	}
	if err := e.union(ctx, keys, keyQueries); err != nil {
		return err
	}
	if err := e.union(ctx, numbers, numberQueries); err != nil {
		return err
	}
	stacked, err := f.EraseRecords(ctx, t, numbers)
	if e.Erased.Stacked += stacked; err != nil {
		return err
	}
	switch {
	case t.Subtracts():
		return e.correct(ctx, f, keys)
	case !f.returning || !t.Keyed:
		return e.purge(ctx, target, keys)
	case len(target.Writers) == 1:
		return e.remove(ctx, target, keys, renewed, target.Erase)
	default: // what other transfers have written into these rows would not come back
		return e.remove(ctx, target, keys, blanked, func(ctx context.Context, _ control.Tx, condition string) (_, _ int64, _ error) {
			return 0, 0, target.Blank(ctx, e.tx, f.written(), condition)
		})
	}
}

// written lists the fields outside the key that any version of the transfer has a rule for.
func (f follower) written() record.Fields {
	return slices.DeleteFunc(f.Store.Values(), func(field record.Field) bool {
		return !slices.ContainsFunc(f.history.Versions, func(t *plan.Transfer) bool { return t.Rule(field) != nil })
	})
}

// correct computes sums again without the rows that are gone, and purges the groups that had no others.
func (e *erasure) correct(ctx context.Context, f follower, keys string) error {
	target := f.Store
	if f.history.Current == nil || !f.history.Current.Follows() {
		e.cannotReach("the sums in store %s, until transfer %s runs again", target.Name, f.history.Latest().Name)
		return nil
	}
	if err := e.change(ctx, target, func() (store.Counts, error) { return f.Rebuild(ctx, transfer.ForErasure) }); err != nil {
		return err
	}
	emptied, current := e.table(), "(select * from "+target.Table()+" where _closed = 0)"
	if _, err := e.tx.Compute(ctx, emptied, "select * from "+keys+" s where not "+target.HasKeyIn(e.tx.Dialect(), current)); err != nil {
		return err
	}
	if err := e.purge(ctx, target, emptied); err != nil {
		return err
	}
	return e.restartQuoting(ctx, f, keys)
}

// restartQuoting removes the history of those groups among some keys in which a minimum or maximum still quotes what is
// erased: a value, other than a number, that none of the remaining versions upstream gives.
func (e *erasure) restartQuoting(ctx context.Context, f follower, keys string) error {
	t, target, dialect := f.history.Current, f.Store, e.tx.Dialect()
	columns := strings.Join(target.KeyColumns(), ", ")
	var queries []string
	for _, field := range f.written() {
		if field.Type.IsNumber() {
			continue
		}
		value := dialect.Comparable(field.Column(), field.Type)
		values := fmt.Sprintf("select %s, %s from %s s where %s is not null and %s",
			columns, value, target.Versions(), field.Column(), target.HasKeyIn(dialect, keys))
		// Only an engine that can try a rule may run it on rows that the filter has kept from it.
		if rule := t.Rule(field); rule != nil && !t.Keeps() && t.KeyRules() != nil && (dialect.Try != "" || rule.Copies != nil) {
			remaining := transfer.Results(dialect, t, append(t.KeyRules(), *rule), nil, transfer.AsRecords(t, "true"))
			values += fmt.Sprintf(" except select %s, %s from (%s) r", columns, value, remaining)
		}
		queries = append(queries, "select "+columns+" from ("+values+") quoted")
	}
	if len(queries) == 0 {
		return nil
	}
	quoting := e.table()
	if count, err := e.tx.Compute(ctx, quoting, strings.Join(queries, "\nunion\n")); err != nil || count == 0 {
		return err
	}
	return e.remove(ctx, target, quoting, renewed, func(ctx context.Context, tx control.Tx, condition string) (versions, _ int64, err error) {
		versions, err = target.Restart(ctx, tx, condition)
		return versions, 0, err
	})
}

func (e *erasure) union(ctx context.Context, table string, queries []string) error {
	_, err := e.tx.Compute(ctx, table, "select distinct * from ("+strings.Join(queries, "\nunion all\n")+") parts")
	return err
}

// sourceForms lists the tables in which a transfer has records with the columns of its input.
func sourceForms(history *plan.History) []string {
	t := history.Latest()
	tables := []string{t.Stack().Table(), t.Stack().Archive().Table()}
	if t.From.Source == nil {
		tables = append(tables, transfer.CopiedTable(t))
	}
	return tables
}

// oweScrub notes the tables that may have erased values left in their files.
func (e *erasure) oweScrub(ctx context.Context, stores []*store.Store) error {
	tables := []string{"freshet.requests", "freshet.stack_log"}
	for _, s := range stores {
		if tables = append(tables, s.Table(), s.Past()); len(s.Recounted) > 0 {
			tables = append(tables, s.Contributions())
		}
		for id, history := range e.revisions[s.ID].Histories {
			tables = slices.Concat(tables, sourceForms(history)[:2], transfer.RecordTables(history), []string{transfer.RecalledTable(id)})
		}
	}
	_, err := e.tx.Exec(ctx, "insert into freshet.scrubs values ('"+strings.Join(tables, "'), ('")+"')")
	return err
}

// Scrub finishes any erasures that have been committed, by clearing the databases' files of what they deleted.
func Scrub(ctx context.Context, runner *transfer.Runner) error {
	runner.Scrubbing.Lock()
	defer runner.Scrubbing.Unlock()
	held, err := runner.Staging.Member.DB.Hold(ctx, control.Lock{Name: "scrub"}) // any server's start calls this
	if err != nil {
		return err
	}
	defer func() { _ = held.Release() }() // a scrub that is repeated does no harm
	var tables []string
	var owed int64
	err = runner.Engine.Read(ctx, func(from control.Reader) (err error) {
		const query = `select distinct name from freshet.scrubs
			where name in (select table_schema || '.' || table_name from information_schema.tables)`
		if err = control.Select(from, "select count(*) from freshet.scrubs").Into(ctx, &owed); err == nil && owed > 0 {
			tables, err = control.Collect(ctx, control.Select(from, query), func(name *string) []any { return []any{name} })
		}
		return err
	})
	if err != nil || owed == 0 {
		return err
	}
	release, err := runner.Staging.BetweenBackups(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := errors.Join(runner.Staging.Scrub(ctx), runner.Engine.Scrub(ctx, tables)); err != nil {
		return fmt.Errorf("the rows are erased, but their bytes may still be in the files; a server goes on trying, and so does freshet prune: %w", err)
	}
	return runner.Engine.Write(ctx, nil, func(tx warehouse.Tx) error {
		// If there are more, another erasure has been committed meanwhile, and scrubs next.
		_, err := tx.Exec(ctx, fmt.Sprint("delete from freshet.scrubs where (select count(*) from freshet.scrubs) = ", owed))
		return err
	})
}
