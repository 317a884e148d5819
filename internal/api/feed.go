package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"freshet/internal/feed"
	"freshet/internal/problem"
	"freshet/internal/store"
)

// FeedPage is an answer of a store's feed.
type FeedPage struct {
	FeedHead
	Records []json.RawMessage `json:"records" doc:"Objects with _mode, _seq and the columns. A delete has only the key"`
}

// FeedHead is what a FeedPage says about its records.
type FeedHead struct {
	Token     string   `json:"token" doc:"Ask with it next, which confirms these records"`
	More      bool     `json:"more" doc:"Further records were there already"`
	FirstRead bool     `json:"first_read" doc:"These are rows of the first read, and no changes"`
	Columns   []Column `json:"columns"`
	Key       []string `json:"key" doc:"The columns that tell rows apart"`
}

// Notification says where a subscriber is told that it has something to read.
type Notification struct {
	URL string `json:"url" doc:"Empty for nowhere"`
}

// Subscription names a subscriber.
type Subscription struct {
	Store      string `json:"store" path:"name"`
	Subscriber string `json:"subscriber" path:"subscriber"`
}

type feedQuestion struct {
	Name       string `path:"name"`
	Subscriber string `query:"subscriber" doc:"Who reads. The first read makes the subscriber"`
	After      string `query:"after" doc:"The token of the last answer. Without it the feed starts with the current rows"`
	Wait       string `query:"wait" default:"0s" doc:"How long to wait for a record, as in 30s"`
	Limit      int64  `query:"limit" minimum:"1" doc:"The most records; 10,000 by default. A page also ends at 8 MiB"`
}

func (s *server) routeFeeds(api huma.API) {
	content := map[string]*huma.MediaType{"application/json": {Schema: schemaOf[FeedPage](api)}}
	operation := huma.Operation{
		OperationID: "feed", Method: http.MethodGet, Path: "/v1/stores/{name}/feed", Summary: "Read a store's rows, and then its changes",
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: content}},
	}
	huma.Register(api, operation, func(ctx context.Context, in *feedQuestion) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(call huma.Context) {
			_, w := humago.Unwrap(call)
			if err := s.feed(ctx, w, in); err != nil {
				writeError(ctx, w, err)
			}
		}}, nil
	})
	route(api, http.MethodGet, "/v1/subscribers", "List the subscribers with their lag", func(ctx context.Context, _ *struct{}) ([]feed.Subscriber, error) {
		return s.Feeds.Subscribers(ctx, s.plan)
	})
	const one = "/v1/stores/{name}/subscribers/{subscriber}"
	route(api, http.MethodPost, one+"/remove", "End a subscription", func(ctx context.Context, in *Subscription) (Subscription, error) {
		target, err := s.plan.Store(in.Store)
		if err == nil {
			err = s.Feeds.Remove(ctx, target, in.Subscriber)
		}
		return *in, err
	})
	type notify struct {
		Subscription
		Body Notification
	}
	route(api, http.MethodPost, one+"/notify", "Set the URL at which a subscriber is notified", func(ctx context.Context, in *notify) (Subscription, error) {
		target, err := s.plan.Store(in.Store)
		if err == nil {
			err = s.Feeds.SetURL(ctx, target, in.Subscriber, in.Body.URL)
		}
		return in.Subscription, err
	})
}

// feed waits outside the gate, and then has the call made again, under whatever plan runs by then.
func (s *server) feed(ctx context.Context, w http.ResponseWriter, in *feedQuestion) error {
	patience, err := parseWait(in.Wait)
	if err != nil {
		return err
	}
	target, err := s.plan.Store(in.Name)
	if err != nil {
		return err
	}
	await := s.Feeds.Watch(target.Name)
	page, err := s.Feeds.Read(ctx, feed.Question{Store: target, Zone: s.plan.Project.Timezone, Subscriber: in.Subscriber, After: in.After, Limit: in.Limit})
	if err != nil {
		return err
	}
	ctx = leaveGate(ctx) // nor does a slow client hold up a change
	call := roundsOf(ctx)
	if deadline := call.began.Add(patience); len(page.Records) == 0 && !page.More && time.Now().Before(deadline) && await(ctx, deadline) {
		call.again = true
		return nil
	}
	return writePage(w, target, page)
}

func writePage(w http.ResponseWriter, of *store.Store, page feed.Page) error {
	head := FeedHead{Token: page.Token, More: page.More, FirstRead: page.FirstRead}
	columns, key := feed.Columns(of)
	head.Columns = newTable(columns, nil, nil).Columns
	for _, column := range key {
		head.Key = append(head.Key, column.Name)
	}
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	opening, closing := slices.Concat(text[:len(text)-1], []byte(`,"records":[`)), []byte("]}\n")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Length", strconv.Itoa(len(opening)+len(page.Records)+len(closing)))
	for _, part := range [][]byte{opening, page.Records, closing} {
		_, _ = w.Write(part) // a client that has gone asks again
	}
	return nil
}

func parseWait(text string) (time.Duration, error) {
	patience, err := time.ParseDuration(text)
	if err != nil {
		return 0, problem.New(problem.Invalid, "wait is %q, which is not a duration like 30s", text)
	}
	return patience, nil
}
