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

	"github.com/cenkalti/backoff/v7"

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
	return err
}

func (s *Service) deliverFirst(ctx context.Context) (found bool, _ error) {
	const patience = 10 * time.Second
	const first = "select number, body, failure from alert_messages order by number limit 1"
	var number int64
	var body, failure string
	found, err := control.Select(s.db, first).Find(ctx, &number, &body, &failure)
	if err != nil || !found {
		return false, err
	}
	// A shutdown lets a call finish that is nearly through, or the next start would repeat it.
	lasting := context.WithoutCancel(ctx)
	call, cancel := context.WithTimeout(lasting, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
	exec := func(statement string, args ...any) error {
		return s.db.Write(lasting, func(tx control.Tx) error { _, err := tx.Exec(lasting, statement, args...); return err })
	}
	if err = Post(call, s.webhook(), nil, body); err == nil {
		return true, exec("delete from alert_messages where number = $1 and body = $2", number, body)
	} else if ctx.Err() != nil || err.Error() == failure {
		return true, err
	}
	if failure == "" {
		slog.Error("an alert could not be delivered, and is kept", "error", err)
	}
	return true, errors.Join(err, exec("update alert_messages set failure = $2 where number = $1", number, err.Error()))
}

// Backlog is the messages that the receiver has not taken.
type Backlog struct {
	Messages int64  `json:"messages"`
	Cause    string `json:"cause"`
}

// Undelivered is nil unless a delivery has failed, in this process or an earlier one.
func (s *Service) Undelivered(ctx context.Context) (*Backlog, error) {
	const query = "select count(*), coalesce(max(failure), '') from alert_messages" // only the first can have failed
	var backlog Backlog
	if err := control.Select(s.db, query).Into(ctx, &backlog.Messages, &backlog.Cause); err != nil || backlog.Cause == "" || !s.IsOn() {
		return nil, err
	}
	return &backlog, nil
}

// client follows no redirect, which would turn a POST into a GET that looks like a success.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Post calls a webhook with JSON, unless the headers say otherwise. Its errors leave out the URL, host and all,
// since that may be a secret.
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
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return errors.New("the webhook does not answer in time")
	} else if ok {
		return errors.New("the webhook does not answer: " + strings.ReplaceAll(failure.Err.Error(), request.URL.Hostname(), "HOST"))
	} else if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices { // only the status counts
		return fmt.Errorf("the webhook answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
