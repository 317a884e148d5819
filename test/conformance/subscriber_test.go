package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"freshet/internal/api"
	"freshet/internal/feed"
	"freshet/test/model"
)

// subscriber keeps a copy of a store, and fails on a record that does not fit that: one that comes twice, or too early.
type subscriber struct {
	*world
	store, name string
	limit       int
	token       string
	copy        model.Copy
}

func (w *world) subscriber(store, name string, limit int) *subscriber {
	return &subscriber{world: w, store: store, name: name, limit: limit}
}

func (s *subscriber) path(token string) string {
	return fmt.Sprintf("/v1/stores/%s/feed?subscriber=%s&limit=%d&after=%s", s.store, url.QueryEscape(s.name), s.limit, url.QueryEscape(token))
}

// peek asks for the next page, and forgets it.
func (s *subscriber) peek() string {
	s.Helper()
	body, err := s.app.Client().Get(s.ctx, s.path(s.token))
	s.must(err)
	return string(body)
}

// step takes one page, and gives its records as their modes and values.
func (s *subscriber) step() (records []string, more bool) {
	s.Helper()
	return s.take(s.peek())
}

func (s *subscriber) take(body string) (records []string, more bool) {
	s.Helper()
	var page api.FeedPage
	s.must(json.Unmarshal([]byte(body), &page))
	if s.token = page.Token; len(page.Records) > s.limit {
		s.Fatalf("a page has %d records", len(page.Records))
	}
	records, err := s.copy.Take(page)
	if err != nil {
		s.Fatalf("%s of %s: %v", s.name, s.store, err)
	}
	return records, page.More
}

// drain reads until there is no more, and confirms that.
func (s *subscriber) drain() string {
	s.Helper()
	var all []string
	for {
		records, more := s.step()
		if all = append(all, records...); !more && len(records) == 0 {
			return strings.Join(all, "; ")
		}
	}
}

func (s *subscriber) want(records string) {
	s.Helper()
	s.equal("the feed of "+s.store+" for "+s.name, s.drain(), records)
}

// catchUp drains the feed, and compares the copy with the store.
func (s *subscriber) catchUp() string {
	s.Helper()
	records := s.drain()
	s.wantRows(s.store, s.copy.Rows())
	return records
}

func (s *subscriber) wantRefusal(token string, parts ...string) {
	s.Helper()
	body, err := s.app.Client().Get(s.ctx, s.path(token))
	if err == nil {
		s.Fatalf("the token is not refused: %s", bytes.TrimSpace(body))
	}
	for _, part := range append(parts, "read without a token") {
		s.contains("the refusal", err.Error(), part)
	}
}

func (s *subscriber) status() feed.Subscriber {
	s.Helper()
	all := get[[]feed.Subscriber](s.world, "/v1/subscribers")
	return all[slices.IndexFunc(all, func(one feed.Subscriber) bool { return one.Store == s.store && one.Name == s.name })]
}

// await is for what happens in the background, and shows only in the status.
func (s *subscriber) await(holds func(feed.Subscriber) bool) {
	s.Helper()
	for !holds(s.status()) {
		<-time.After(10 * time.Millisecond)
	}
}

func (s *subscriber) wantState(want string) {
	s.Helper()
	status := s.status()
	s.equal("the state of "+s.name, fmt.Sprint(status.State, " ", status.Due), want)
}

func (s *subscriber) route(action string) string {
	return "/v1/stores/" + s.store + "/subscribers/" + s.name + "/" + action
}
