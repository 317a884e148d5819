package backup

import (
	"context"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// dropIndexes takes them off the tables of stores and transfers, since building one is much quicker than keeping it up
// row by row. It gives the scripts that bring them back, by table. A restore that begins anew drops those tables anyway.
func (l *loader) dropIndexes(ctx context.Context, tables []Table) (scripts map[string]string, _ error) {
	scripts = map[string]string{}
	for _, t := range tables {
		if owned.MatchString(t.Name) && len(t.Parts) > 0 && l.Warehouse.Dialect().Indexed {
			scripts[t.Name] = "set local maintenance_work_mem = '256MB';\n"
		}
	}
	if len(scripts) == 0 {
		return nil, nil
	}
	return scripts, l.Warehouse.Define(ctx, func(tx warehouse.Tx) error {
		type index struct{ table, name, definition string }
		query := control.Select(tx, "select tablename, format('%I.%I', schemaname, indexname), indexdef from pg_indexes where schemaname = 'freshet'")
		all, err := control.Collect(ctx, query, func(i *index) []any { return []any{&i.table, &i.name, &i.definition} })
		for _, i := range all {
			if scripts[i.table] != "" && err == nil {
				scripts[i.table] += i.definition + ";\n"
				_, err = tx.Exec(ctx, "drop index "+i.name)
			}
		}
		return err
	})
}

// buildIndexes also gives the planner its statistics.
func (l *loader) buildIndexes(ctx context.Context, tables []Table, scripts map[string]string) error {
	for _, t := range tables {
		if scripts[t.Name] == "" {
			continue
		}
		err := l.Warehouse.Define(ctx, func(tx warehouse.Tx) error {
			_, err := tx.Exec(ctx, scripts[t.Name]+"analyze "+(&table{name: t.Name}).String())
			return err
		})
		if err != nil {
			return l.explain(t, err)
		}
	}
	return nil
}
