package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

type options struct {
	workloads  []workload
	keys       []keyKind
	contenders []*contender

	rows, changes, singles, fileRows, bigFile, rounds int64
	copyRows, transactionRows                         int64
	bodySizes                                         []int64
	runs, tables                                      int
	seed                                              uint64

	peerLimit, readerPause, delayDuration time.Duration

	freshetPath, chdbDir, memory string
	settings                     string   // further lines of the project file
	sourceSettings               []string // of a PostgreSQL server that is followed
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "bulk,groupby,pgengine,single,delay,file,bigfile,reload,undo,feed,copy,catchup,transaction,tables", "workloads; churn is left out by default")
	keys := flags.String("keys", "int,text", "kinds of key; bulk, groupby, pgengine, file, feed, copy and catchup run with both, the others with int")
	systems := flags.String("systems", "freshet,rules,stack,soap,odp,onpostgres,mirror,postgres,history,indexed,replica,clickhouse,duckdb",
		"systems; mirror and replica follow PostgreSQL; rules, stack, soap, odp and onpostgres are variants of Freshet; history and indexed are postgres with a trigger")
	bodies := flags.String("bodies", "20000,200000", "bulk: records per body; each size gets its own runs")
	flags.Int64Var(&o.rows, "rows", 10_000_000, "rows in the store before the first run")
	flags.Int64Var(&o.fileRows, "filerows", 2_000_000, "file, reload, undo and feed: rows that are loaded")
	flags.Int64Var(&o.changes, "changes", 2_000_000, "bulk and catchup: changes per run")
	flags.Int64Var(&o.copyRows, "copyrows", 5_000_000, "copy: rows in the table")
	flags.Int64Var(&o.transactionRows, "txrows", 10_000_000, "transaction: rows that it updates")
	flags.IntVar(&o.tables, "tables", 200, "tables: how many")
	flags.Int64Var(&o.singles, "singles", 64_000, "single: pushes per run")
	flags.Int64Var(&o.bigFile, "big", 5_000_000_000, "bigfile: bytes in the file")
	flags.Int64Var(&o.rounds, "rounds", 20_000, "churn: replacements")
	flags.IntVar(&o.runs, "runs", 3, "runs per workload")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the data")
	flags.DurationVar(&o.peerLimit, "limit", 10*time.Second, "bulk: a peer gets no further bodies after this long; 0 for no limit")
	flags.DurationVar(&o.readerPause, "pause", time.Second, "bulk: the reader's pause between queries")
	flags.DurationVar(&o.delayDuration, "duration", 15*time.Second, "delay and tables: length of a run")
	flags.StringVar(&o.freshetPath, "freshet", "bin/freshet", "Freshet's binary")
	flags.StringVar(&o.memory, "memory", "", "Freshet's memory setting, such as 1GB; by default it has none")
	flags.StringVar(&o.chdbDir, "chdb", ".cache/chdb", "folder in which npm installed chdb")
	_ = flags.Parse(args) // exits on an error

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; lists are separated by commas", flags.Arg(0))
	case o.rows < 1 || o.changes < 1 || o.rounds < 1 || o.runs < 1 || o.copyRows < 1 || o.transactionRows < 1 || o.tables < 1:
		return o, errors.New("-rows, -changes, -rounds, -runs, -copyrows, -txrows and -tables must be at least 1")
	case o.fileRows < leastFileRows:
		return o, fmt.Errorf("-filerows must be at least %d", leastFileRows)
	case o.singles < singleClients:
		return o, fmt.Errorf("-singles must be at least %d, one for each client", singleClients)
	case o.delayDuration < delayTick:
		return o, fmt.Errorf("-duration must be at least %s", delayTick)
	}
	for text := range strings.SplitSeq(*bodies, ",") {
		size, err := strconv.ParseInt(text, 10, 64)
		if err != nil || size < 1 {
			return o, fmt.Errorf("-bodies: %q is not a number of records", text)
		}
		o.bodySizes = append(o.bodySizes, size)
	}

	var onlyErr, keysErr, systemsErr error
	o.workloads, onlyErr = choose("only", *only, allWorkloads(o.bodySizes), func(w workload) string { return w.name })
	o.keys, keysErr = choose("keys", *keys, []keyKind{intKeys, textKeys}, func(k keyKind) string { return string(k) })
	o.contenders, systemsErr = choose("systems", *systems, contenders, func(c *contender) string { return c.name })
	return o, errors.Join(onlyErr, keysErr, systemsErr)
}

// choose returns the items that a comma-separated list names, in the order of all.
func choose[T any](flagName, list string, all []T, nameOf func(T) string) ([]T, error) {
	wanted := strings.Split(list, ",")
	var known []string
	var chosen []T
	for _, item := range all {
		known = appendNew(known, nameOf(item))
		if slices.Contains(wanted, nameOf(item)) {
			chosen = append(chosen, item)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-%s: %q is not one of %s", flagName, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
