package main

import (
	"context"
	"time"
)

var groupByWorkload = workload{
	name:          "groupby",
	title:         "GROUP BY right after the load",
	peers:         []peer{{postgresContender, "", 10}, {clickHouseContender, "FINAL", 4}},
	lowerIsBetter: true,
	run:           runGroupBy,
}

func runGroupBy(ctx context.Context, s *store) ([]figure, error) {
	if onlyPreloaded := s.ledger.next == s.data.rows; onlyPreloaded {
		if _, err := runBulk(ctx, s, s.opts.bodySizes[0]); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	got, err := s.system.Query(ctx, s.dialect.groupBy())
	elapsed := time.Since(began)
	if err != nil {
		return nil, err
	}
	return []figure{
		{"ms", milliseconds(elapsed)},
		{"rows in the store", float64(s.data.rowsAfter(s.ledger.next))},
	}, got.mustEqual(s.ledger.groupBy())
}
