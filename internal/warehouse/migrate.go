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

// Migrate brings a warehouse to this release's format.
func Migrate(ctx context.Context, engine Engine) error {
	return engine.Define(ctx, func(tx Tx) error {
		if _, err := tx.Exec(ctx, "create schema if not exists freshet"); err != nil {
			return err
		}
		if err := control.Migrate(ctx, tx, "freshet.warehouse_format", migrations); err != nil || !tx.Dialect().Indexed {
			return err
		}
		_, err := tx.Exec(ctx, indexes)
		return err
	})
}
