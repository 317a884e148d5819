package main

import (
	"context"
	"slices"
	"time"
)

// A workload is one table of the report.
type workload struct {
	name          string // in -only
	title         string
	peers         []peer
	intKeysOnly   bool
	lowerIsBetter bool
	// run measures once, and leaves the store's ledger up to date. Its first figure is the one that is compared.
	run func(context.Context, *store) ([]figure, error)
}

// A peer is a system that Freshet is compared with in a workload.
type peer struct {
	*contender
	method   string
	required float64 // Freshet must be this many times better; 0 if it is only shown
}

// allWorkloads lists the workloads in the order in which they run on a store. The delay comes last, because it leaves
// PostgreSQL with a replica to feed.
func allWorkloads(bodySizes []int64) []workload {
	all := []workload{bulkWorkload(bodySizes[0]), groupByWorkload}
	for _, size := range bodySizes[1:] {
		all = append(all, bulkWorkload(size))
	}
	return append(all, singleWorkload, delayWorkload)
}

func (w workload) appliesTo(c *contender, keys keyKind) bool {
	_, isPeer := w.peer(c)
	return (isPeer || c == freshetContender) && (keys == intKeys || !w.intKeysOnly)
}

func (w workload) peer(c *contender) (peer, bool) {
	i := slices.IndexFunc(w.peers, func(p peer) bool { return p.contender == c })
	if i < 0 {
		return peer{}, false
	}
	return w.peers[i], true
}

func (w workload) runOnce(ctx context.Context, s *store) ([]figure, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return w.run(ctx, s)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
