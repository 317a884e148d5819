package chain

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"freshet/internal/control"
)

func steps(list string) string { return "  c: {steps: [" + list + "]}" }

func TestWhichStepsRun(t *testing.T) {
	for _, c := range []struct{ name, steps, failing, want string }{
		{"in a row", "{do: a}, {do: b}", "", "green: green green"},
		{"a failure skips all that follows", "{do: a}, {do: b}, {do: c}", "a", "red: red skipped skipped"},
		{"always, after a failure", "{do: a}, {do: b}, {do: c, when: always}, {do: d}", "a", "red: red skipped green skipped"},
		{"always, after a success", "{do: a}, {do: b, when: always}, {do: c}", "", "green: green green green"},
		{"failure, from afar", "{do: a}, {do: b}, {do: c, when: failure}", "a", "red: red skipped green"},
		{"failure, without one", "{do: a}, {do: b, when: failure}, {do: c}", "", "green: green skipped green"},
		{"if", `{do: a, if: "false"}, {do: b, if: "true"}`, "", "green: skipped green"},
		{"branches", "{do: a}, {do: b, after: []}, {do: c, after: [a]}, {do: d, after: [b]}", "a", "red: red green skipped green"},
		{"join all", "{do: a}, {do: b, after: []}, {do: c, after: [a, b]}", "b", "red: green red skipped"},
		{"join first", "{do: a}, {do: b, after: []}, {do: c, after: [a, b], join: first}", "a", "red: red green green"},
		{"join first of none", "{do: a}, {do: b}, {do: c, after: [a, b], join: first}", "a", "red: red skipped skipped"},
		{"written in any order", "{do: a, after: [b]}, {do: b, after: []}", "b", "red: skipped red"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inWorld(t, steps(c.steps), func(w *world) {
				w.fail(c.failing, 1)
				w.want(w.run("c"), c.want)
			})
		})
	}
}

func TestIndependentStepsRunSideBySide(t *testing.T) {
	inWorld(t, steps("{do: a}, {do: b, after: []}, {do: all, after: [a, b]}, {do: first, after: [a, b], join: first}"), func(w *world) {
		a, b := w.hold("a"), w.hold("b")
		id := w.run("c")
		w.wantBegun("a b")
		b()
		w.want(id, "running: running green pending green")
		a()
		w.want(id, "green: green green green green")
		w.wantBegun("all first")
	})
}

func TestRetriesAndTimeouts(t *testing.T) {
	inWorld(t, steps("{do: a, retries: 2}, {do: b, timeout: 1h, retries: 1}"), func(w *world) {
		w.fail("a", 2)
		w.hold("b")
		id := w.run("c")
		w.wantBegun("a")
		time.Sleep(time.Minute)
		w.wantBegun("a a b")
		time.Sleep(time.Hour)
		w.wantBegun("b")
		w.restart() // it costs no attempt, and gives none
		time.Sleep(2 * time.Hour)
		run := w.want(id, "red: green red")
		w.equal("the message", run.Steps[1].Message, "it was ended at its timeout of 1h0m0s")
		w.equal("the attempts", fmt.Sprint(run.Steps[0].Attempts, run.Steps[1].Attempts), "3 2")
	})
}

func TestARunGoesOnAtTheStepItWasIn(t *testing.T) {
	inWorld(t, steps(`{do: a}, {do: b, if: "true"}, {do: c}`), func(w *world) {
		release := w.hold("b")
		id := w.run("c")
		w.wantBegun("a b")
		w.stop()
		w.start(w.read(steps(`{do: too_late}, {do: a}, {do: b, if: "false"}, {do: added}`)))
		release()
		w.want(id, "green: skipped green green green")
		w.wantBegun("added b'")
	})
}

func TestATriggerDuringARunQueuesOneMore(t *testing.T) {
	inWorld(t, steps("{do: a}"), func(w *world) {
		release := w.hold("a")
		w.equal("the runs", fmt.Sprint(w.run("c"), " ", w.run("c"), " ", w.run("c")), "c-c-1 c-c-2 c-c-2")
		w.want("c", "queued: pending")
		w.restart()
		release()
		w.want("c-c-2", "green: green")
		w.wantBegun("a a a'")
	})
}

func TestResumeAndSkip(t *testing.T) {
	inWorld(t, steps("{do: a}, {do: b}, {do: c}, {do: tell, when: failure}, {start_realtime: [], when: always}, {do: z}"), func(w *world) {
		w.fail("b", 2)
		id := w.run("c")
		w.wantBegun("a b start_realtime tell")
		w.did(w.Resume(w.ctx, id))
		w.wantBegun("b start_realtime")
		w.fail("c", 1)
		w.did(w.Resume(w.ctx, "c"))
		w.want(id, "red: green green red green green skipped")
		w.wantBegun("b c start_realtime")
		w.wantAlerts("chain_failed firing")

		for step, refusal := range map[string]string{"a": "has succeeded already", "cc": `there is no step "cc"`} {
			if _, err := w.Skip(w.ctx, id, step, "test"); !strings.Contains(fmt.Sprint(err), refusal) {
				w.Errorf("skipping %s: %v", step, err)
			}
		}
		w.did(w.Skip(w.ctx, id, "3", "test"))
		w.want(id, "green: green green skipped green green green")
		w.wantBegun("start_realtime z")
		w.wantAlerts("chain_failed firing; chain_failed resolved")
		_, err := w.Resume(w.ctx, id)
		w.equal("resuming it again", fmt.Sprint(err), "run c-c-1 is green; for another: freshet chain run c")
	})
}

func TestSkippingStepsOfARunningRun(t *testing.T) {
	inWorld(t, steps("{do: a}, {do: b}, {do: c}"), func(w *world) {
		w.hold("a")
		id := w.run("c")
		w.did(w.Skip(w.ctx, id, "b", "test"))
		w.want(id, "running: running pending pending")
		w.did(w.Skip(w.ctx, id, "a", "test"))
		w.want(id, "green: skipped skipped green")
	})
}

func TestCancel(t *testing.T) {
	inWorld(t, steps("{do: a}, {do: b}, {do: c, when: failure}, {do: d, when: always}"), func(w *world) {
		a, d := w.hold("a"), w.hold("d")
		id, queued := w.run("c"), w.run("c")
		w.want(w.did(w.Cancel(w.ctx, queued)), "cancelled: cancelled cancelled cancelled cancelled")
		w.want(w.did(w.Cancel(w.ctx, id)), "running: cancelled cancelled cancelled running")
		w.want(w.did(w.Cancel(w.ctx, id)), "cancelled: cancelled cancelled cancelled cancelled")
		w.wantAlerts("")
		a()
		d()
		w.want(w.did(w.Resume(w.ctx, id)), "green: green green skipped green")
	})
}

func TestARunEndsWhenItsChainLeavesTheProject(t *testing.T) {
	inWorld(t, steps("{do: a}, {do: b}"), func(w *world) {
		w.hold("a")
		id := w.run("c")
		w.must(w.Adopt(w.ctx, w.read("  other: {steps: [{do: a}]}")))
		w.want(id, "cancelled: cancelled")
	})
}

func TestNestedChains(t *testing.T) {
	inWorld(t, steps("{chain: inner}, {do: z}")+"\n  inner: {steps: [{do: a}, {do: b}, {do: tidy, when: always}]}", func(w *world) {
		w.fail("b", 1)
		id := w.run("c")
		w.equal("the message", w.want(id, "red: red skipped").Steps[0].Message, "run c-inner-1 is red; see freshet chain show c-inner-1")
		w.wantBegun("a b tidy")

		release := w.hold("b")
		w.did(w.Resume(w.ctx, id))
		w.restart()
		w.wantBegun("b b'")
		w.want(w.did(w.Cancel(w.ctx, id)), "cancelled: cancelled cancelled")
		w.want("inner", "cancelled: green cancelled green")

		release()
		w.want(w.did(w.Resume(w.ctx, id)), "green: green green")
		w.equal("the inner run", w.want("inner", "green: green green green").ID, "c-inner-1")
	})
}

func TestSchedule(t *testing.T) {
	const day = 24 * time.Hour
	inWorld(t, `  c: {schedule: "0 22 * * *", timezone: Asia/Tokyo, steps: [{do: a}]}`, func(w *world) {
		time.Sleep(13*time.Hour - time.Second)
		w.wantBegun("")
		time.Sleep(time.Second)
		w.wantBegun("a")
		w.restart()
		w.wantBegun("")

		w.stop()
		time.Sleep(3*day + time.Hour)
		w.start(w.project.Load())
		w.wantBegun("a")

		w.must(w.Enable(w.ctx, "c", false))
		w.stop()
		time.Sleep(day)
		w.start(w.project.Load())
		time.Sleep(day)
		w.must(w.Enable(w.ctx, "c", true))
		w.wantBegun("")
		time.Sleep(day)
		w.wantBegun("a")
		w.equal("the trigger", w.want("c", "green: green").StartedBy, "schedule")

		w.must(w.Adopt(w.ctx, w.read(`  c: {schedule: "30 13 * * *", steps: [{do: a}]}`)))
		w.wantBegun("") // it is past that time today, but the schedule is new
	})
}

func TestClosedRequestsAndEvents(t *testing.T) {
	const plain, listening = "  c: {steps: [{do: a}]}", "  c: {on_close: [web], on_event: go, steps: [{do: a}]}"
	inWorld(t, plain, func(w *world) {
		activate := func() {
			w.mutex.Lock()
			w.activated++
			w.mutex.Unlock()
			w.Announce("web")
			synctest.Wait()
		}
		activate()
		w.must(w.Adopt(w.ctx, w.read(listening)))
		w.wantBegun("")
		activate()
		w.equal("the trigger", w.want("c", "green: green").StartedBy, "request s-web-2")
		w.restart()
		w.wantBegun("a")
		w.stop()
		activate()
		w.restart()
		w.wantBegun("a")

		w.equal("the event", fmt.Sprint(w.Raise(w.ctx, "go")), "[c-c-3] <nil>")
		w.wantBegun("a")
		w.equal("an unknown event", fmt.Sprint(w.Raise(w.ctx, "goo")), `[] no chain has on_event: goo; did you mean "go"?`)
		w.must(w.Enable(w.ctx, "c", false))
		activate()
		w.equal("the event", fmt.Sprint(w.Raise(w.ctx, "go")), "[] <nil>")
		w.must(w.Enable(w.ctx, "c", true))
		w.restart()
		w.wantBegun("")
	})
}

func TestFailedAndLateChainsAlertOnce(t *testing.T) {
	inWorld(t, "  c: {deadline: 2h, steps: [{do: a}]}", func(w *world) {
		release := w.hold("a")
		w.fail("a", 3)
		w.run("c")
		time.Sleep(2*time.Hour - time.Second)
		w.wantAlerts("")
		time.Sleep(time.Second)
		w.restart()
		w.wantAlerts("chain_late firing")
		release()
		w.run("c")
		w.wantAlerts("chain_late firing; chain_late resolved; chain_failed firing")
		w.run("c")
		w.wantAlerts("chain_late firing; chain_late resolved; chain_failed firing; chain_failed resolved")
	})
}

func TestAFailureIsToldAlthoughTheNextRunSucceedsAtOnce(t *testing.T) {
	inWorld(t, steps("{do: a}"), func(w *world) {
		release := w.hold("a")
		w.fail("a", 1)
		w.run("c")
		w.run("c")
		release()
		w.wantAlerts("chain_failed firing; chain_failed resolved")
	})
}

func TestASecondCancelReachesANestedChain(t *testing.T) {
	inWorld(t, steps("{chain: inner}")+"\n  inner: {steps: [{do: a}, {do: tidy, when: always}]}", func(w *world) {
		w.hold("a")
		w.hold("tidy")
		id := w.run("c")
		w.want(w.did(w.Cancel(w.ctx, id)), "running: running")
		w.want("inner", "running: cancelled running")
		w.want(w.did(w.Cancel(w.ctx, id)), "cancelled: cancelled")
		w.want("inner", "cancelled: cancelled cancelled")
	})
}

func TestAnIntervalIsShownAsItIsKept(t *testing.T) {
	inWorld(t, `  c: {schedule: "@every 1h", steps: [{do: a}]}`, func(w *world) {
		time.Sleep(100 * time.Minute)
		w.wantBegun("a")
		chains, err := w.Chains(w.ctx)
		w.must(err)
		w.equal("the time until the next run", time.Until(chains[0].Next), 20*time.Minute)
	})
}

func TestAScheduleOutlastsAClockThatIsSetBack(t *testing.T) {
	inWorld(t, `  c: {schedule: "0 * * * *", steps: [{do: a}]}`, func(w *world) {
		setBack := func(by time.Duration) {
			w.wantBegun("")
			w.stop()
			w.must(w.db.Write(w.ctx, func(tx control.Tx) error {
				_, err := tx.Exec(w.ctx, "update chains set scheduled_to = $1", time.Now().Add(by).UnixMicro())
				return err
			}))
			w.start(w.project.Load())
		}
		setBack(time.Hour)
		time.Sleep(time.Hour)
		w.wantBegun("") // that run has been made
		time.Sleep(time.Hour)
		w.wantBegun("a")
		setBack(365 * 24 * time.Hour)
		time.Sleep(time.Hour)
		w.wantBegun("a")
	})
}
