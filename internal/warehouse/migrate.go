package warehouse

import (
	"context"
	"embed"

	"freshet/internal/control"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate brings a warehouse to this release's format.
func Migrate(ctx context.Context, engine Engine) error {
	return engine.Define(ctx, func(tx Tx) error {
		if _, err := tx.Exec(ctx, "create schema if not exists freshet"); err != nil {
			return err
		}
		return control.Migrate(ctx, tx, "freshet.warehouse_format", migrations)
	})
}
