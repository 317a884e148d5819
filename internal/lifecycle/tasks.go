package lifecycle

import "context"

// Task is work in the background. It may be stopped at any moment, and goes on from its last commit when it runs again.
type Task struct {
	Name string // unique, and the same under every plan
	Uses []Object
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

// Start starts those of the tasks that are not running yet.
func (t *Tasks) Start(tasks []Task) {
	if t.running == nil {
		t.running = map[string]*started{}
	}
	for _, task := range tasks {
		if t.running[task.Name] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		one := &started{task.Uses, cancel, make(chan struct{})}
		t.running[task.Name] = one
		go func() {
			defer close(one.stopped)
			task.Run(ctx)
		}()
	}
}

// Stop stops the tasks that use a touched object, and waits for them.
func (t *Tasks) Stop(touched Set) {
	var stopping []*started
	for name, one := range t.running {
		if touched.Stops(one.uses) {
			one.cancel()
			delete(t.running, name)
			stopping = append(stopping, one)
		}
	}
	for _, one := range stopping {
		<-one.stopped
	}
}

// StopAll stops every task, and waits for them.
func (t *Tasks) StopAll() { t.Stop(Set{Settings: true}) }

// Stops reports whether a change stops a task that uses the objects.
func (s Set) Stops(uses []Object) bool { return s[Settings] || s.Meets(uses...) }
