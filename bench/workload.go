package main

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// A workload is one table of the report.
type workload struct {
	name          string // in -only
	title         string
	subject       *contender // that is compared with the peers; nil for Freshet with pushes
	peers         []peer
	intKeysOnly   bool
	lowerIsBetter bool
	// fromEmpty gives each run a system of its own, with no rows, and with the options as adjust leaves them.
	fromEmpty bool
	adjust    func(*options)
	once      bool // it takes too long to be repeated
	unhurried bool // and may take longer than a step
	// run measures once, and leaves the store's ledger up to date. Its first figure is the one that is compared.
	run func(context.Context, *store) ([]figure, error)
}

// A peer is a system that Freshet is compared with in a workload.
type peer struct {
	*contender
	method string
	// required is how many times better Freshet must be, or for a variant of Freshet, the share of its speed that the
	// variant must keep. It is 0 for a peer that is only shown.
	required float64
}

func (c *contender) isVariant() bool {
	return slices.Contains([]*contender{rulesContender, stackContender, soapContender, odpContender, onPostgresContender}, c)
}

// allWorkloads lists the workloads in the order in which they run on a store.
func allWorkloads(bodySizes []int64) []workload {
	all := []workload{bulkWorkload(bodySizes[0]), groupByWorkload}
	all[0].peers = append(all[0].peers,
		peer{rulesContender, "(a lookup, checks, 1% bad)", 0.5}, peer{stackContender, "", 0.5},
		peer{soapContender, "", 0.25}, peer{odpContender, "(one delta in pages)", 0.25})
	for _, size := range bodySizes[1:] {
		all = append(all, bulkWorkload(size))
	}
	for _, size := range bodySizes {
		all = append(all, engineWorkload(size))
	}
	return append(all, singleWorkload, catchUpWorkload, delayWorkload, fileWorkload, bigFileWorkload, reloadWorkload, undoWorkload, feedWorkload,
		churnWorkload, copyWorkload, transactionWorkload, tablesWorkload)
}

func (w workload) appliesTo(c *contender, keys keyKind) bool {
	_, isPeer := w.peer(c)
	return (isPeer || c == w.ours()) && (keys == intKeys || !w.intKeysOnly && (c == w.ours() || !c.isVariant()))
}

func (w workload) ours() *contender { return cmp.Or(w.subject, freshetContender) }

func (w workload) peer(c *contender) (peer, bool) {
	i := slices.IndexFunc(w.peers, func(p peer) bool { return p.contender == c })
	if i < 0 {
		return peer{}, false
	}
	return w.peers[i], true
}

func (w workload) runOnce(ctx context.Context, s *store) ([]figure, error) {
	timeout := stepTimeout
	if w.unhurried {
		timeout *= 4
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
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
