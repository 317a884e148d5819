package api

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener gives a server one connection, on the test's clock.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestOnlyAClientThatStallsIsDropped(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\n"
	for name, c := range map[string]struct {
		client func(net.Conn)
		want   string
	}{
		"in the body":   {func(conn net.Conn) { _, _ = io.WriteString(conn, post+"12345") }, "the client has stopped sending it"},
		"in the answer": {func(conn net.Conn) { _, _ = io.WriteString(conn, post+"1234567890") }, "timeout"},
		"slow throughout": {func(conn net.Conn) {
			for _, piece := range append([]string{post}, strings.Split("1234567890", "")...) {
				time.Sleep(patience / 2)
				_, _ = io.WriteString(conn, piece)
			}
			for range 16 {
				_, _ = io.CopyN(io.Discard, conn, 64<<10)
				time.Sleep(patience / 2)
			}
			_, _ = io.Copy(io.Discard, conn)
		}, "<nil>"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ended := make(chan error, 1)
			server := &http.Server{ReadHeaderTimeout: time.Hour, Handler: DropStalled(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, err := io.ReadAll(r.Body)
				if err == nil {
					time.Sleep(10 * patience) // the route's own work is no stall
					err = context.Cause(r.Context())
				}
				if err == nil {
					_, err = w.Write(make([]byte, 1<<20))
				}
				ended <- err
			}))}
			ours, theirs := net.Pipe()
			listener := make(pipeListener, 1)
			listener <- theirs
			go func() { _ = server.Serve(listener) }()
			go c.client(ours)
			if got := fmt.Sprint(<-ended); !strings.Contains(got, c.want) {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
			_ = server.Close()
			time.Sleep(time.Hour)
		})
	}
}
