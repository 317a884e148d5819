package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/store"
	"freshet/internal/transfer"
	"freshet/internal/warehouse"
)

// A restore is many transactions, in two databases. So it sets a mark first, and its last commit takes that away. While
// the mark is there the project does not open, and another restore starts by emptying it.

const mark = "name = 'restoring'"

func isMarked(ctx context.Context, db *control.DB) (bool, error) {
	return control.Select(db, "select 1 from settings where "+mark).Find(ctx, new(int))
}

// RefuseHalfRestored fails from the beginning of a restore until one has ended.
func RefuseHalfRestored(ctx context.Context, db *control.DB) error {
	marked, err := isMarked(ctx, db)
	if marked {
		return problem.New(problem.Conflict, "a restore into this project is under way, or was cut short; let it end, or run freshet restore again")
	}
	return err
}

var (
	// catalog is the tables that a project is bound to.
	catalog = []string{"settings", "source_schemas", "source_tables", "definitions", "drops", "revisions"}
	// filledByStart is those that have rows in a project which has only been opened. Any other row is data.
	filledByStart = append([]string{"staging", viewsTable, "stores", "positions", "daemons", "assignments", "chains", "chain_closes"}, catalog...)
)

// Project is the part of a restore that needs the project file.
type Project interface {
	// RefuseCompany fails if another process is using the databases.
	RefuseCompany(context.Context) error
	// Fit fails if the project does not fit the backup's definitions. No rows have been loaded by then.
	Fit(context.Context) error
	// Install makes the restored data fit the project.
	Install(context.Context) error
	// Finish is part of the last commit.
	Finish(context.Context, control.Tx) error
}

// Restore fills databases that have no data. If it fails, they have none afterwards.
func (d Databases) Restore(ctx context.Context, from *Folder, project Project) error {
	if own, err := d.formats(ctx); err != nil {
		return err
	} else if from.Formats.Staging > own.Staging || from.Formats.Warehouse > own.Warehouse {
		return problem.New(problem.Conflict, "the backup of release %s cannot be restored: %w", from.Release, errLater)
	}
	if err := d.begin(ctx, project); err != nil {
		return err
	}
	err := d.fill(ctx, from, project)
	if err == nil { // if this commit fails, it may have happened all the same, so nothing is taken back
		return d.unmark(ctx, project.Finish)
	}
	ctx = context.WithoutCancel(ctx)
	if failure := d.empty(ctx); failure != nil {
		return errors.Join(err, fmt.Errorf("the project is half restored, and does not open until a restore has succeeded: %w", failure))
	}
	return errors.Join(err, d.unmark(ctx, nil))
}

// begin looks again once the mark keeps others from starting, since one may have started in between.
func (d Databases) begin(ctx context.Context, project Project) error {
	if err := project.RefuseCompany(ctx); err != nil {
		return err
	} else if marked, err := isMarked(ctx, d.Staging); err != nil || marked {
		return err
	} else if err := d.refuseData(ctx); err != nil {
		return err
	}
	err := d.Staging.Write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, "insert into settings values ('restoring', '')")
		return err
	})
	if err != nil {
		return err
	}
	if err = project.RefuseCompany(ctx); err == nil {
		err = d.refuseData(ctx)
	}
	if err != nil {
		return errors.Join(err, d.unmark(context.WithoutCancel(ctx), nil))
	}
	return nil
}

func (d Databases) unmark(ctx context.Context, with func(context.Context, control.Tx) error) error {
	return d.Staging.Write(ctx, func(tx control.Tx) error {
		if _, err := tx.Exec(ctx, "delete from settings where "+mark); err != nil || with == nil {
			return err
		}
		return with(ctx, tx)
	})
}

func (d Databases) refuseData(ctx context.Context) error {
	tables, err := d.tables(ctx)
	if err != nil {
		return err
	}
	remedy := "give warehouse: an empty database"
	if d.embedded() {
		remedy = "move the folder .freshet away"
	}
	return d.Warehouse.Read(ctx, func(inWarehouse control.Reader) error {
		for _, t := range tables {
			from := inWarehouse
			if slices.Contains(filledByStart, t.name) {
				continue
			} else if t.inSQLite {
				from = d.Staging
			}
			if found, err := control.Select(from, "select 1 from "+t.String()+" limit 1").Find(ctx, new(int)); err != nil {
				return err
			} else if found {
				return problem.New(problem.Conflict, "the project has data (in its table %s), which a restore would replace; %s first", t.name, remedy)
			}
		}
		return nil
	})
}

// empty takes the databases back to before the first start, and keeps the mark.
func (d Databases) empty(ctx context.Context) error {
	tables, err := d.tables(ctx)
	if err != nil {
		return err
	}
	scripts := map[bool]string{}
	for _, t := range tables {
		switch {
		case owned.MatchString(t.name):
			scripts[t.inSQLite] += "drop table " + t.String() + ";\n"
		case t.name == "settings":
			scripts[t.inSQLite] += "delete from " + t.String() + " where not " + mark + ";\n"
		default:
			scripts[t.inSQLite] += "delete from " + t.String() + ";\n"
		}
	}
	err = d.Warehouse.Define(ctx, func(tx warehouse.Tx) error {
		query := control.Select(tx, "select name from freshet.views order by ordinal")
		views, err := control.Collect(ctx, query, func(name *string) []any { return []any{name} })
		if err != nil {
			return err
		}
		script := scripts[false]
		for _, view := range views {
			script = "drop view if exists " + view + ";\n" + script
		}
		_, err = tx.Exec(ctx, script)
		return err
	})
	if err != nil || !d.embedded() {
		return err
	}
	return d.Staging.Write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, scripts[true])
		return err
	})
}

func (d Databases) fill(ctx context.Context, from *Folder, project Project) error {
	l := &loader{Databases: d, from: from}
	inCatalog := func(t Table) bool { return slices.Contains(catalog, t.Name) }
	if err := d.empty(ctx); err != nil {
		return err
	} else if err := l.load(ctx, inCatalog); err != nil {
		return err
	} else if err := d.Staging.ReadSecret(ctx); err != nil {
		return err
	} else if err := project.Fit(ctx); err != nil {
		return err
	}
	err := d.Warehouse.Define(ctx, func(tx warehouse.Tx) (err error) {
		if l.stores, err = plan.Recreate(ctx, tx, &transfer.Runner{}); err == nil {
			_, err = tx.Exec(ctx, "delete from freshet.stores; delete from freshet.positions") // the backup has these rows
		}
		return err
	})
	if err != nil {
		return err
	} else if err := l.load(ctx, func(t Table) bool { return !inCatalog(t) }); err != nil {
		return err
	}
	return project.Install(ctx)
}

// loader puts a backup's parts into their tables.
type loader struct {
	Databases
	from   *Folder
	stores []*store.Store
}
