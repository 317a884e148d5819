package backup

import (
	"context"

	"freshet/internal/control"
	"freshet/internal/warehouse"
)

// Staging is never older than the warehouse in a backup, or positions would count packages that it lacks. It is no newer
// either, or a subscriber's token and a chain's finished step would speak of changes that the stores lack.

// visitor reads the tables of one database.
type visitor func(control.Reader, []*table) error

// snapshot visits the warehouse and then staging, as they both were at one moment.
func (d Databases) snapshot(ctx context.Context, visit visitor) error {
	if !d.embedded() {
		return d.readWarehouse(ctx, visit)
	}
	return d.Staging.Snapshot(ctx, func(staging control.Reader, thaw func()) error {
		staged, err := listTables(ctx, staging, true)
		if err != nil {
			return err
		}
		err = d.readWarehouse(ctx, func(from control.Reader, tables []*table) error {
			thaw()
			return visit(from, tables)
		})
		if err != nil {
			return err
		}
		return visit(staging, staged)
	})
}

// readWarehouse calls visit once the state that it sees is settled, which takes a first query.
func (d Databases) readWarehouse(ctx context.Context, visit visitor) error {
	return d.Warehouse.Read(warehouse.ForLongRead(ctx), func(from control.Reader) error {
		if err := control.Select(from, "select count(*) from freshet.stores").Into(ctx, new(int)); err != nil {
			return err
		}
		tables, err := listTables(ctx, from, false)
		if err != nil {
			return err
		}
		return visit(from, tables)
	})
}
