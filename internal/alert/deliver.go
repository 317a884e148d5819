package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"freshet/internal/control"
)

// Run delivers the messages as they are queued, until the context ends.
func (s *Service) Run(ctx context.Context) {
	pauses := backoff.NewExponentialBackOff()
	for again := time.Now(); s.queued.Wait(ctx, again); {
		if again = (time.Time{}); s.Deliver(ctx) != nil {
			again = time.Now().Add(pauses.NextBackOff())
		} else {
			pauses.Reset()
		}
	}
}

// Deliver sends the queued messages in order, as far as the receiver takes them.
func (s *Service) Deliver(ctx context.Context) (err error) {
	s.delivering.Lock()
	defer s.delivering.Unlock()
	for more := s.IsOn(); more && err == nil; {
		more, err = s.deliverFirst(ctx)
	}
	if ctx.Err() == nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if err != nil && s.failure == nil {
			slog.Error("an alert could not be delivered, and is kept", "error", err)
		}
		s.failure = err
	}
	return err
}

func (s *Service) deliverFirst(ctx context.Context) (found bool, _ error) {
	const patience = 10 * time.Second
	var number int64
	var body string
	found, err := control.Select(s.db, "select number, body from alert_messages order by number limit 1").Find(ctx, &number, &body)
	if err != nil || !found {
		return false, err
	}
	// A shutdown lets a call finish that is nearly through, or the next start would repeat it.
	call, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
	if err := Post(call, s.webhook(), nil, body); err != nil {
		return true, err
	}
	ctx = context.WithoutCancel(ctx)
	return true, s.db.Write(ctx, func(tx control.Tx) error {
		_, err := tx.Exec(ctx, "delete from alert_messages where number = $1", number)
		return err
	})
}

// Backlog is the messages that the receiver has not taken.
type Backlog struct {
	Messages int64  `json:"messages"`
	Cause    string `json:"cause"`
}

// Undelivered is nil unless a delivery has failed.
func (s *Service) Undelivered(ctx context.Context) (*Backlog, error) {
	s.mutex.Lock()
	failure := s.failure
	s.mutex.Unlock()
	if failure == nil || !s.IsOn() {
		return nil, nil
	}
	backlog := &Backlog{Cause: failure.Error()}
	return backlog, control.Select(s.db, "select count(*) from alert_messages").Into(ctx, &backlog.Messages)
}

// client follows no redirect, which would turn a POST into a GET that looks like a success.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Post calls a webhook with JSON, unless the headers say otherwise. Its errors leave out the URL, which may be a secret.
func Post(ctx context.Context, address string, headers map[string]string, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the webhook does not answer: %w", failure.Err)
	} else if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices { // only the status counts
		return fmt.Errorf("the webhook answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
