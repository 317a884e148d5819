package lifecycle

import (
	"context"
	"slices"
)

// Task is work in the background. It may be stopped at any moment, and goes on from its last commit when it runs again.
type Task struct {
	Name string // unique, and the same under every plan
	Uses []Object
	// Begin, if there is one, is done before the caller of Tasks.Run goes on. Run may start any time later.
	Begin func()
	// Run works until the context ends.
	Run func(context.Context)
}

// Tasks is the tasks that are running. It is for one goroutine at a time, and the zero value has none.
type Tasks struct{ running map[string]*started }

type started struct {
	uses    []Object
	cancel  context.CancelFunc
	stopped chan struct{}
}

// Run starts those of the tasks that are not running yet, and stops any that is not among them.
func (t *Tasks) Run(tasks []Task) {
	t.stop(func(name string, _ []Object) bool {
		return !slices.ContainsFunc(tasks, func(task Task) bool { return task.Name == name })
	})
	if t.running == nil {
		t.running = map[string]*started{}
	}
	for _, task := range tasks {
		if t.running[task.Name] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		one := &started{task.Uses, cancel, make(chan struct{})}
		if t.running[task.Name] = one; task.Begin != nil {
			task.Begin()
		}
		go func() {
			defer close(one.stopped)
			task.Run(ctx)
		}()
	}
}

// Stop stops the tasks that use a touched object, and waits for them.
func (t *Tasks) Stop(touched Set) {
	t.stop(func(_ string, uses []Object) bool { return touched.Stops(uses) })
}

func (t *Tasks) stop(chosen func(name string, uses []Object) bool) {
	var stopping []*started
	for name, one := range t.running {
		if chosen(name, one.uses) {
			one.cancel()
			delete(t.running, name)
			stopping = append(stopping, one)
		}
	}
	for _, one := range stopping {
		<-one.stopped
	}
}

// Stops reports whether a change stops a task that uses the objects.
func (s Set) Stops(uses []Object) bool { return s[Settings] || s.Meets(uses...) }
