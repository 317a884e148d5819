package format

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"runtime/debug"

	"freshet/internal/record"
)

// mostWorkers bounds the blocks that are in memory at once. More would only wait for staging.
const mostWorkers = 4

// inOrder works on several blocks at once while the next is read. It hands the results to take in the blocks' order, on
// the caller's goroutine, and returns the first error in that order.
func inOrder[Block, Result any](ctx context.Context, read func(context.Context, func(Block) error) error,
	work func(Block) (Result, error), take func(Block, Result) error,
) error {
	type job struct {
		block  Block
		result Result
		err    error
		done   chan struct{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	jobs := make(chan *job, min(runtime.GOMAXPROCS(0), mostWorkers))
	var readErr, err error
	go func() {
		defer close(jobs)
		defer contain(&readErr)
		readErr = read(ctx, func(b Block) error {
			j := &job{block: b, done: make(chan struct{})}
			jobs <- j
			go func() {
				defer close(j.done)
				defer contain(&j.err)
				j.result, j.err = work(b)
			}()
			return ctx.Err()
		})
	}()
	for j := range jobs {
		if <-j.done; err != nil {
			continue
		}
		if err = j.err; err == nil {
			err = take(j.block, j.result)
		}
		if err != nil {
			cancel()
		}
	}
	if err != nil {
		return err
	}
	return readErr
}

// contain makes a panic cost one file, and not the server.
func contain(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("reading a file failed", "panic", cause, "stack", string(debug.Stack()))
		*err = errors.New("reading it has met a fault in Freshet; see the log")
	}
}

// joiner hands on the pieces of a file. One that ends with a before image waits for the next.
type joiner struct {
	emit    func(records Decoded, done int64) error
	waiting piece
	done    int64
}

func (j *joiner) add(next piece, done int64) error {
	if next.Records == 0 {
		return nil
	}
	if err := j.flush(next.first); err != nil {
		return err
	}
	if j.waiting, j.done = next, done; next.last == record.Before {
		return nil
	}
	return j.flush("")
}

func (j *joiner) flush(next record.Mode) error {
	ready := j.waiting
	if j.waiting = (piece{}); ready.Records == 0 {
		return nil
	}
	ready.end(isPair(ready.last, next))
	return j.emit(ready.Decoded, j.done)
}
