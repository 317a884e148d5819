package api

import (
	"context"
	"io"
	"net/http"
	"strconv"
)

// InProcess is a client that calls a handler directly.
func InProcess(handler http.Handler, token string) *Client {
	return &Client{URL: "http://freshet", Token: token, Transport: handlerTransport{handler}}
}

type handlerTransport struct{ http.Handler }

// RoundTrip answers as soon as the handler has begun to, and hands on the body as it is written.
func (t handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	from, to := io.Pipe()
	body := pipedBody{from, cancel, make(chan struct{})}
	w := &pipedAnswer{header: http.Header{}, body: to, begun: make(chan struct{})}
	go func() {
		defer close(body.ended)
		t.ServeHTTP(w, request.WithContext(ctx))
		w.WriteHeader(http.StatusOK)
		if promised, _ := strconv.ParseInt(w.sent.Get("Content-Length"), 10, 64); w.written < promised {
			to.CloseWithError(io.ErrUnexpectedEOF)
		}
		_ = to.Close() // it never fails
	}()
	<-w.begun
	status := strconv.Itoa(w.status) + " " + http.StatusText(w.status)
	return &http.Response{StatusCode: w.status, Status: status, Header: w.sent, Body: body, ContentLength: -1}, nil
}

type pipedAnswer struct {
	header, sent http.Header
	status       int
	begun        chan struct{}
	body         io.Writer
	written      int64
}

func (w *pipedAnswer) Header() http.Header { return w.header }

func (w *pipedAnswer) WriteHeader(status int) {
	if w.status == 0 {
		w.status, w.sent = status, w.header.Clone()
		close(w.begun)
	}
}

func (w *pipedAnswer) Write(text []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	n, err := w.body.Write(text)
	w.written += int64(n)
	return n, err
}

type pipedBody struct {
	*io.PipeReader
	cancel func()
	ended  chan struct{}
}

// Close waits for the handler, so that the caller can close the project next.
func (b pipedBody) Close() error {
	b.cancel()
	err := b.PipeReader.Close()
	<-b.ended
	return err
}
