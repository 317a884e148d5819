package odp

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"freshet/internal/problem"
)

const (
	// SAP runs the whole extractor before it sends the first page.
	patienceForRows     = time.Hour
	patienceForMetadata = time.Minute
	// mostRefusals is how often in a row a call is repeated for a 429 or 503. After that the daemon reports it.
	mostRefusals = 3
)

// refusal is an answer that says no.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func hasStatus(err error, statuses ...int) bool {
	refused, ok := errors.AsType[*refusal](err)
	for _, status := range statuses {
		if ok && refused.status == status {
			return true
		}
	}
	return false
}

// call is one GET.
type call struct {
	address        *url.URL
	accept, prefer string
	patience       time.Duration // for the answer to begin, and then for each piece of it
}

// get gives the body of a success to read. It waits for as long as the service says that it is working on it.
func (s *service) get(ctx context.Context, c call, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer s.waiting("")
	silence := time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("it has sent nothing for %s", c.patience)) })
	defer silence.Stop()
	for refusals := 0; ; {
		hadToken := s.token.Valid()
		response, err := s.sendAndShow(ctx, c)
		if err != nil {
			return err
		}
		status := response.StatusCode
		if status == http.StatusOK || status == http.StatusNoContent {
			s.waiting("")
			body := &watched{from: response.Body, heard: func() { silence.Reset(c.patience) }}
			if err = read(body); err != nil && body.failure != nil {
				err = s.unreached("the service", cmp.Or(context.Cause(ctx), body.failure))
			}
			_ = response.Body.Close() // reading has reported whatever is wrong
			return err
		}
		refused, pause := s.refusalIn(response), retryAfter(response.Header)
		switch {
		case status == http.StatusUnauthorized && hadToken: // it may have been revoked before its time
			s.token = nil
			continue
		case status == http.StatusAccepted:
			if link := response.Header.Get("Location"); link != "" {
				if c.address, err = s.follow(c.address, link); err != nil {
					return err
				}
			}
		case (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) && refusals < mostRefusals &&
			response.Header.Get("Retry-After") != "" && pause < c.patience:
			refusals++
		case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
			return problem.New(problem.Unavailable, "%w", refused)
		default:
			return problem.New(problem.Conflict, "%w", refused)
		}
		s.waiting("the service, which is busy")
		select {
		case <-ctx.Done():
			return problem.New(problem.Unavailable, "the service is still busy: %w", context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}

// sendAndShow is send that lets status say so if the answer takes a while.
func (s *service) sendAndShow(ctx context.Context, c call) (response *http.Response, err error) {
	const noticeable = 5 * time.Second
	done := make(chan struct{})
	go func() {
		defer close(done)
		response, err = s.send(ctx, c) //nolint:bodyclose // the caller does
	}()
	select {
	case <-done:
	case <-time.After(noticeable):
		s.waiting("the service, which has not answered yet")
		<-done
	}
	return response, err
}

func (s *service) send(ctx context.Context, c call) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address.String(), nil)
	if err != nil {
		return nil, s.unreached("the service", err)
	}
	request.Header.Set("Accept", c.accept)
	if request.Header.Set("User-Agent", "Freshet"); c.prefer != "" {
		request.Header.Set("Prefer", c.prefer)
	}
	if err := s.authorize(request); err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	return response, s.unreached("the service", err)
}

// unreached leaves out the address, whose parameters may be secrets.
func (s *service) unreached(what string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err == nil || errors.Is(err, context.Canceled) || problem.KindOf(err) != problem.Internal {
		return err
	}
	remedy := ""
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		remedy = "; if an authority of your own has signed its certificate, name that as ca_file"
	}
	return problem.New(problem.Unavailable, "%s is out of reach: %s%s", what, s.conceal(err.Error()), remedy)
}

// refusalIn reads OData's error, in JSON or XML, and closes the answer.
func (s *service) refusalIn(response *http.Response) *refusal {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status is the main thing
	_ = response.Body.Close()
	var inJSON struct {
		Error struct{ Message struct{ Value string } }
	}
	var inXML struct {
		Message string `xml:"message"`
	}
	_, _ = json.Unmarshal(body, &inJSON), xml.Unmarshal(body, &inXML) // it is at most one of them
	text := fmt.Sprint("the service answers ", response.StatusCode, " ", http.StatusText(response.StatusCode))
	if message := cmp.Or(inJSON.Error.Message.Value, inXML.Message); message != "" {
		text += ": " + strconv.Quote(problem.Excerpt(strings.TrimSpace(s.conceal(message))))
	}
	return &refusal{response.StatusCode, text}
}

func retryAfter(header http.Header) time.Duration {
	const least, usual = 10 * time.Millisecond, 2 * time.Second
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return max(least, time.Duration(seconds)*time.Second)
	} else if at, err := http.ParseTime(value); err == nil {
		return max(usual, time.Until(at))
	}
	return usual
}

// watched tells a broken connection from a body that cannot be understood.
type watched struct {
	from    io.Reader
	heard   func()
	failure error
}

func (w *watched) Read(to []byte) (int, error) {
	n, err := w.from.Read(to)
	if w.heard(); err != nil && err != io.EOF {
		w.failure = err
	}
	return n, err
}
