package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// An endpoint is the HTTP server of a child process.
type endpoint struct {
	address string // a loopback address, or the path of a socket
	token   string
	host    string
	client  *http.Client
}

func newEndpoint(network, address, token string) endpoint {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	host := address
	if network == "unix" {
		host = "localhost"
	}
	transport := &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 4, DisableCompression: true}
	return endpoint{address: address, token: token, host: host, client: &http.Client{Transport: transport}}
}

func (e endpoint) ready(ctx context.Context) error {
	_, err := e.callOnce(ctx, http.MethodGet, "/readyz", "", nil)
	return err
}

// call returns the body of a 200 response. It repeats the request for as long as the server asks for that.
func (e endpoint) call(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	for {
		content, err := e.callOnce(ctx, method, path, contentType, body)
		if retry, err := awaitRetry(ctx, err); !retry {
			return content, err
		}
	}
}

func (e endpoint) callOnce(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+e.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+e.token)
	request.Header.Set("Content-Type", contentType)
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	return readResponse(response)
}

// An overloadError is a refusal that says when to try again.
type overloadError struct {
	error
	retryAfter time.Duration
}

func readResponse(response *http.Response) ([]byte, error) {
	content, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return content, nil
	}
	refusal := fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(content))
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable {
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
			return nil, overloadError{refusal, time.Duration(seconds) * time.Second}
		}
	}
	return nil, refusal
}

// awaitRetry waits out an overloadError, and passes any other outcome on.
func awaitRetry(ctx context.Context, outcome error) (retry bool, err error) {
	overload, ok := errors.AsType[overloadError](outcome)
	if !ok {
		return false, outcome
	}
	if err := sleep(ctx, overload.retryAfter); err != nil {
		return false, errors.Join(outcome, err)
	}
	return true, nil
}
