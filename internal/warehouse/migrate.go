package warehouse

import (
	"context"
	"embed"

	"freshet/internal/control"
)

//go:embed migrations/*.sql
var migrations embed.FS

// indexes are for the tables that grow with time, on an engine that needs them. They are no part of the format.
const indexes = `create unique index if not exists activations_by_store on freshet.activations (store, activation);
	create unique index if not exists requests_by_transfer on freshet.requests (transfer, number)`

const formatTable = "freshet.warehouse_format"

// Migrate brings a warehouse to this release's format.
func Migrate(ctx context.Context, engine Engine) error {
	// Other servers may be writing, and Define would wait for them and hold them up.
	if engine.Dialect().Indexed && engine.Read(ctx, func(from control.Reader) error { return control.CheckFormat(ctx, from, formatTable, migrations) }) == nil {
		return nil
	}
	return engine.Define(ctx, func(tx Tx) error {
		if _, err := tx.Exec(ctx, "create schema if not exists freshet"); err != nil {
			return err
		}
		if err := control.Migrate(ctx, tx, formatTable, migrations); err != nil || !tx.Dialect().Indexed {
			return err
		}
		_, err := tx.Exec(ctx, indexes)
		return err
	})
}
