package repair

import (
	"context"
	"fmt"
	"strings"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/sqltext"
	"freshet/internal/store"
)

// Delete deletes the rows that meet a condition, through the change log.
func (r Repair) Delete(ctx context.Context, target *store.Store, condition string) (Report, error) {
	if err := r.vet(ctx, target, "delete", condition); err != nil {
		return Report{}, err
	}
	return r.write(ctx, []*store.Store{target}, func(w *work) error {
		current := "(select * from " + target.Table() + " where _closed = 0)"
		if _, err := w.tx.Compute(ctx, "_chosen", chosen(target, target.Identity(), current, condition)); err != nil {
			return err
		}
		return w.change(ctx, target, func() (store.Counts, error) {
			origin := store.Origin{Request: "delete", Input: store.ByDelete, ArrivedAt: control.Now()}
			return target.Remove(ctx, w.tx, target.Among(w.tx.Dialect(), "_chosen"), origin)
		})
	})
}

// vet checks an operator's condition on the rows of a store, and that these are the store's own to lose.
func (r Repair) vet(ctx context.Context, target *store.Store, verb, condition string) error {
	if strings.TrimSpace(condition) == "" {
		return problem.New(problem.Invalid, "say which rows to %s, with a condition; true stands for all", verb)
	}
	for _, t := range r.Plan.Into(target) {
		if t.Follows() && t.Subtracts() {
			return problem.New(problem.Conflict, "store %q adds up the rows of store %q, and would go wrong if it lost some of "+
				"its own; %s them in %[2]q, and it follows", target.Name, t.From.Name, verb)
		}
	}
	return r.Plan.VetCondition(ctx, r.Engine, target.Fields, condition)
}

// chosen is a query for some columns of the versions in a relation that meet an operator's condition.
func chosen(target *store.Store, columns []string, versions, condition string) string {
	var inner, outer []string
	for _, column := range columns {
		inner, outer = append(inner, column+" as __"+column), append(outer, "__"+column+" as "+column)
	}
	for _, field := range target.Fields {
		inner = append(inner, field.Column()+" as "+sqltext.Name(field.Name))
	}
	return fmt.Sprintf("select distinct %s from (select %s from %s v) package where %s",
		strings.Join(outer, ", "), strings.Join(inner, ", "), versions, sqltext.Enclose(condition))
}
