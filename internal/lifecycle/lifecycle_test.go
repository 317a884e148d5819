package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const patience = time.Minute

var changingA = Set{Store("a"): true}

func enter(t *testing.T, g *Gate, use Object) (context.Context, func()) {
	t.Helper()
	ctx, leave, err := g.Enter(t.Context(), "call on "+string(use), []Object{use})
	if err != nil {
		t.Error(err)
	}
	return ctx, leave
}

func TestGateHoldsOnlyWhatIsTouched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		_, leaveOther := enter(t, &g, Store("b"))
		defer leaveOther()
		open, err := g.Close(t.Context(), changingA, patience, false)
		if err != nil {
			t.Fatal(err)
		}
		entered := make(chan Object, 3)
		for _, use := range []Object{Store("a"), Everything, Store("b")} {
			go func() {
				_, leave := enter(t, &g, use)
				entered <- use
				leave()
			}()
		}
		if synctest.Wait(); len(entered) != 1 || <-entered != Store("b") {
			t.Error("the calls that got past the closed gate are not just the one on b")
		}
		open()
		if synctest.Wait(); len(entered) != 2 {
			t.Errorf("%d held calls went on, want 2", len(entered))
		}
	})
}

func TestLongCallRefusesTheChangeAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		long, leave := enter(t, &g, Store("a"))
		defer leave()
		began, refused := time.Now(), make(chan error)
		go func() {
			_, err := g.Close(t.Context(), changingA, patience, false)
			refused <- err
		}()
		synctest.Wait()
		_, leaveShort := enter(t, &g, Store("a"))
		if leaveShort(); time.Since(began) > 0 {
			t.Error("a short call had to wait")
		}
		if err := <-refused; !strings.Contains(fmt.Sprint(err), "call on store/a; try again") || long.Err() != nil {
			t.Errorf("the change ended with %v, and the call with %v", err, long.Err())
		}
	})
}

func TestInterruptEndsOnlyTheCallsInTheWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		touched, leave := enter(t, &g, Store("a"))
		context.AfterFunc(touched, leave)
		other, leaveOther := enter(t, &g, Store("b"))
		defer leaveOther()
		_, err := g.Close(t.Context(), changingA, patience, true)
		if err != nil || !errors.Is(context.Cause(touched), ErrInterrupted) || other.Err() != nil {
			t.Errorf("the change ended with %v, and the calls with %v and %v", err, context.Cause(touched), other.Err())
		}
	})
}

func TestOnlyTouchedTasksStartAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running Tasks
		started := make(chan string, 8)
		tasks := func(edition string) (all []Task) {
			for _, name := range []string{"a", "b"} {
				all = append(all, Task{Name: name, Uses: []Object{Store(name)}, Run: func(ctx context.Context) {
					started <- name + edition
					<-ctx.Done()
				}})
			}
			return all
		}
		running.Run(tasks("1"))
		_, _ = <-started, <-started
		running.Stop(changingA)
		running.Run(tasks("2"))
		if running.Run(nil); len(started) != 1 || <-started != "a2" {
			t.Error("the tasks that started again are not just a")
		}
	})
}

func TestATaskHasBegunOnceItIsStarted(t *testing.T) {
	var tasks Tasks
	begun := 0
	task := Task{Name: "a", Begin: func() { begun++ }, Run: func(ctx context.Context) { <-ctx.Done() }}
	defer tasks.Run(nil)
	for range 2 {
		if tasks.Run([]Task{task}); begun != 1 {
			t.Errorf("it has begun %d times", begun)
		}
	}
}
