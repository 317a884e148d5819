package daemon

import (
	"context"

	"freshet/internal/control"
)

// StopRestored takes a source off its daemon, for a project that is being restored.
func StopRestored(ctx context.Context, tx control.Tx, source string) error {
	const stop = "update assignments set assigned = false, changed_by = 'the restore', changed_at = $2 where source = $1 and assigned"
	_, err := tx.Exec(ctx, stop, source, control.Now().UnixMicro())
	return err
}

// IsAssigned reports whether a source is on a daemon, which may itself be stopped.
func (d *Daemon) IsAssigned(source string) bool { return d.roster.roll().sources[source].On }
