// Command bench measures Freshet, as a black box, beside PostgreSQL, ClickHouse and DuckDB.
//
// The systems take turns, so that each has the machine to itself: one is started and preloaded, runs every workload
// that applies to it, and is removed. Progress goes to standard error, and a Markdown report to standard output.
//
// To add a workload, see workload.go; to add a system, system.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// stepTimeout bounds a preload or one run, so that a system that hangs fails.
const stepTimeout = 15 * time.Minute

func main() {
	log.SetFlags(log.Ltime)
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err = run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints whatever was measured, even after a failure or an interruption.
func run(ctx context.Context, opts options) error {
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	results := newReport(machine, opts)
	defer func() { fmt.Print(results.markdown()) }()

	var failures []error
	for _, keys := range opts.keys {
		for _, c := range opts.contenders {
			err := compete(ctx, c, keys, opts, results)
			switch {
			case ctx.Err() != nil:
				results.remark("Interrupted.")
				return context.Cause(ctx)
			case errors.As(err, new(notInstalledError)):
				results.remark(fmt.Sprintf("Skipped %s: %v.", c.title, err))
			case err != nil:
				results.remark(fmt.Sprintf("**%s failed** with %s keys, so some of its figures are missing.", c.title, keys))
				failures = append(failures, fmt.Errorf("%s, %s keys: %w", c.title, keys, err))
			}
		}
	}
	return errors.Join(failures...)
}

// compete takes one system through its workloads. One that fails does not cost the others their turn.
func compete(ctx context.Context, c *contender, keys keyKind, opts options, results *report) error {
	chosen := slices.DeleteFunc(slices.Clone(opts.workloads), func(w workload) bool { return !w.appliesTo(c, keys) })
	var failures []error
	for len(chosen) > 0 && ctx.Err() == nil {
		w := chosen[0]
		var err error
		if w.fromEmpty {
			chosen = chosen[1:]
			if err = competeFromEmpty(ctx, c, keys, w, opts, results); err != nil {
				err = fmt.Errorf("%s: %w", w.name, err)
			}
		} else {
			chosen, err = competePreloaded(ctx, c, keys, chosen, opts, results)
		}
		if errors.As(err, new(notInstalledError)) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func competeFromEmpty(ctx context.Context, c *contender, keys keyKind, w workload, opts options, results *report) error {
	opts.rows = opts.fileRows
	if w.adjust != nil {
		w.adjust(&opts)
	}
	measured := entry{contender: c}
	for len(measured.runs) == 0 || len(measured.runs) < opts.runs && !w.once {
		s, err := openStore(ctx, c, dataset{keys: keys, rows: opts.rows, seed: opts.seed}, opts)
		if err != nil {
			return err
		}
		figures, err := w.runOnce(ctx, s)
		measured.runs, measured.note = append(measured.runs, figures), s.takePeaks()
		if err := errors.Join(err, s.close()); err != nil {
			return err
		}
		log.Printf("%s, %s keys, %s: %v %s", c.title, keys, w.name, figures, measured.note)
	}
	results.add(w, keys, measured)
	return nil
}

// competePreloaded runs the workloads that share a store one after another, and gives those that are left. A failure
// leaves the rows in doubt, so the ones after it are left too, for a new store.
func competePreloaded(ctx context.Context, c *contender, keys keyKind, chosen []workload, opts options, results *report) (left []workload, err error) {
	left = slices.DeleteFunc(slices.Clone(chosen), func(w workload) bool { return !w.fromEmpty })
	shared := slices.DeleteFunc(slices.Clone(chosen), func(w workload) bool { return w.fromEmpty })
	s, err := openStore(ctx, c, dataset{keys: keys, rows: opts.rows, seed: opts.seed}, opts)
	if err != nil {
		return left, err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	version, err := s.system.Version(ctx)
	if err != nil {
		return left, err
	}
	results.remark(fmt.Sprintf("%s: %s", c.title, version))

	began := time.Now()
	if err := s.preload(ctx); err != nil {
		return left, fmt.Errorf("preload: %w", err)
	}
	log.Printf("%s, %s keys: preloaded in %.1f s. %s", c.title, keys, time.Since(began).Seconds(), s.takePeaks())

	for i, w := range shared {
		measured := entry{contender: c}
		for range opts.runs {
			figures, err := w.runOnce(ctx, s)
			if err != nil {
				return slices.Concat(shared[i+1:], left), fmt.Errorf("%s: %w", w.name, err)
			}
			log.Printf("%s, %s keys, %s: %v", c.title, keys, w.name, figures)
			measured.runs = append(measured.runs, figures)
		}
		measured.note = s.takePeaks()
		results.add(w, keys, measured)
	}
	return left, nil
}
