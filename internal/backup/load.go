package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/warehouse"
)

// load fills the chosen tables, with a transaction for each part.
func (l *loader) load(ctx context.Context, chosen func(Table) bool) error {
	tables := slices.DeleteFunc(slices.Clone(l.from.Tables), func(t Table) bool { return !chosen(t) })
	targets, err := l.targets(ctx, tables)
	if err != nil {
		return err
	}
	indexes, err := l.dropIndexes(ctx, tables)
	if err != nil {
		return err
	}
	const mostAtOnce = 4
	group, loading := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, t := range tables {
		for _, part := range t.Parts {
			group.Go(func() error {
				if loading.Err() != nil {
					return loading.Err()
				}
				return l.explain(t, l.loadPart(loading, t, part, targets[t.Name]))
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return l.buildIndexes(ctx, tables, indexes)
}

// targets finds each table's place, and creates those that no definition accounts for, such as the keys of an erasure.
func (l *loader) targets(ctx context.Context, tables []Table) (map[string]*table, error) {
	existing, err := l.tables(ctx)
	if err != nil {
		return nil, err
	}
	targets, script := map[string]*table{}, ""
	for _, t := range existing {
		targets[t.name] = t
	}
	for _, t := range tables {
		if targets[t.Name] == nil {
			targets[t.Name] = &table{name: t.Name, columns: t.Columns}
			var columns []string
			for _, column := range t.Columns {
				columns = append(columns, sqltext.Name(column.Name)+" "+l.Warehouse.Dialect().Type(column.Type))
			}
			script += fmt.Sprintf("create table %s (%s);\n", targets[t.Name], strings.Join(columns, ", "))
		}
		for _, column := range t.Columns { // a cast to another type might round
			if !slices.Contains(targets[t.Name].columns, column) {
				return nil, problem.New(problem.Conflict, "the backup's table %s has a column %s of type %s, which this release does not "+
					"give it; restore it with release %s", t.Name, column.Name, column.Type, l.from.Release)
			}
		}
	}
	if script == "" {
		return targets, nil
	}
	return targets, l.Warehouse.Define(ctx, func(tx warehouse.Tx) error {
		_, err := tx.Exec(ctx, script)
		return err
	})
}

func (l *loader) explain(t Table, err error) error {
	rejected, ok := errors.AsType[*warehouse.SQLError](l.Warehouse.Blame(err))
	if !ok {
		return err
	}
	holder := "table " + t.Name
	for _, s := range l.stores {
		if strings.HasPrefix("freshet."+t.Name+"_", s.Table()+"_") {
			holder = fmt.Sprintf("store %q", s.Name)
		}
	}
	return problem.New(problem.Conflict, "%s has a row that this warehouse does not take: %s; erase that row in the project "+
		"that the backup is of and take another, or restore on %s", holder, rejected.Message, l.from.Engine)
}

func (l *loader) loadPart(ctx context.Context, t Table, part Part, target *table) error {
	batch, err := l.from.Batch(t, part)
	if err != nil {
		return err
	} else if target.inSQLite {
		return l.Staging.Write(ctx, func(tx control.Tx) error { return insertRows(ctx, tx, t, target, batch) })
	}
	return l.Warehouse.Write(ctx, nil, func(tx warehouse.Tx) error {
		rows, err := l.insertBatch(ctx, tx, t, target, batch)
		if err == nil && rows != int64(part.Rows) {
			return fmt.Errorf("%s gave %d rows, and should have %d", part.File, rows, part.Rows)
		}
		return err
	})
}

func (l *loader) insertBatch(ctx context.Context, tx warehouse.Tx, t Table, target *table, batch record.Batch) (int64, error) {
	const work = "_restored"
	derived := l.derived(t)
	if copier, ok := tx.(warehouse.Copier); ok && len(derived) == 0 {
		return copier.CopyInto(ctx, target.String(), batch)
	} else if err := tx.Load(ctx, work, batch.Columns, batch); err != nil {
		return 0, err
	}
	var typed []string
	for _, column := range t.Columns {
		name := sqltext.Name(column.Name)
		typed = append(typed, tx.Dialect().Cast(name, column.Type)+" as "+name)
	}
	names, values := nameList(t.Columns), nameList(t.Columns)
	for _, name := range slices.Sorted(maps.Keys(derived)) {
		names, values = names+", "+name, values+", "+derived[name]
	}
	const insert = "insert into %s (%s) select %s from (select %s from %s) typed"
	return tx.Exec(ctx, fmt.Sprintf(insert, target, names, values, strings.Join(typed, ", "), work))
}

// derived has the expressions for the columns that a backup leaves out.
func (l *loader) derived(t Table) map[string]string {
	for _, s := range l.stores {
		if name := "freshet." + t.Name; strings.HasPrefix(name+"_", s.Table()+"_") {
			return s.Derived(l.Warehouse.Dialect())[name]
		}
	}
	return nil
}

// insertRows is for SQLite, which turns a text into a number where the column is for those.
func insertRows(ctx context.Context, tx control.Tx, t Table, target *table, batch record.Batch) error {
	insert := fmt.Sprintf("insert into %s (%s) values (?%s)", target, nameList(t.Columns), strings.Repeat(", ?", len(t.Columns)-1))
	values := make([]any, len(t.Columns))
	for row := range batch.Len() {
		for i, column := range t.Columns {
			if values[i] = nil; batch.IsNull(i, row) {
				continue
			}
			switch column.Type.Kind {
			case record.Bytes:
				values[i] = append([]byte{}, batch.Bytes(i, row)...) // nil would be NULL
			case record.Boolean:
				values[i] = string(batch.AppendText(nil, i, row)) == "true"
			default:
				values[i] = string(batch.AppendText(nil, i, row))
			}
		}
		if _, err := tx.Exec(ctx, insert, values...); err != nil {
			return fmt.Errorf("table %s: %w", t.Name, err)
		}
	}
	return nil
}
