// Package files stages the records that come in files: one closed request for each file, and each file once.
//
// A file is decoded into a staging.Draft. The commit that makes a request of the draft also notes the file as loaded,
// so a crash at any point leaves both or neither.
package files

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/staging"
)

// Loader loads files into one source, one load at a time. The source may be one that is pushed to.
type Loader struct {
	staging  *staging.Staging
	source   staging.Source
	layout   *format.Layout
	settings project.Files
	dir      string // the project's
	secret   []byte

	turn     *semaphore.Weighted
	mutex    sync.Mutex
	obstacle error // see noteObstacle
}

// NewLoader makes a source's loader. Settings are nil for a source that is pushed to. The secret keys the digests of
// files, which may hold masked values.
func NewLoader(log *staging.Staging, source staging.Source, layout *format.Layout, settings *project.Files, dir string, secret []byte) *Loader {
	l := &Loader{staging: log, source: source, layout: layout, dir: realPath(dir), secret: secret, turn: semaphore.NewWeighted(1)}
	if settings != nil {
		l.settings = *settings
	}
	return l
}

// Options say how to load.
type Options struct {
	Again bool // also what has been loaded before
	Full  bool // the file has all that the source holds; it implies Again
	// Progress is told how far the reading of a file has come. It may be nil.
	Progress func(file string, done, size int64)

	unattended bool // a file that has been refused is not read again until it changes
}

// Outcome is what became of one file.
type Outcome struct {
	File      string
	Request   int64
	Duplicate bool // it was loaded as that request before, and was left alone now
}

// Load loads the files with these paths, or without any those that the source's path matches, in the order of their
// names. It stops at the first that it cannot load, and then gives what it has done together with the error.
func (l *Loader) Load(ctx context.Context, paths []string, options Options) (outcomes []Outcome, err error) {
	// What the watcher loads while this load waits for its turn is reported as this load's.
	before, err := l.staging.NewestRequest(ctx, l.source.Name)
	if err != nil {
		return nil, err
	}
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.turn.Release(1)
	outcomes, err = l.loadAll(ctx, paths, options)
	if len(paths) == 0 && !options.Full && ctx.Err() == nil && !errors.Is(err, errNoFile) {
		if l.noteObstacle(err) && err != nil && options.unattended && !errors.Is(err, errBeingWritten) {
			slog.Error("a file cannot be loaded; see freshet status", "source", l.source.Name, "error", err)
		}
	}
	for i := range outcomes {
		outcomes[i].Duplicate = outcomes[i].Request <= before.Number
	}
	return slices.DeleteFunc(outcomes, func(o Outcome) bool { return o.Duplicate && len(paths) == 0 }), err
}

func (l *Loader) loadAll(ctx context.Context, paths []string, options Options) (outcomes []Outcome, _ error) {
	chosen, err := l.choose(paths, options)
	if err != nil {
		return nil, err
	}
	known, err := l.recall(ctx, l.staging.Reader(), "")
	if err != nil {
		return nil, err
	}
	quiet := foundQuiet
	if len(paths) > 0 {
		quiet = NamedQuiet
	}
	options.Again = options.Again || options.Full
	isDue := func(c candidate) bool { return options.Again || c.stamp != known[c.name].stamp }
	for i, c := range chosen {
		outcome := Outcome{c.name, known[c.name].request, true}
		if isDue(c) {
			if outcome, err = l.loadPath(ctx, c, known[c.name], quiet, options); err != nil {
				behind := slices.DeleteFunc(chosen[i+1:], func(c candidate) bool { return !isDue(c) })
				return outcomes, &refusal{c, err, len(behind)}
			}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func (l *Loader) loadPath(ctx context.Context, c candidate, known version, quiet time.Duration, options Options) (_ Outcome, err error) {
	if cause := l.knownToBeBad(c); cause != nil && options.unattended {
		return Outcome{}, cause
	}
	file, err := Open(ctx, c.path, c.name, quiet)
	if err != nil {
		return Outcome{}, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return l.load(ctx, input{c.name, file.stamp, file.Content(), file.Unchanged}, known, options)
}

// LoadCopy loads the content of a file that has been sent from elsewhere. The path is the one that it has there.
func (l *Loader) LoadCopy(ctx context.Context, path string, content *io.SectionReader, options Options) ([]Outcome, error) {
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.turn.Release(1)
	name := l.nameOfCopy(path)
	known, err := l.recall(ctx, l.staging.Reader(), name)
	if err != nil {
		return nil, err
	}
	options.Again = options.Again || options.Full
	outcome, err := l.load(ctx, input{name, "sent", content, func() error { return nil }}, known[name], options)
	if err != nil {
		return nil, err
	}
	return []Outcome{outcome}, nil
}

var errNoFile = errors.New("no file matches")

// choose gives the files of a load, in order.
func (l *Loader) choose(paths []string, options Options) ([]candidate, error) {
	switch {
	case options.Full && len(paths) > 1:
		return nil, problem.New(problem.Invalid, "a full load takes one file, which has all that the source holds, and not %d", len(paths))
	case len(paths) > 0:
		return l.named(paths)
	case !l.HasPath():
		return nil, problem.New(problem.Invalid, "source %q has no path to look in; name the files: freshet load %[1]s FILE…", l.source.Name)
	}
	found, err := l.matches()
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0 && l.settings.IfEmpty == project.EmptyFails && !options.unattended:
		return nil, problem.New(problem.NotFound, "%w %s, and source %q has if_empty: fail", errNoFile, l.shownPattern(), l.source.Name)
	case len(found) > 1 && options.Full:
		slices.Reverse(found) // of those that are equally new, the last by name
		return []candidate{slices.MaxFunc(found, func(a, b candidate) int { return a.modified.Compare(b.modified) })}, nil
	default:
		return found, nil
	}
}
