package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

func (f *freshet) PushSingly(ctx context.Context, records span, clients int) (time.Duration, error) {
	// A key always goes through the same client, so that its changes arrive in order.
	requests := make([][][]byte, clients)
	for seq := records.first; seq < records.end; seq++ {
		r := f.data.record(seq)
		client := r.row % int64(clients)
		requests[client] = append(requests[client], f.rawPush(appendNDJSON(nil, f.data.keys, r)))
	}
	conns := make([]net.Conn, clients)
	for i := range conns {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", f.api.address)
		if err != nil {
			return 0, err
		}
		defer func() { _ = conn.Close() }() // every answer has been read by then
		conns[i] = conn
	}

	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i, conn := range conns {
		group.Go(func() error { return sendRaw(ctx, conn, requests[i]) })
	}
	err := group.Wait()
	return time.Since(began), f.process.Explain(err)
}

func (f *freshet) rawPush(body []byte) []byte {
	return fmt.Appendf(nil,
		"POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
		pushPath, f.api.host, f.api.token, ndjsonType, len(body), body)
}

// sendRaw sends each request after the answer to the one before. It bypasses net/http's client, which would take as
// much of the shared processors as the server does.
func sendRaw(ctx context.Context, conn net.Conn, requests [][]byte) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	responses := bufio.NewReader(conn)
	for len(requests) > 0 {
		if _, err := conn.Write(requests[0]); err != nil {
			return err
		}
		retry, err := awaitRetry(ctx, readRaw(responses))
		if err != nil {
			return err
		}
		if !retry {
			requests = requests[1:]
		}
	}
	return nil
}

// readRaw consumes one response: the usual one without allocating, any other through net/http.
func readRaw(responses *bufio.Reader) error {
	if _, err := responses.Peek(1); err != nil {
		return err
	}
	arrived, _ := responses.Peek(responses.Buffered()) // cannot fail
	if size, ok := sizeOfSuccess(arrived); ok {
		_, err := responses.Discard(size)
		return err
	}
	response, err := http.ReadResponse(responses, nil)
	if err == nil {
		_, err = readResponse(response)
	}
	return err
}

// sizeOfSuccess returns the whole size of a 200 response whose header is complete and has a Content-Length.
func sizeOfSuccess(response []byte) (int, bool) {
	const endOfHeader = "\r\n\r\n"
	header, _, complete := bytes.Cut(response, []byte(endOfHeader))
	_, length, found := bytes.Cut(header, []byte("\r\nContent-Length: "))
	if !complete || !found || !bytes.HasPrefix(header, []byte("HTTP/1.1 200 ")) {
		return 0, false
	}
	length, _, _ = bytes.Cut(length, []byte("\r"))
	bodySize, err := strconv.Atoi(string(length))
	return len(header) + len(endOfHeader) + bodySize, err == nil
}
