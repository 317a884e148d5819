package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/transfer"
)

// A record that is due, stacked, filtered or overtaken has made no version. Where its key or the condition depends on
// more than copied fields, only the transfer's sql and rules can tell whether it is one of those to erase.

// conditionFields lists the store's fields that the condition reads.
func (e *erasure) conditionFields() (fields record.Fields) {
	for _, reference := range sqltext.References(e.condition) {
		field, isField := e.target.Fields.Find(reference.Parts[len(reference.Parts)-1])
		if isField && !reference.Call && !fields.Has(field) {
			fields = append(fields, field)
		}
	}
	return fields
}

// foresee adds the records in a relation to a work table, with the keys that today's rules give them. kept is a query
// for the _record of those whose results are known.
func (e *erasure) foresee(ctx context.Context, f *feeder, table, records, kept string) error {
	rows, err := e.revisions[e.target.ID].Foresee(ctx, f.Transfer, records)
	if err != nil {
		return err
	}
	whole := "coalesce(i._mode, 'after') <> 'delete'"
	for _, field := range e.conditionFields() {
		rule := f.Rule(field)
		if rule == nil || rule.Aggregation != project.Overwrite || rule.Variable() != "" || f.outdated || rule.Varies != "" && f.SQL == nil {
			whole = "false" // the row would not be the one that the record gave, or will give
			break
		}
		for _, operand := range rule.Fields() {
			whole += fmt.Sprintf(" and strpos(coalesce(i._absent, ''), '%s') = 0", operand.AbsentMark())
		}
	}
	unknown := fmt.Sprintf("(select r.*, %s as _whole from %s r join %s i on i._record = r._record where not exists "+
		"(select 1 from (%s) k where k._record = r._record))", whole, rows, records, kept)
	_, err = e.tx.Extend(ctx, table, e.judged(f.Transfer, unknown, "_whole"))
	return err
}

// judged is a query for the _record, the key and _matches of the rows that a transfer has computed. One that has no
// value at all for the condition to read does not match: it may just have failed.
func (e *erasure) judged(t *plan.Transfer, rows, eligible string) string {
	keys, named, some := "", "", []string{"false"}
	for _, field := range e.target.Key {
		keys += ", __" + field.Column() + " as " + field.Column()
		named += ", " + field.Column() + " as __" + field.Column()
	}
	condition := e.condition
	for _, field := range e.conditionFields() {
		if rule := t.Rule(field); rule == nil || rule.Aggregation != project.Overwrite || rule.Field.Type != field.Type {
			condition = "false"
			continue
		}
		named, some = named+", "+field.Column()+" as "+sqltext.Name(field.Name), append(some, field.Column()+" is not null")
	}
	const query = "select _record%s, __eligible and coalesce(%s, false) as _matches from (select _record, %s and (%s) as __eligible%s from %s r) package"
	return fmt.Sprintf(query, keys, sqltext.Enclose(condition), eligible, strings.Join(some, " or "), named, rows)
}

// surveyUnloaded fills a feeder's tables of computed rows, if its rules are needed for that.
func (e *erasure) surveyUnloaded(ctx context.Context, f *feeder) error {
	isComputed := func(field record.Field) bool {
		return f.Rule(field) != nil && f.Rule(field).Copies == nil && !f.To.Key.Has(field)
	}
	if f.history.Current == nil || f.SQL == nil && (f.KeyRules() != nil || f.To.IsAppend()) && !slices.ContainsFunc(e.conditionFields(), isComputed) {
		return nil
	}
	state, err := e.target.State(ctx, e.tx)
	if err != nil {
		return err
	}
	f.outdated, f.ownRows, f.stagedRows = state.Outdated != "" && !f.Keeps(), e.table(), e.table()
	none := "select cast(0 as bigint) as _record"
	for _, field := range e.target.Key {
		none += ", " + e.tx.Dialect().Null(field.Type) + " as " + field.Column()
	}
	none += ", false as _matches where false"
	rows, numbers := []string{none}, []string{"select _record from (" + none + ") n"}
	for _, version := range f.history.Versions {
		if version.Keeps() {
			rows = append(rows, e.judged(version, transfer.KeptTable(version), "_passes and _absent is null"))
			numbers = append(numbers, "select _record from "+transfer.KeptTable(version))
		}
	}
	kept := e.table()
	for table, queries := range map[string][]string{f.ownRows: rows, f.stagedRows: {none}, kept: numbers} {
		if err := e.union(ctx, table, queries); err != nil {
			return err
		}
	}
	for _, table := range sourceForms(f.history) {
		if err := e.foresee(ctx, f, f.ownRows, table, "select _record from "+kept); err != nil {
			return err
		}
	}
	for _, part := range f.parts {
		records, err := e.LoadStaged(ctx, e.tx, f.From.Source, part, "_staged_part")
		if err == nil {
			err = e.foresee(ctx, f, f.stagedRows, records, transfer.InStaging(f.Transfer, kept))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
