package lifecycle

import (
	"context"
	"time"
)

// Bell wakes one task. However often it is rung while the task is busy, that wakes once more.
type Bell chan struct{}

// NewBell makes a bell that has not been rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring does not block.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns at a ring, or at the alarm unless that is the zero time. It gives false if the context has ended.
func (b Bell) Wait(ctx context.Context, alarm time.Time) bool {
	var due <-chan time.Time
	if !alarm.IsZero() {
		due = time.After(time.Until(alarm))
	}
	select {
	case <-b:
	case <-due:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
