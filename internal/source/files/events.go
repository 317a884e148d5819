package files

import (
	"log/slog"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// Events passes the file system's events to the watches that they concern. All watches share one, since a user may
// have only so many queues of events. The zero value is ready, and holds nothing while there is no watch.
type Events struct {
	mutex   sync.Mutex
	watches map[*watch]bool
	queue   *fsnotify.Watcher // nil if the system gives none
}

// join gives the queue in which the watch names its folders, or nil.
func (e *Events) join(w *watch) *fsnotify.Watcher {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.watches) == 0 {
		e.watches = map[*watch]bool{}
		var err error
		if e.queue, err = fsnotify.NewWatcher(); err != nil {
			slog.Warn("folders cannot be watched, so they are only looked at now and then", "every", rescan, "error", err)
		} else {
			go e.dispatch(e.queue)
		}
	}
	e.watches[w] = true
	return e.queue
}

func (e *Events) leave(w *watch) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if delete(e.watches, w); len(e.watches) == 0 && e.queue != nil {
		_ = e.queue.Close() // nothing is lost with it
	}
}

// dispatch runs until the queue is closed.
func (e *Events) dispatch(queue *fsnotify.Watcher) {
	for open := true; open; {
		var event fsnotify.Event
		select {
		case event, open = <-queue.Events:
		case _, open = <-queue.Errors: // some events were dropped, which could be anyone's
		}
		e.mutex.Lock()
		for w := range e.watches {
			if event.Name == "" || w.concerns(event.Name) {
				select {
				case w.wake <- struct{}{}:
				default:
				}
			}
		}
		e.mutex.Unlock()
	}
}
