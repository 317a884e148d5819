package duckdb

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"freshet/internal/control"
)

const (
	smallBound = 256 << 10
	createRows = "create table t as select range a, 0 b from range(5000)"
	updateRows = "update t set b = b + 1" // about 60 kB of log
)

// hold begins a read, which lasts until end is called.
func hold(t *testing.T, e *Engine) (end func()) {
	begun, release := make(chan struct{}), make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		err := e.Read(t.Context(), func(from control.Reader) error {
			var before, after int
			sum := control.Select(from, "select cast(sum(b) as bigint) from t")
			err := sum.Into(t.Context(), &before)
			close(begun)
			<-release
			if err = errors.Join(err, sum.Into(t.Context(), &after)); before != after {
				t.Errorf("a reader's state changed from %d to %d", before, after)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	<-begun
	return sync.OnceFunc(func() {
		close(release)
		reader.Wait()
	})
}

func TestLogStaysBoundedWithOverlappingReaders(t *testing.T) {
	e := open(t, Options{Path: newPath(t), LogBound: smallBound})
	must(t, e.Define(t.Context(), script(t, createRows)))
	// There is never a moment without a reader, and every commit has an older one.
	endOlder := hold(t, e)
	defer func() { endOlder() }()
	for range 100 {
		must(t, e.Write(t.Context(), nil, script(t, updateRows)))
		if size := e.logSize(); size > (urgentAfter+1)*smallBound {
			t.Fatalf("the log has %d bytes", size)
		}
		endNewer := hold(t, e)
		endOlder()
		endOlder = endNewer
	}
	expect(t, e, "select distinct b from t", "100")
}

func TestLongReaderHoldsUpWritersOnlyWhenUrgent(t *testing.T) {
	e := open(t, Options{Path: newPath(t), LogBound: smallBound})
	must(t, e.Define(t.Context(), script(t, createRows)))
	settle(e)
	end := hold(t, e)
	defer end()
	for e.logSize() < urgentAfter*smallBound {
		must(t, e.Write(t.Context(), nil, script(t, updateRows)))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	if err := e.Write(ctx, nil, script(t, updateRows)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a write past the urgent size gave %v", err)
	}
	expect(t, e, "select count(*) from t", "5000") // new readers are not held up
	end()
	if settle(e); e.logSize() > 0 {
		t.Errorf("the log has %d bytes", e.logSize())
	}
}

func TestDefineAndCloseLeaveNoLog(t *testing.T) {
	e := open(t, Options{Path: newPath(t)})
	must(t, e.Define(t.Context(), script(t, createRows)))
	if settle(e); e.logSize() > 0 {
		t.Error("there is a log after Define")
	}
	must(t, e.Write(t.Context(), nil, script(t, updateRows)))
	if settle(e); e.logSize() == 0 {
		t.Error("a small write made a checkpoint")
	}
	if must(t, e.Close()); e.logSize() > 0 {
		t.Error("there is a log after Close")
	}
}

func TestCommitsAreRecoveredFromTheLog(t *testing.T) {
	e := open(t, Options{Path: newPath(t)})
	must(t, e.Define(t.Context(), script(t, createRows)))
	defer hold(t, e)() // which keeps the new column in the log
	must(t, e.Define(t.Context(), script(t, "alter table t add column c text")))
	must(t, e.Write(t.Context(), nil, script(t, "update t set c = 'kept'; insert into t values (1, 1, 'too')")))
	settle(e)
	crashed := newPath(t) // gets the files as a kill would leave them
	for _, suffix := range []string{"", ".wal"} {
		data, err := os.ReadFile(e.options.Path + suffix)
		must(t, err)
		must(t, os.WriteFile(crashed+suffix, data, 0o600))
	}
	expect(t, open(t, Options{Path: crashed}), "select distinct c from t order by c", "kept too")
}
