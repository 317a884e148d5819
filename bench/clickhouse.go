package main

import (
	"context"
	_ "embed"
	"fmt"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"freshet/internal/testpg/child"
)

const chdbPackage = "chdb@3.4.0"

//go:embed clickhouse.cjs
var clickHouseServer string

// Without the three settings, neither an acknowledged insert nor the merge that replaces it survives a power cut.
const clickHouseCreate = `
	create table bookings (%s) engine = ReplacingMergeTree(seq) order by id
	settings fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1`

// Reading a file is far faster than chdb's insert method, and small chunks let one body be parsed on several cores.
const clickHouseInsert = `
	insert into bookings from infile %s
	settings async_insert = 0, min_chunk_bytes_for_parallel_parsing = 500000 format JSONEachRow`

type clickHouse struct {
	visibleOnCommit
	data    dataset
	file    bodyFile
	api     endpoint
	process *child.Process
}

func startClickHouse(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	module, err := filepath.Abs(filepath.Join(opts.chdbDir, "node_modules", "chdb"))
	if err != nil {
		return nil, err
	}
	_, nodeErr := exec.LookPath("node")
	if _, err := os.Stat(module); err != nil || nodeErr != nil {
		return nil, notInstalledError{fmt.Errorf("it needs Node.js and `npm install --prefix %s %s`", opts.chdbDir, chdbPackage)}
	}
	c := &clickHouse{data: data, file: newBodyFile(dir), api: newEndpoint("unix", filepath.Join(dir, "socket"), "")}
	cmd := exec.Command("node", "--eval", clickHouseServer, module, filepath.Join(dir, "data"), c.api.address)
	cmd.Env = append(os.Environ(), "TZ=UTC")
	if c.process, err = child.Start(ctx, cmd, filepath.Join(dir, "log"), c.api.ready); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *clickHouse) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	columns := strings.Replace(c.data.columnDefinitions(), "agency text", "agency LowCardinality(String)", 1)
	if _, err := c.Query(ctx, fmt.Sprintf(clickHouseCreate, columns)); err != nil {
		return err
	}
	if err := pushAll(ctx, bodies, c.Push); err != nil {
		return err
	}
	_, err := c.Query(ctx, "optimize table bookings final") // so that no run pays for the preload's merges
	return err
}

func (c *clickHouse) Push(ctx context.Context, body []byte) error {
	return c.file.holding(body, func() error {
		_, err := c.Query(ctx, fmt.Sprintf(clickHouseInsert, c.file.literal()))
		return err
	})
}

func (c *clickHouse) Query(ctx context.Context, sql string) (answer, error) {
	response, err := c.api.call(ctx, http.MethodPost, "/query", "text/plain", []byte(sql))
	var rows answer
	for line := range strings.Lines(string(response)) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows, c.process.Explain(err)
}

func (c *clickHouse) Version(ctx context.Context) (string, error) {
	version, err := c.Query(ctx, "select version()")
	return version.value() + ", embedded by chdb", err
}

func (c *clickHouse) Close() error {
	c.process.Kill() // its data is thrown away
	return nil
}
