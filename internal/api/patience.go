package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"freshet/internal/problem"
)

// DropStalled ends a call whose client has stopped sending its body or reading the answer, and so frees what the call
// holds. A client that is only slow has all the time it needs.
func DropStalled(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := &watchedCall{ResponseWriter: w, connection: http.NewResponseController(w)}
		if r.ContentLength != 0 {
			call.await(call.connection.SetReadDeadline, true) // the server itself reads a body that the route leaves
			shallow := *r                                     // and looks at its own request to learn of that
			shallow.Body, r = &watchedBody{r.Body, call, false}, &shallow
		}
		next.ServeHTTP(call, r)
		call.await(call.connection.SetWriteDeadline, true) // for what is still in the buffer
	})
}

// watchedCall has a deadline only while it waits for its client. Under HTTP/2 one that passes ends the call in any case.
type watchedCall struct {
	http.ResponseWriter
	connection *http.ResponseController

	mutex  sync.Mutex
	cutOff bool
}

func (c *watchedCall) await(setDeadline func(time.Time) error, waits bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var deadline time.Time
	if waits {
		deadline = time.Now().Add(patience)
	}
	if !c.cutOff {
		_ = setDeadline(deadline) // it fails only once the connection has
	}
}

// SetReadDeadline keeps huma from allowing a whole body five seconds.
func (*watchedCall) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline ends the call's reading and writing at a time, whatever its client does.
func (c *watchedCall) SetWriteDeadline(deadline time.Time) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.cutOff = true
	return errors.Join(c.connection.SetReadDeadline(deadline), c.connection.SetWriteDeadline(deadline))
}

func (c *watchedCall) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *watchedCall) Write(content []byte) (written int, err error) {
	const piece = 64 << 10
	defer c.await(c.connection.SetWriteDeadline, false)
	for written < len(content) && err == nil {
		var n int
		c.await(c.connection.SetWriteDeadline, true)
		n, err = c.ResponseWriter.Write(content[written:min(written+piece, len(content))])
		written += n
	}
	return written, err
}

// Flush implements http.Flusher. After a failure the call's context ends.
func (c *watchedCall) Flush() {
	defer c.await(c.connection.SetWriteDeadline, false)
	c.await(c.connection.SetWriteDeadline, true)
	_ = c.connection.Flush()
}

type watchedBody struct {
	io.ReadCloser
	call  *watchedCall
	ended bool
}

func (b *watchedBody) Read(to []byte) (int, error) {
	if b.ended { // a deadline would now end the server's watch for a hang-up, and with that the call
		return b.ReadCloser.Read(to)
	}
	b.call.await(b.call.connection.SetReadDeadline, true)
	n, err := b.ReadCloser.Read(to)
	if b.ended = err != nil; errors.Is(err, os.ErrDeadlineExceeded) {
		return n, problem.New(problem.Invalid, "the client has stopped sending it")
	} else if b.ended {
		b.call.await(b.call.connection.SetReadDeadline, false)
	}
	return n, err
}
