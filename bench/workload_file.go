package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A fileLoader can take part in the workloads that start from a CSV file with a header.
type fileLoader interface {
	// LoadFile fills the empty, keyed table, and returns once the rows are durable and queries see them.
	LoadFile(ctx context.Context, path string) error
}

var (
	fileWorkload = workload{
		name: "file", title: "Loading a CSV file, until queryable", fromEmpty: true,
		peers: []peer{{postgresContender, "COPY into a keyed table", 2}},
		run:   runFile,
	}
	bigFileWorkload = workload{
		name: "bigfile", title: "Loading a large CSV file with memory: 1GB", fromEmpty: true, intKeysOnly: true, once: true,
		adjust: func(opts *options) {
			const bytesPerLine = 84 // at least
			opts.memory, opts.rows = "1GB", opts.bigFile/bytesPerLine+1
		},
		run: runFile,
	}
	reloadWorkload = workload{
		name: "reload", title: "A full reload in which 1% of the rows have changed", fromEmpty: true, intKeysOnly: true, once: true,
		run: runReload,
	}
)

// writeCSV writes records to a file in the store's folder, each as change leaves it.
func (s *store) writeCSV(records span, change func(*record)) (path string, size int64, _ error) {
	path = filepath.Join(s.dir, "bookings.csv")
	file, err := os.Create(path)
	if err != nil {
		return "", 0, err
	}
	out, line := bufio.NewWriterSize(file, 1<<20), []byte(joinColumns(s.data.columns(), "{name}", ",")+"\n")
	for seq := records.first; seq <= records.end; seq++ {
		written, _ := out.Write(line) // Flush reports it
		r := s.data.record(seq)
		change(&r)
		size, line = size+int64(written), appendCSV(line[:0], s.data.keys, r)
	}
	// A file that is still being flushed would slow whoever syncs next, and one just written would be waited for.
	past := time.Now().Add(-time.Minute)
	return path, size, errors.Join(out.Flush(), file.Sync(), file.Close(), os.Chtimes(path, past, past))
}

func unchanged(*record) {}

func runFile(ctx context.Context, s *store) ([]figure, error) {
	records := s.upcoming(s.data.rows)
	path, size, err := s.writeCSV(records, unchanged)
	if err != nil {
		return nil, err
	}
	figures, err := s.timeUntilRight(ctx, records, func(ctx context.Context) error { return s.system.(fileLoader).LoadFile(ctx, path) })
	return append(figures, figure{"MB in the file", float64(size) / 1e6}), err
}

func runReload(ctx context.Context, s *store) ([]figure, error) {
	const every = 100
	f, records := s.system.(*freshet), s.upcoming(s.data.rows)
	if _, err := runFile(ctx, s); err != nil {
		return nil, err
	}
	path, _, err := s.writeCSV(records, func(r *record) {
		if r.row%every == 0 {
			r.quantity += marked
		}
	})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := f.command(ctx, "load", "web", path, "--full"); err != nil {
		return nil, err
	}
	took, changed := time.Since(began), (records.count()+every-1)/every
	got, err := f.Query(ctx, fmt.Sprintf("select count(*), count(*) filter (where quantity >= %d) from history.bookings", marked))
	if err == nil {
		err = got.mustEqual(answer{{fmt.Sprint(records.count() + changed), fmt.Sprint(changed)}})
	}
	return []figure{{"records/s", float64(records.count()) / took.Seconds()}, {"seconds", took.Seconds()}, {"versions written", float64(changed)}}, err
}
