package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/sqltext"
)

// instance is a running DuckDB. It is a database in memory with the file attached, because Arrow views cannot be
// registered in a file.
type instance struct {
	pool   *sql.DB
	broken atomic.Bool // by a fatal error

	// These belong to whoever has the turn.
	writer        *sql.Conn
	views         arrowViews
	checkpointDue bool
	note          logNote
}

const startSettings = "?autoinstall_known_extensions=false&autoload_known_extensions=false" +
	"&allow_community_extensions=false&allow_persistent_secrets=false"

func openInstance(ctx context.Context, options Options) (*instance, error) {
	note := openLogNote(options.Path)
	in, err := startInstance(ctx, setupScript(options))
	if err != nil {
		note.close()
		return nil, fmt.Errorf("opening %s: %w", cmp.Or(options.Path, "DuckDB"), explainOpening(err))
	}
	in.note = note
	return in, nil
}

func startInstance(ctx context.Context, setup string) (*instance, error) {
	in := &instance{}
	connector, err := duckdb.NewConnector(startSettings, func(conn driver.ExecerContext) error {
		script := "use warehouse"
		if in.writer == nil { // the first connection, which becomes the writer
			script = setup
		}
		_, err := conn.ExecContext(context.Background(), script, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	in.pool = sql.OpenDB(directConnector{connector})
	in.pool.SetMaxIdleConns(8)
	if in.writer, err = in.pool.Conn(ctx); err != nil {
		return nil, errors.Join(err, in.pool.Close())
	}
	return in, nil
}

func setupScript(options Options) string {
	file, spill := ":memory:", ""
	if options.Path != "" {
		file, spill = options.Path, options.Path+".tmp"
	}
	var script []string
	if options.Memory > 0 {
		script = append(script, fmt.Sprintf("set memory_limit = '%d bytes'", options.Memory),
			// Joins, sorts and groupings plan as if all memory were theirs, but some of it is held by what cannot spill.
			fmt.Sprintf("set session operator_memory_limit = '%d bytes'", options.Memory/2))
	}
	return strings.Join(append(script,
		"set temp_directory = "+sqltext.String(spill),
		"set global TimeZone = "+sqltext.String(options.Zone.String()),
		"set global Calendar = 'gregorian'",   // the default follows the machine's locale
		"set checkpoint_threshold = '1000TB'", // see checkpoint.go
		// Large commits leave half-full row groups. Merging them all would hold up the writers for seconds.
		"set max_vacuum_tasks = 2",
		"attach "+sqltext.String(file)+" as warehouse (type duckdb)",
		"use warehouse",
		"set session preserve_insertion_order = false",
		"set allowed_directories = ["+sqltext.String(file+scrubSuffix)+"]",
		"set allowed_configs = ['TimeZone']", // for warehouse.InZone
		"set enable_external_access = false",
		"set lock_configuration = true",
	), "; ")
}

// notice looks at every error that DuckDB returns, for one that it does not recover from.
func (in *instance) notice(err error) error {
	if isFatal(err) {
		in.broken.Store(true)
	}
	return explain(err)
}

// restore runs a statement that returns the writer to its usual state, so it cannot be cancelled. After a failure that
// state is unknown, and the instance is given up.
func (in *instance) restore(statement string) error {
	_, err := in.writer.ExecContext(context.Background(), statement)
	if err != nil {
		in.broken.Store(true)
	}
	return err
}

func (in *instance) close() error {
	defer in.views.release()
	in.note.close()
	return errors.Join(in.writer.Close(), in.pool.Close())
}
