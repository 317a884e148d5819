package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"path/filepath"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
)

const (
	duckDBSettings = "?checkpoint_threshold=512MB&autoinstall_known_extensions=false"

	duckDBIncoming = `read_json(%s, format = 'newline_delimited', columns = {%s})`
	duckDBMerge    = `
		merge into bookings
		using (select distinct on (id) * from %s order by id, seq desc) as excluded using (id)
		when matched then update set %s
		when not matched then insert`
)

// duckDB runs inside the benchmark's own process.
type duckDB struct {
	visibleOnCommit
	db       *sql.DB
	data     dataset
	file     bodyFile
	incoming string // the records in the file, as a table
}

func startDuckDB(_ context.Context, dir string, data dataset, _ options) (system, error) {
	db, err := sql.Open("duckdb", filepath.Join(dir, "peer.duckdb")+duckDBSettings)
	if err != nil {
		return nil, err
	}
	d := &duckDB{db: db, data: data, file: newBodyFile(dir)}
	d.incoming = fmt.Sprintf(duckDBIncoming, d.file.literal(), joinColumns(data.columns(), "{name}: '{type}'", ", "))
	return d, nil
}

func (d *duckDB) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	// No primary key: MERGE joins by hash either way, and would have the index to maintain.
	if _, err := d.db.ExecContext(ctx, fmt.Sprintf("create table bookings (%s)", d.data.columnDefinitions())); err != nil {
		return err
	}
	err := pushAll(ctx, bodies, func(ctx context.Context, body []byte) error {
		return d.execOver(ctx, body, "insert into bookings from "+d.incoming)
	})
	if err != nil {
		return err
	}
	_, err = d.db.ExecContext(ctx, "checkpoint")
	return err
}

func (d *duckDB) Push(ctx context.Context, body []byte) error {
	return d.execOver(ctx, body, fmt.Sprintf(duckDBMerge, d.incoming, d.data.assignments()))
}

func (d *duckDB) execOver(ctx context.Context, body []byte, statement string) error {
	return d.file.holding(body, func() error {
		_, err := d.db.ExecContext(ctx, statement)
		return err
	})
}

func (d *duckDB) Query(ctx context.Context, query string) (answer, error) {
	rows, err := d.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // rows.Err reports what went wrong
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var result answer
	for rows.Next() {
		row, targets := make([]string, len(names)), make([]any, len(names))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

func (d *duckDB) Version(ctx context.Context) (string, error) {
	version, err := d.Query(ctx, "select version()")
	return version.value(), err
}

func (d *duckDB) Close() error {
	_, err := d.db.Exec("pragma disable_checkpoint_on_shutdown") // its data is thrown away
	return errors.Join(err, d.db.Close())
}
