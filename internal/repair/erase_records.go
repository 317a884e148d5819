package repair

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/transfer"
)

// feeder is a transfer into the store that is erased from, with all the records that it has or could have.
type feeder struct {
	*plan.Transfer
	history *plan.History
	// own and staged are work tables with each record's _record, its key, and whether it _matches the condition. The
	// first has the transfer's numbers, and the second those of staging.
	own, staged string
	// ownRows and stagedRows are the same, from the rows that sql and rules compute. They are "" where that adds nothing.
	ownRows, stagedRows string
	outdated            bool // today's rules may not give what a record gave
	parts               []store.Range
}

// stagedRecords are those of one source that are to be erased.
type stagedRecords struct {
	source   *plan.Source
	parts    []store.Range
	erasures []staging.Erasure
}

func (s *stagedRecords) erase(ctx context.Context, log *staging.Staging) error {
	for _, part := range s.parts {
		if err := log.Erase(ctx, s.source.Source, part.After, part.UpTo, s.erasures); err != nil {
			return err
		}
	}
	return nil
}

// eraseRecords removes the records behind some keys. To these it first adds the keys of the records that meet the
// condition themselves: a record may have failed, or been overtaken, before it made a version.
func (e *erasure) eraseRecords(ctx context.Context, keys string) error {
	histories := e.revisions[e.target.ID].Histories
	var feeders []*feeder
	for _, id := range slices.Sorted(maps.Keys(histories)) {
		f := &feeder{Transfer: histories[id].Latest(), history: histories[id]}
		if err := e.survey(ctx, f); err != nil {
			return err
		}
		if err := e.surveyEarlier(ctx, f); err != nil {
			return err
		}
		if err := e.surveyUnloaded(ctx, f); err != nil {
			return err
		}
		feeders = append(feeders, f)
		e.feeders[id] = f
	}
	columns := strings.Join(e.target.KeyColumns(), ", ")
	for _, f := range feeders {
		tables := []string{f.ownRows, f.stagedRows}
		if f.KeyRules() != nil {
			tables = append(tables, f.own, f.staged)
		}
		for _, table := range tables {
			if table == "" || e.target.IsAppend() {
				continue
			}
			if _, err := e.tx.Extend(ctx, keys, "select "+columns+" from "+table+" where _matches"); err != nil {
				return err
			}
		}
	}
	for _, f := range feeders {
		if err := e.eraseBehind(ctx, f, keys); err != nil {
			return err
		}
	}
	return nil
}

// survey fills a feeder's work tables.
func (e *erasure) survey(ctx context.Context, f *feeder) (err error) {
	// The condition holds for a record too if all that it reads is there: the key, or fields that are only copied.
	rules := f.KeyRules()
	for _, rule := range f.Rules {
		if rule.Copies != nil && rule.Aggregation == project.Overwrite && !slices.ContainsFunc(rules, func(r plan.Rule) bool { return r.Field == rule.Field }) {
			rules = append(rules, rule)
		}
	}
	condition := e.condition
	for _, field := range e.conditionFields() {
		if !slices.ContainsFunc(rules, func(r plan.Rule) bool { return r.Field.ID == field.ID }) {
			condition = "false"
		}
	}
	describe := func(relation string) string { return e.describe(f, rules, condition, relation) }
	f.own, f.staged = e.table(), e.table()
	var queries []string
	for _, table := range sourceForms(f.history) {
		queries = append(queries, describe(table))
	}
	if err := e.union(ctx, f.own, queries); err != nil {
		return err
	}
	if _, err := e.tx.Compute(ctx, f.staged, "select * from "+f.own+" where false"); err != nil || f.From.Source == nil {
		return err
	}
	f.parts, err = e.StagedParts(ctx, f.From.Source)
	for _, part := range f.parts {
		var records string
		if err == nil {
			records, err = e.LoadStaged(ctx, e.tx, f.From.Source, part, "_staged_part")
		}
		if err == nil {
			_, err = e.tx.Extend(ctx, f.staged, describe(records))
		}
	}
	return err
}

// surveyEarlier adds the keys that records had under versions whose input is not today's: the fields that gave the key
// may be gone, and the copies of a view are in a table for each of its shapes.
func (e *erasure) surveyEarlier(ctx context.Context, f *feeder) error {
	if e.target.IsAppend() || f.KeyRules() == nil {
		return nil
	}
	seen := map[string]bool{}
	for _, version := range f.history.Versions {
		rules := version.KeyRules()
		if rules == nil || version.From.Schema.Version == f.From.Schema.Version {
			continue
		}
		add := func(table, relation string) error {
			results := transfer.Results(e.tx.Dialect(), version, rules, nil, relation)
			_, err := e.tx.Extend(ctx, table, "select *, false from ("+results+") r")
			return err
		}
		way := fmt.Sprint(version.From.Schema.Version)
		for _, rule := range rules {
			way += "\n" + rule.SQL
		}
		if seen[way] {
			continue
		}
		if seen[way] = true; version.From.Source == nil {
			if err := add(f.own, transfer.CopiedTable(version)); err != nil {
				return err
			}
		} else if !f.history.LacksOperand(rules) {
			continue
		}
		for _, part := range f.parts {
			records, err := e.LoadStaged(ctx, e.tx, version.From.Source, part, "_staged_part")
			if err == nil {
				err = add(f.staged, records)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// describe is the query behind a feeder's work tables. A record has a row for each way in which the key has been computed.
func (e *erasure) describe(f *feeder, rules []plan.Rule, condition, relation string) string {
	keys, named := "", "select _record"
	for _, rule := range rules {
		if named += ", " + rule.Field.Column() + " as " + sqltext.Name(rule.Field.Name); f.KeyRules() != nil && f.To.Key.Has(rule.Field) {
			keys += ", " + sqltext.Name(rule.Field.Name) + " as " + rule.Field.Column()
		}
	}
	results := func(rules []plan.Rule) string {
		return transfer.Results(e.tx.Dialect(), f.Transfer, rules, nil, relation)
	}
	query := fmt.Sprintf("select _record%s, coalesce(%s, false) as _matches from (%s from (%s) r) package",
		keys, sqltext.Enclose(condition), named, results(rules))
	if all := f.history.KeyRules(); keys != "" {
		for _, earlier := range all[1:] {
			query += "\nunion all select *, false from (" + results(earlier) + ") r"
		}
	}
	return query
}

func (e *erasure) eraseBehind(ctx context.Context, f *feeder, keys string) error {
	revision, hasKey := e.revisions[e.target.ID], e.target.HasKeyIn(e.tx.Dialect(), keys)
	behind := func(table, rows string) string {
		query := "select _record from " + table + " s where _matches"
		if f.KeyRules() != nil {
			query += " or " + hasKey
		}
		if rows != "" {
			if query += " union all select _record from " + rows + " s where _matches"; !e.target.IsAppend() {
				query += " or " + hasKey
			}
		}
		return query
	}
	queries := []string{behind(f.own, f.ownRows)}
	for _, version := range f.history.Versions {
		if version.Keeps() && !e.target.IsAppend() {
			queries = append(queries, "select _record from "+transfer.KeptTable(version)+" s where "+hasKey)
		}
	}
	if e.target.IsAppend() {
		queries = append(queries, fmt.Sprintf("select _record from %s where _writers = %d", keys, e.target.WriterBit(f.ID)))
	}
	own := e.table()
	if err := e.union(ctx, own, queries); err != nil {
		return err
	}
	stacked, err := revision.EraseRecords(ctx, f.Transfer, own)
	if records := revision.RecordsOfKeys(f.Transfer, keys); err == nil && records != "" {
		err = revision.EraseRecalled(ctx, f.Transfer, records)
	}
	if e.Erased.Stacked += stacked; err != nil {
		return err
	}
	if f.From.Source == nil {
		e.cannotReach("%s, from which store %s is filled; erase there, or a rebuild brings the rows back", f.From.Name, e.target.Name)
		return nil
	}
	e.cannotReach("what source %s has outside Freshet: its sender's data, or its files", f.From.Name)
	if !e.target.IsAppend() && (f.KeyRules() == nil || slices.ContainsFunc(f.KeyRules(), func(r plan.Rule) bool { return r.Variable() != "" })) {
		e.cannotReach("records of source %s that never reached the store, as far as today's rules give them no key", f.From.Name)
	}
	if f.SQL != nil {
		e.cannotReach("records of source %s for which the sql of transfer %s gives no row, unless their own fields meet the condition", f.From.Name, f.Name)
	}
	staged := e.table()
	if err := e.union(ctx, staged, []string{behind(f.staged, f.stagedRows), transfer.InStaging(f.Transfer, own)}); err != nil {
		return err
	}
	return e.eraseStaged(ctx, f, staged, hasKey)
}

// eraseStaged takes some staged records from every transfer of their source, and notes them for the end.
func (e *erasure) eraseStaged(ctx context.Context, f *feeder, numbers, hasKey string) error {
	records, found := e.table(), &stagedRecords{source: f.From.Source}
	if err := e.tx.Load(ctx, records, append(f.From.Schema.Columns(), record.NumberColumn)); err != nil {
		return err
	}
	for _, part := range f.parts {
		first, count, err := e.Staging.Count(ctx, f.From.Source.Source, part.After, part.UpTo)
		if err != nil {
			return err
		}
		var concerned bool
		within := store.Range{After: first - 1, UpTo: first - 1 + count}.Holds("_record")
		if _, err := control.Select(e.tx, "select true from "+numbers+" where "+within+" limit 1").Find(ctx, &concerned); err != nil {
			return err
		} else if !concerned {
			continue
		}
		relation, err := e.LoadStaged(ctx, e.tx, f.From.Source, part, "_staged_part")
		if err == nil {
			_, err = e.tx.Extend(ctx, records, "select * from "+relation+" i where _record in (select _record from "+numbers+")")
		}
		if found.parts = append(found.parts, part); err != nil {
			return err
		}
	}
	var err error
	query := control.Select(e.tx, "select _record, "+e.leavesDelete(f, records, hasKey)+" from "+records+" order by _record")
	found.erasures, err = control.Collect(ctx, query, func(one *staging.Erasure) []any { return []any{&one.Record, &one.LeavesDelete} })
	if err != nil {
		return err
	}
	if slices.ContainsFunc(found.erasures, func(one staging.Erasure) bool { return one.LeavesDelete }) {
		e.cannotReach("the history of the keys that these rows had before they were moved; erase those too")
	}
	e.staged, e.Erased.Staged = append(e.staged, found), e.Erased.Staged+int64(len(found.erasures))
	for _, s := range e.Plan.Reached(f.From.Name) {
		if err := e.takeFrom(ctx, e.revisions[s.ID], f, numbers, records); err != nil {
			return err
		}
	}
	return nil
}

// leavesDelete is the condition that a record in a work table has moved its row from a key that is not erased.
func (e *erasure) leavesDelete(f *feeder, records, hasKey string) string {
	if !f.Keyed {
		return "false"
	}
	columns := f.From.Schema.Fields.Map(func(field record.Field) string {
		if f.From.Schema.Key.Has(field) {
			return field.OldColumn() + " as " + field.Column()
		}
		return field.Column()
	})
	moved := fmt.Sprintf("(select _record, _mode, %s from %s where %s is not null and _reason is null)",
		strings.Join(columns, ", "), records, f.From.Schema.Key[0].OldColumn())
	return "_record in (select _record from (" + transfer.Results(e.tx.Dialect(), f.Transfer, f.KeyRules(), nil, moved) + ") s where not " + hasKey + ")"
}

// takeFrom erases staged records from the transfers into one store. Another store than the chosen one keeps its rows.
func (e *erasure) takeFrom(ctx context.Context, revision *transfer.Revision, f *feeder, numbers, records string) error {
	for _, history := range revision.Histories {
		t, own := history.Latest(), e.table()
		if t.From.Source == nil || t.From.Name != f.From.Name {
			continue
		}
		taken, err := e.tx.Compute(ctx, own, transfer.Renumbered(t, numbers))
		if err != nil {
			return err
		} else if taken == 0 {
			continue
		}
		if revision.Store.ID == e.target.ID {
			if err := e.spareEdited(ctx, e.feeders[t.ID], own); err != nil {
				return err
			}
		}
		stacked, err := revision.EraseRecords(ctx, t, own)
		if e.Erased.Stacked += stacked; err != nil {
			return err
		}
		if revision.Store.ID == e.target.ID {
			if t.From.Schema.Version == f.From.Schema.Version {
				err = revision.EraseRecalled(ctx, t, records)
			}
		} else if taken > stacked {
			e.cannotReach("store %s, which has its own rows from source %s; erase there too", revision.Store.Name, t.From.Name)
			err = revision.Store.NoteErasure(ctx, e.tx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spareEdited takes the edited entries out of a work table of records whose originals are erased. Each is now about the
// key that it was given, and eraseBehind has judged it by that.
func (e *erasure) spareEdited(ctx context.Context, f *feeder, numbers string) error {
	edited, hasKey := e.table(), "true"
	if f.KeyRules() != nil {
		hasKey = strings.Join(e.target.Key.Columns(), " is not null and ") + " is not null"
	}
	const query = `select distinct _record from %s where %s and _record in (select _record from %s)
		and _record in (select record from freshet.stack_log where transfer = %d and action = 'edit')`
	if count, err := e.tx.Compute(ctx, edited, fmt.Sprintf(query, f.own, hasKey, numbers, f.ID)); err != nil || count == 0 {
		return err
	}
	if _, err := e.tx.Exec(ctx, "delete from "+numbers+" where _record in (select _record from "+edited+")"); err != nil {
		return err
	}
	return e.revisions[e.target.ID].EraseOriginals(ctx, f.Transfer, edited)
}
