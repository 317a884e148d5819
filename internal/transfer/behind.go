package transfer

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// Nothing says which records a row has come from. Whoever wants to know gives the records their keys again.

// Results is a query for the _record of each record in a relation, and what some of a transfer's rules give for it,
// under the names of the store's columns. Where the engine can, a rule that raises an error gives NULL.
func Results(dialect warehouse.Dialect, t *plan.Transfer, rules []plan.Rule, variables Values, relation string) string {
	var results []column
	for _, rule := range rules {
		result := column{rule.Field.Column(), dialect.Cast(rule.SQL, rule.Field.Type)}
		if dialect.Try != "" {
			result.SQL = fmt.Sprintf(dialect.Try, result.SQL)
		}
		results = append(results, result)
	}
	return statements.Render("results", struct {
		Results, Variables []column
		Fields             record.Fields
		Input              string
	}{results, variables.columns(dialect, t), t.From.Schema.Fields, relation})
}

// AsRecords is a subquery for the versions s that meet a condition in the store which a transfer reads, as far as
// Results needs them. Their _record is their RowName.
func AsRecords(t *plan.Transfer, condition string) string {
	return fmt.Sprintf("(select %s as _record, cast('after' as text) as _mode, %s from %s s where %s)",
		RowName(t.From.Schema), strings.Join(t.From.Schema.Fields.Columns(), ", "), t.From.Store.Versions(), condition)
}

// StagedParts cuts all that a source has in staging into spans that LoadStaged can take.
func (r *Runner) StagedParts(ctx context.Context, source *plan.Source) (parts []store.Range, _ error) {
	staged := stagedInput{log: r.Staging, source: source}
	reach, err := staged.reach(ctx, nil)
	var size int64
	for p, failure := range staged.packages(ctx, reach) {
		if size += p.Size; len(parts) == 0 || size > r.BatchSize {
			parts, size = append(parts, store.Range{After: p.Number - 1}), p.Size
		}
		parts[len(parts)-1].UpTo, err = p.Number, failure
	}
	return parts, err
}

// LoadStaged makes a work table of the records in a span, withdrawn or not, with the numbers that they have in staging.
func (r *Runner) LoadStaged(ctx context.Context, tx warehouse.Tx, source *plan.Source, span store.Range, table string) (relation string, _ error) {
	batches, err := stagedInput{log: r.Staging, source: source}.read(ctx, span, 0)
	if err == nil {
		err = tx.Drop(ctx, table)
	}
	if err == nil {
		relation, err = warehouse.LoadFilled(ctx, tx, table, batches)
	}
	return "(select * from " + relation + " i where " + record.NotBlank + ")", err
}

// Renumbered is a query for the numbers that a transfer has given to the staged records whose _record is in a work table.
func Renumbered(t *plan.Transfer, staged string) string {
	const query = `select _record + shift as _record from %s join freshet.requests on transfer = %d and status <> 'undone' and %s
		and _record + shift > record_after and _record + shift <= record_up_to`
	return fmt.Sprintf(query, staged, t.ID, takingKinds)
}

// InStaging is the reverse of Renumbered. Where an undo has freed a number, the request that has it now counts.
func InStaging(t *plan.Transfer, numbered string) string {
	const query = `select _record from (
		select distinct on (n._record) n._record - shift as _record from %s n
		join freshet.requests on transfer = %d and %s and n._record > record_after and n._record <= record_up_to
		order by n._record, number desc) staged`
	return fmt.Sprintf(query, numbered, t.ID, takingKinds)
}
