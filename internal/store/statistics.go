package store

import (
	"context"
	"fmt"
	"math/bits"
)

// analyzeGrown samples the table each time that its rows have doubled. PostgreSQL would get to it only a minute later,
// and until then takes the current rows for a few, which it reads through the index, in one process.
func (a *activation) analyzeGrown(ctx context.Context, was State) error {
	const fewest = 10_000
	rows := was.Rows
	for _, counts := range a.counts {
		rows += counts.Inserted
	}
	if a.Analyze == "" || bits.Len64(uint64(rows/fewest)) == bits.Len64(uint64(was.Rows/fewest)) {
		return nil
	}
	_, err := a.tx.Exec(ctx, fmt.Sprintf(a.Analyze, a.Table()))
	return err
}
