package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const rowsPerTable = 1000

var tablesWorkload = workload{
	name: "tables", title: "Many tables, each with one transaction a second", lowerIsBetter: true,
	subject: mirrorContender, peers: []peer{{replicaContender, "", 0}}, fromEmpty: true, intKeysOnly: true, once: true,
	run: runTables,
}

// A drop is one transaction of the trickle. It updates one row of a table.
type drop struct {
	table, seq  int
	committedAt time.Time
}

func runTables(ctx context.Context, s *store) ([]figure, error) {
	r, tables := s.system.(*replication), s.opts.tables
	var definitions, rows string
	var sums []string
	for i := range tables {
		definitions += fmt.Sprintf("create table t%d (id bigint primary key, seq bigint, note text);", i)
		rows += fmt.Sprintf("insert into t%d select i, 0, md5(i::text) from generate_series(1, %d) i;", i, rowsPerTable)
		sums = append(sums, fmt.Sprintf("select count(*) + coalesce(sum(seq), 0) as total from t%d", i))
	}
	total := "select " + asBigint("sum(total)") + " from (" + strings.Join(sums, " union all ") + ") totals"
	if err := r.source.exec(ctx, definitions+rows); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := r.Follow(ctx, r.source, definitions); err != nil {
		return nil, err
	} else if err := r.await(ctx, total, fmt.Sprint(tables*rowsPerTable)); err != nil {
		return nil, err
	}
	copying := time.Since(began)

	const sampleEvery = 23
	var delays []float64
	pause := time.Second / time.Duration(tables)
	count := int(s.opts.delayDuration/pause) + 1
	samples := make(chan drop, count)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(samples)
		for seq, start := 0, time.Now(); seq < count && err == nil; seq++ {
			if err = sleep(groupCtx, time.Until(start.Add(time.Duration(seq)*pause))); err == nil {
				err = r.source.exec(groupCtx, fmt.Sprintf("update t%d set seq = %d where id = %d", seq%tables, seq+1, seq/tables%rowsPerTable+1))
			}
			if seq%sampleEvery == 0 {
				samples <- drop{seq % tables, seq + 1, time.Now()}
			}
		}
		return err
	})
	group.Go(func() error {
		for d := range samples {
			if err := r.awaitEvery(groupCtx, pollPause, fmt.Sprintf("select count(*) from t%d where seq = %d", d.table, d.seq), "1"); err != nil {
				return err
			}
			delays = append(delays, milliseconds(time.Since(d.committedAt)))
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	want, err := r.source.Query(ctx, total)
	if err == nil {
		err = r.await(ctx, total, want.value())
	}
	return []figure{
		{"p99 from commit, ms", percentile(delays, 99)}, {"p50 from commit, ms", percentile(delays, 50)},
		{"seconds for the first copy", copying.Seconds()}, {"tables", float64(tables)},
	}, err
}
