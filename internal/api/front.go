package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"freshet/internal/auth"
	"freshet/internal/cluster"
	"freshet/internal/lifecycle"
	"freshet/internal/query"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
)

// Front is the part of the API that outlasts a change of plan. It lets callers in, and holds a call while what that
// uses is being changed. The call then stays with one plan to its end.
type Front struct {
	Tokens *auth.Tokens
	Calls  *Calls
	Gate   *lifecycle.Gate
	// Ready fails while the server could not stage a push. It listens only once it has started.
	Ready func(context.Context) error
	// Routes gives the handler of the plan that runs now.
	Routes func() http.Handler
}

// Handler serves the whole API.
func (f Front) Handler() http.Handler {
	guarded := guard(f.Tokens, f.Calls, f.serveRounds)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/healthz":
			_, _ = w.Write([]byte("ok\n"))
		case "/readyz":
			f.serveReadiness(w, r)
		default:
			guarded.ServeHTTP(w, r)
		}
	})
}

// serveReadiness names no cause, since anybody may ask.
func (f Front) serveReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if f.Ready(ctx) != nil {
		writeProblem(w, http.StatusServiceUnavailable, "the server cannot reach its database, or does not have the project that was applied")
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}

func (f Front) serveRounds(w http.ResponseWriter, r *http.Request) {
	call := &rounds{began: time.Now(), again: true}
	for ctx := context.WithValue(r.Context(), roundsKey{}, call); call.again; {
		call.again = false
		f.serve(ctx, w, r)
	}
}

// rounds lets a route that has waited outside the gate, and has written nothing, be called again.
type rounds struct {
	began time.Time
	again bool
}

type roundsKey struct{}

func roundsOf(ctx context.Context) *rounds { return ctx.Value(roundsKey{}).(*rounds) }

func (f Front) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	if uses := usedBy(r); len(uses) > 0 {
		entered, left, err := f.Gate.Enter(ctx, r.Method+" "+r.URL.Path, uses)
		if err != nil && ctx.Err() == nil {
			writeError(ctx, w, err)
			return
		} else if err != nil {
			writeProblem(w, http.StatusServiceUnavailable, "the call ended while it waited for a change of the project")
			return
		}
		stop := cutOffIfInterrupted(entered, w)
		leave := sync.OnceFunc(func() { stop(); left() })
		defer leave()
		outside := ctx
		ctx = context.WithValue(entered, leaveKey{}, func() context.Context { leave(); return outside })
	}
	f.Routes().ServeHTTP(w, r.WithContext(ctx))
}

type leaveKey struct{}

// leaveGate lets changes of the project go on during the rest of a call, and gives the context for that.
func leaveGate(ctx context.Context) context.Context {
	return ctx.Value(leaveKey{}).(func() context.Context)()
}

// orInterrupted gives the reason for the failure of a call that a change has ended.
func orInterrupted(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && (errors.Is(cause, lifecycle.ErrInterrupted) || errors.Is(cause, cluster.ErrOutOfTouch)) {
		return cause
	}
	return err
}

// cutOffIfInterrupted ends a call that waits for a slow client, which its context alone does not. That costs the
// connection, so a call first gets a moment to answer.
func cutOffIfInterrupted(ctx context.Context, w http.ResponseWriter) (stop func()) {
	const moment = 3 * time.Second
	ended, done := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(done)
		select {
		case <-ended:
		case <-time.After(moment):
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now()) // see watchedCall; in-process calls need none
		}
	})
	return func() {
		if close(ended); !cancel() {
			<-done
		}
	}
}

// usedBy says what must not change during a call. A route that is not known here uses everything, which is always
// safe; one that can take long has to be listed, or it holds up every change.
func usedBy(r *http.Request) []lifecycle.Object {
	collection, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/"), "/")
	name, action, _ := strings.Cut(rest, "/")
	use := lifecycle.Everything
	switch request := requestID.FindStringSubmatch; {
	case collection == "apply" || collection == "drop" || collection == "tokens" || collection == "caller" || collection == "sign-in-links":
		return nil
	case collection == "backup":
		return nil // it takes turns with changes by itself, across servers
	case collection == "chains" || collection == "runs" || collection == "events":
		return nil // the scheduler outlasts a change, and each step is a call of its own
	case collection == "realtime":
		return sourcesIn(r)
	case collection == "sources" && (action == "records" || action == "soap"):
		return nil // receivers outlast a change, and so does the wait for activation
	case collection == "query":
		return relationsIn(r)
	case collection == "sources":
		use = lifecycle.Source(name)
	case collection == "transfers" && action == "undo-previous":
		use = lifecycle.Flow(lifecycle.Transfer(name))
	case collection == "transfers":
		use = lifecycle.Transfer(name)
	case collection == "stores" && action == "feed":
		use = lifecycle.Relation(name)
	case collection == "stores":
		use = lifecycle.Flow(lifecycle.Store(name))
	case collection == "requests" && request(name) != nil && request(name)[1] == staging.RequestPrefix:
		use = lifecycle.Flow(lifecycle.Source(request(name)[2]))
	case collection == "requests" && request(name) != nil:
		use = lifecycle.Flow(lifecycle.Transfer(request(name)[2]))
	}
	return []lifecycle.Object{use}
}

// peek decodes a call's body, and leaves it to be read again.
func peek[T any](r *http.Request) (body T, _ error) {
	var read bytes.Buffer
	err := json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, largestCall), &read)).Decode(&body)
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&read, r.Body), r.Body}
	return body, err
}

func sourcesIn(r *http.Request) (uses []lifecycle.Object) {
	chosen, err := peek[Sources](r)
	if err != nil || len(chosen.Sources) == 0 {
		return []lifecycle.Object{lifecycle.Everything}
	}
	for _, name := range chosen.Sources {
		uses = append(uses, lifecycle.Flow(lifecycle.Source(name)))
	}
	return uses
}

func relationsIn(r *http.Request) []lifecycle.Object {
	asked, err := peek[Query](r)
	if err != nil {
		return []lifecycle.Object{lifecycle.Everything}
	}
	if sqltext.HasTooManyTokens(asked.SQL) {
		return nil // it is refused
	}
	return query.Uses(asked.SQL)
}
