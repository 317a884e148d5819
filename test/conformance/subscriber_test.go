package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"freshet/internal/api"
	"freshet/internal/feed"
)

// subscriber keeps a copy of a store, and fails on a record that does not fit that: one that comes twice, or too early.
type subscriber struct {
	*world
	store, name string
	limit       int
	token       string
	rows        map[string]map[string]json.RawMessage // by key
	columns     []api.Column
}

func (w *world) subscriber(store, name string, limit int) *subscriber {
	return &subscriber{world: w, store: store, name: name, limit: limit, rows: map[string]map[string]json.RawMessage{}}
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
	if s.token, s.columns = page.Token, page.Columns; len(page.Records) > s.limit {
		s.Fatalf("a page has %d records", len(page.Records))
	}
	for _, raw := range page.Records {
		var row map[string]json.RawMessage
		s.must(json.Unmarshal(raw, &row))
		key, mode := "", strings.Trim(string(row["_mode"]), `"`)
		for _, name := range page.Key {
			key += string(row[name]) + " "
		}
		_, has := s.rows[key]
		if delete(s.rows, key); mode == "new" || mode == "after" {
			s.rows[key] = row
		}
		if mode == "delete" && len(row) != len(page.Key)+2 || mode != "delete" && has != (mode == "before" || mode == "reverse") {
			s.Fatalf("%s of %s gets %s, and has that row: %t", s.name, s.store, raw, has)
		}
		records = append(records, mode+" "+s.line(row, ""))
	}
	return records, page.More
}

func (s *subscriber) line(row map[string]json.RawMessage, missing string) string {
	var cells []json.RawMessage
	for _, column := range s.columns {
		if cell := cmp.Or(string(row[column.Name]), missing); cell != "" && column.Name != "_row" {
			cells = append(cells, []byte(cell))
		}
	}
	return lines(api.Table{Rows: [][]json.RawMessage{cells}})[0]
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
	var rows []string
	for row := range maps.Values(s.rows) {
		rows = append(rows, s.line(row, "null"))
	}
	s.wantRows(s.store, sorted(rows))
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
