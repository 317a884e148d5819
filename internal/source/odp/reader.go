package odp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"freshet/internal/source"
)

// SAP locks a user after a few refused logons, so after mostDenials in a row they are logonPause apart.
const (
	mostDenials = 2
	logonPause  = time.Hour
)

// reader reads one entity set. All that it knows between two reads is in staging, apart from its session.
type reader struct {
	source.Pulled
	stream source.Stream

	rounds  source.Rounds
	copying atomic.Pointer[source.Copy]
	blocked atomic.Pointer[source.Blocked]

	turn    chan struct{} // held by whoever has sent to it; the fields below go with it
	service *service      // nil until the first read
	links   string        // the set that lists the tokens, once that is known
	inStep  bool          // the last read was staged, so the next delta is no repeat of an older one
	denials int           // of the logon, in a row
	denied  time.Time     // the last of them
}

func (r *reader) Run(ctx context.Context, recycle <-chan struct{}, works func()) error {
	return r.rounds.Run(ctx, recycle, works, func() (time.Duration, error) { return r.Spec.Pull.Every, r.read(ctx, source.Routine) })
}

func (r *reader) Load(ctx context.Context, _ string, full bool) error {
	return r.read(ctx, source.MannerOfLoad(full))
}

func (r *reader) State(ctx context.Context, _ string) (source.State, error) {
	mark, err := r.stream.Staging.Mark(ctx, r.Stream)
	state := source.State{FreshAt: cmp.Or(mark.FreshAt, source.Never), Copy: r.copying.Load()}
	if state.Copy == nil {
		state.Paused = cmp.Or(r.refusal(), r.blocked.Load())
	}
	return state, err
}

// refusal says why the project cannot follow what has become of the entity set, or is nil.
func (r *reader) refusal() *source.Blocked {
	if refused := r.Spec.Pull.Found.Refused; refused != nil {
		return &source.Blocked{Cause: refused.Reason, Remedy: "mend that in the service, or edit the project and run freshet apply"}
	}
	return nil
}

func (r *reader) read(ctx context.Context, why source.Manner) (err error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if why == source.Routine && r.denials >= mostDenials && time.Since(r.denied) < logonPause {
		return nil
	} else if r.service == nil {
		if r.service, err = connect(r.stream.Project, r.stream.Connection()); err != nil {
			return err
		}
	}
	defer r.service.close() // the cookies and the OAuth token stay
	defer r.copying.Store(nil)
	r.inStep = r.inStep && !r.stream.Staging.Member.HasCompany() // another server may have read since
	for again := true; again; {
		e := &extraction{reader: r, why: why, draft: r.stream.Staging.NewDraft(r.Source), rows: newRowReader(r.Spec)}
		err = errors.Join(e.run(ctx), e.draft.Discard(context.WithoutCancel(ctx)))
		again = err == nil && e.mayBeRepeat()
		r.inStep = err == nil
	}
	if !hasStatus(err, http.StatusUnauthorized) {
		r.denials = 0
	} else {
		r.denials++
		refused, _ := errors.AsType[*refusal](err)
		r.denied, r.service, err = time.Now(), nil, &source.Blocked{
			Cause:  refused.text + "; since SAP locks a user after a few tries, further ones are an hour apart",
			Remedy: checkLogon + ", then: freshet apply, and freshet load " + r.Name,
		}
	}
	blocked, _ := errors.AsType[*source.Blocked](err)
	r.blocked.Store(blocked)
	return err
}
