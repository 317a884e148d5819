package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"freshet/internal/api"
	"freshet/internal/cluster"
	"freshet/test/model"
)

// The operator does no more than the manual asks of one: start the project when it is down, and repeat a call that
// has failed.

func (w *world) open() {
	for {
		before := w.suffered()
		life, client, err := w.adversary.start()
		if w.life, w.observer = life, (model.Observer{Client: client}); err == nil {
			return
		} else if w.suffered() == before {
			w.Fatalf("the project does not start: %v", err)
		}
		w.adversary.stop()
	}
}

// revive reports whether the project was down.
func (w *world) revive() bool {
	if w.life.Err() == nil {
		return false
	}
	w.adversary.stop()
	w.open()
	return true
}

// await asks, since the real binary gives no signal, and since waiting through the API would wake its workers.
func (w *world) await(what string, differs func() error) {
	w.Helper()
	const shortest, longest = 15 * time.Millisecond, 400 * time.Millisecond // asking takes the processors from the project
	for began, pause := time.Now(), shortest; ; pause = min(pause*2, longest) {
		if w.revive() {
			began, pause = time.Now(), shortest
		}
		asked := time.Now()
		err := differs()
		if err == nil {
			return
		} else if time.Since(began) > *patience && w.life.Err() == nil {
			w.Fatalf("waited in vain until %s: %.3000s", what, err)
		}
		select {
		case <-time.After(pause + time.Since(asked)):
		case <-w.life.Done():
		}
	}
}

// persist repeats a call until it succeeds, or is refused with words which say that an earlier try has done it.
func (w *world) persist(what string, call func(context.Context) error, done ...string) {
	w.Helper()
	w.note("  %s", what)
	for tries := 0; ; tries++ {
		w.revive()
		ctx, cancel := context.WithTimeout(w.life, *patience)
		err := call(ctx)
		if cancel(); err == nil || tries > 0 && slices.ContainsFunc(done, func(words string) bool { return strings.Contains(err.Error(), words) }) {
			return
		} else if w.note("  fails: %v", err); !w.explains(err.Error()) {
			w.Fatalf("%s fails for no reason: %v", what, err)
		}
		// Whoever has made the call may never come back, so what it has done has to flow on without that.
		w.await("all flows on after a call has failed", func() error {
			_, err := w.moving()
			return cmp.Or(err, w.keepsRoster())
		})
	}
}

// explains reports whether a failure has a reason: harm, or a machine so busy that the server's lease has run out.
func (w *world) explains(failure string) bool {
	return w.isHarmed() || strings.Contains(failure, cluster.ErrOutOfTouch.Error())
}

// post gives the zero value for a call that an earlier try has done.
func post[T any](w *world, path string, body any, done ...string) (answer T) {
	w.Helper()
	body = cmp.Or[any](body, struct{}{})
	w.persist(fmt.Sprintf("POST %s %+v", path, body), func(ctx context.Context) error {
		raw, err := w.observer.Post(ctx, path, body)
		return cmp.Or(err, json.Unmarshal(raw, &answer))
	}, done...)
	return answer
}

func (w *world) post(path string, body any, done ...string) {
	w.Helper()
	post[json.RawMessage](w, path, body, done...)
}

func (w *world) apply() { w.post("/v1/apply", nil) }

func look[T any](w *world, path string) (T, error) { return model.Look[T](w.life, w.observer, path) }

func get[T any](w *world, path string) (answer T) {
	w.Helper()
	w.persist("GET "+path, func(context.Context) (err error) {
		answer, err = look[T](w, path)
		return err
	})
	return answer
}

// keyed adds an Idempotency-Key.
type keyed struct {
	http.RoundTripper
	key string
}

func (k keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Idempotency-Key", k.key)
	return k.RoundTripper.RoundTrip(r)
}

// push gives the source's request.
func (w *world) push(source string, records ...string) string {
	w.Helper()
	var receipt api.Receipt
	key, body := fmt.Sprint(w.random.Uint64()), strings.Join(records, " \n")
	w.persist("push to "+source+" "+strings.Join(records, " "), func(ctx context.Context) error {
		client := *w.observer.Client
		client.Transport = keyed{cmp.Or(client.Transport, http.DefaultTransport), key}
		raw, err := client.Send(ctx, http.MethodPost, "/v1/sources/"+source+"/records", []byte(body))
		return cmp.Or(err, json.Unmarshal(raw, &receipt))
	})
	w.must(model.Differ("the records in the receipt", int(receipt.Records), len(records)))
	return receipt.Request
}

func (w *world) selected(sql string) (string, error) {
	_, lines, err := w.observer.Query(w.life, sql)
	return model.Sorted(lines), err
}

// gives fails unless a query gives some rows.
func (w *world) gives(sql string, rows ...string) error {
	got, err := w.selected(sql)
	return cmp.Or(err, model.Differ(sql, got, model.Sorted(rows)))
}

// agree fails unless two queries give the same.
func (w *world) agree(sql, other string) error {
	want, err := w.selected(other)
	return cmp.Or(err, w.gives(sql, want))
}

// pairs gives a row for each key.
func pairs(values map[int]int) (rows []string) {
	for id, v := range values {
		rows = append(rows, fmt.Sprint(id, " ", v))
	}
	return rows
}
