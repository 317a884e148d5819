package chain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/cenkalti/backoff/v7"

	"freshet/internal/control"
	"freshet/internal/project"
)

// Steps does what steps say, apart from running other chains.
type Steps interface {
	// Do says in a line what it has done. After a crash it is called again, and has to have no second effect.
	Do(ctx context.Context, call Call) (string, error)
	// Holds tests a condition in SQL.
	Holds(ctx context.Context, condition string) (bool, error)
}

// Call is one attempt at a step.
type Call struct {
	Project *project.Project
	Run     *Run // as it was when the step began
	*project.Step
	// Memo is what the attempt had given to Remember when it was interrupted.
	Memo     string
	Remember func(memo string) error
}

// attempted is how a step has ended.
type attempted struct {
	status  Status
	message string
}

var errTakenOver = errors.New("another server has taken the run over")

// launch is for whoever has the turn.
func (s *Scheduler) launch(alive context.Context, call Call) {
	key := stepKey{call.Run.ID, call.ID}
	ctx, interrupt := context.WithCancel(alive)
	s.active[key] = interrupt
	// edit outlasts a database that fails for a while, so that a step that has finished is not done again.
	edit := func(change func(graph, *StepRun)) error {
		for ctx := context.WithoutCancel(alive); ; {
			_, err := s.change(ctx, key.run, func(_ control.Tx, g graph) error {
				if g.owner != s.member.ID {
					return errTakenOver
				} else if own := g.step(key.step); own != nil {
					change(g, own)
				}
				return nil
			})
			if err == nil || errors.Is(err, errTakenOver) || s.member.Differs() || !sleep(s.life, afterFailure/4) {
				return err
			}
		}
	}
	call.Remember = func(memo string) error { return edit(func(_ graph, own *StepRun) { own.Memo = memo }) }
	s.working.Go(func() {
		defer interrupt()
		defer func() {
			s.turn.Lock()
			defer s.turn.Unlock()
			delete(s.active, key)
			s.wake.Ring()
		}()
		end := s.attempts(ctx, alive, call, edit)
		if end.status != Green && alive.Err() != nil {
			return
		}
		_ = edit(func(g graph, own *StepRun) { // if it fails, the step goes on with the run's next owner
			if end.status != Green {
				if status, why := g.calledOff(own); status != "" {
					end = attempted{status, why}
				}
			}
			if end.status != Running {
				own.Status, own.Message, own.EndedAt, own.Memo = end.status, end.message, control.Now(), ""
			}
		})
		if end.status == Red {
			slog.Error("a step of a chain has failed", "run", key.run, "step", key.step, "error", end.message)
		}
	})
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// attempts gives the status Running if it is interrupted.
func (s *Scheduler) attempts(ctx, alive context.Context, call Call, edit func(func(graph, *StepRun)) error) attempted {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = time.Second, 2
	for number := call.Run.step(call.ID).Attempts; ; number++ {
		end := s.attemptUnbroken(ctx, alive, call)
		if end.message = call.Project.Conceal(end.message); end.status == Red && ctx.Err() != nil {
			return attempted{status: Running}
		} else if end.status != Red || number > call.Retries {
			return end
		}
		call.Memo = ""
		err := edit(func(_ graph, own *StepRun) {
			own.Attempts, own.Memo, own.Message = number+1, "", fmt.Sprintf("attempt %d has failed: %s", number, end.message)
		})
		if err != nil || !sleep(ctx, pauses.NextBackOff()) {
			return attempted{status: Running}
		}
	}
}

// attemptUnbroken takes a failure during which the warehouse was out of reach for an interruption, unless the step works
// outside. It also keeps a server that has just woken from beginning what another has done meanwhile.
func (s *Scheduler) attemptUnbroken(ctx, alive context.Context, call Call) attempted {
	before, err := s.member.Breaks(ctx)
	if err != nil || ctx.Err() != nil {
		return attempted{status: Running}
	}
	end := s.attempt(ctx, alive, call)
	if end.status == Red && call.Kind != project.Command && call.Kind != project.Webhook {
		if after, err := s.member.Breaks(ctx); err != nil || after != before {
			return attempted{status: Running}
		}
	}
	return end
}

func (s *Scheduler) attempt(ctx, alive context.Context, call Call) attempted {
	if call.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.Timeout)
		defer cancel()
	}
	end, err := s.do(ctx, alive, call)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it was ended at its timeout of %s", call.Timeout)
	}
	if err != nil {
		return attempted{Red, err.Error()}
	}
	return end
}

// begun is the memo of a step whose condition has held. It may hold no longer once the step is half done.
const begun = "begun"

func (s *Scheduler) do(ctx, alive context.Context, call Call) (end attempted, err error) {
	if call.If.Value != "" && call.Memo == "" {
		if holds, err := s.steps.Holds(ctx, call.If.Value); err != nil {
			return end, fmt.Errorf("if: %w", err)
		} else if !holds {
			return attempted{Skipped, "its condition does not hold"}, nil
		} else if err := call.Remember(begun); err != nil {
			return end, err
		}
	}
	if end.status = Green; call.Memo == begun {
		call.Memo = ""
	}
	if call.Kind == project.RunChain {
		end.message, err = s.nest(ctx, alive, call)
	} else {
		end.message, err = s.steps.Do(ctx, call)
	}
	return end, err
}

const forever = time.Duration(math.MaxInt64)

// nest runs another chain, or resumes the run that an earlier attempt has started.
func (s *Scheduler) nest(ctx, alive context.Context, call Call) (string, error) {
	id := call.Memo
	if id == "" {
		_, err := s.change(ctx, call.Run.ID, func(tx control.Tx, g graph) (err error) {
			own := g.step(call.ID)
			if g.owner != s.member.ID {
				return errTakenOver
			}
			if own.Child == "" {
				own.Child, err = s.trigger(ctx, tx, call.Name(), "run "+g.ID)
			} else {
				_, err = s.changeIn(ctx, tx, own.Child, func(_ control.Tx, child graph) error {
					if child.Status == Red || child.Status == Cancelled {
						child.reopen(control.Now())
					}
					return nil
				})
			}
			id, own.Memo = own.Child, own.Child
			return err
		})
		if err != nil {
			return "", err
		}
	}
	child, err := s.Await(ctx, id, forever)
	if ctx.Err() != nil && alive.Err() == nil {
		if _, ended := s.Cancel(alive, id); ended == nil {
			child, err = s.awaitCancelled(alive, call.Run.ID, id)
		}
	}
	if err == nil && child.Status != Green {
		err = fmt.Errorf("run %s is %s; see freshet chain show %[1]s", id, child.Status)
	}
	return "run " + id + " is green", err
}

// awaitCancelled gives a nested run once it has ended, and passes on a second cancel of the outer one.
func (s *Scheduler) awaitCancelled(ctx context.Context, outerID, id string) (*Run, error) {
	err := s.until(ctx, func() (bool, error) {
		outer, outerErr := findRun(ctx, s.db, outerID)
		nested, err := findRun(ctx, s.db, id)
		err = errors.Join(outerErr, err)
		return err == nil && (nested.Status.IsOver() || outer.cancels >= cancelAll), err
	})
	if err == nil {
		_, err = s.change(ctx, id, func(_ control.Tx, g graph) error {
			if g.Status == Running {
				g.cancels = cancelAll
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return s.Await(ctx, id, forever)
}
