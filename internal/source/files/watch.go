package files

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"freshet/internal/staging"
)

const (
	// rescan is for what sends no events, such as a network file system.
	rescan = 10 * time.Second
	// breather lets the events of one copy come together, and is the pause between looks at a file that is being written.
	breather = 200 * time.Millisecond
)

// HasPath reports whether there is anything to watch.
func (l *Loader) HasPath() bool { return l.settings.Path.Value != "" }

// Watch loads the files that the source's path matches, as they come, until the context ends. When enough is closed, it
// finishes the files in hand first.
func (l *Loader) Watch(ctx context.Context, enough <-chan struct{}, events *Events) {
	w := &watch{Loader: l, wake: make(chan struct{}, 1), enough: enough}
	defer events.leave(w)
	defer l.forgetPassingObstacle()
	w.run(ctx, events.join(w))
}

// Look is one round of Watch. A file that it cannot load becomes the Obstacle.
func (l *Loader) Look(ctx context.Context) ([]Outcome, error) {
	return l.Load(ctx, nil, Options{unattended: true})
}

type watch struct {
	*Loader
	wake   chan struct{}
	enough <-chan struct{}
}

// concerns reports whether a path is in the source's folder, or on the way to it.
func (w *watch) concerns(path string) bool {
	folder, _ := w.pattern()
	within := func(inner, outer string) bool {
		relative, err := filepath.Rel(outer, inner)
		return err == nil && filepath.IsLocal(relative)
	}
	return within(path, folder) || within(folder, path)
}

func (w *watch) run(ctx context.Context, events *fsnotify.Watcher) {
	for ctx.Err() == nil {
		began := time.Now()
		if events != nil {
			w.subscribe(events)
		}
		outcomes, err := w.Look(ctx)
		for _, outcome := range outcomes {
			slog.Info("a file has been staged", "file", outcome.File, "request", staging.RequestID(w.source.Name, outcome.Request))
		}
		pause := rescan
		if errors.Is(err, errBeingWritten) {
			pause = 0 // closing a file sends no event
		} else if len(outcomes) == 0 {
			// Looking in vain takes a small share of the time, however many files the folder keeps.
			pause = min(max(rescan, 200*time.Since(began)), 30*rescan)
		}
		select {
		case <-w.wake:
		case <-time.After(pause):
		case <-w.enough:
		case <-ctx.Done():
		}
		select {
		case <-time.After(breather):
		case <-w.enough:
			return
		case <-ctx.Done():
		}
	}
}

// subscribe asks for the events of the folders in which files can match. For one that is not there yet, it asks for
// those of the nearest that is. Whatever fails here is made up for by the next rescan.
func (w *watch) subscribe(events *fsnotify.Watcher) {
	folder, rest := w.pattern()
	for nearest := folder; events.Add(nearest) != nil && nearest != filepath.Dir(nearest); {
		nearest = filepath.Dir(nearest)
	}
	if !strings.Contains(rest, "/") && !strings.Contains(rest, "**") {
		return
	}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir() || path == ".":
			return nil
		case temporary.MatchString(path):
			return fs.SkipDir
		default:
			return events.Add(filepath.Join(folder, path))
		}
	})
}
