package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"freshet/internal/testpg"
)

// Variants of Freshet are measured against the plain one. Their bad records come on top of the dataset's, under
// negative keys, so that the right checksum stays the same. They are not counted as changes.
var (
	rulesContender = &contender{"rules", "Freshet with rules", appendWithBadRecords, standardSQL, startWithRules}
	stackContender = &contender{"stack", "Freshet with a full error stack", appendNDJSON, standardSQL, startWithStack}

	onPostgresContender = &contender{"onpostgres", "Freshet on the PostgreSQL engine", appendNDJSON, standardSQL, startOnPostgres}
)

const rulesProject = `sources:
  agencies:
    push: {}
    fields: {agency: text, region: text, rate: "decimal(5,4)"}
  web:
    push: {}
    fields:
%s
stores:
  agencies_now:
    key: [agency]
  bookings:
    key: [id]
transfers:
  agencies: {from: agencies, to: agencies_now}
  web:
    from: web
    to: bookings
    filter: agency <> 'TEST'
    lookups:
      office: {store: agencies_now, key: {agency: agency}}
    rules:
      region: office.region
      commission: cast(amount * office.rate as decimal(12,2))
      seats: cast(quantity as smallint)
    checks:
      not_negative: amount >= 0
      plausible: {warn: amount < 9990}
`

const (
	badEvery       = 100
	stackedRecords = 1_000_000
	badRecord      = `{"id":%d,"quantity":%d,"agency":%q,"amount":%s}` + "\n"
)

// appendWithBadRecords adds a bad record to every hundredth. They take turns to fail at conversion, the lookup, a rule
// and a check, and every tenth is followed by a good one of its key, which is held.
func appendWithBadRecords(body []byte, keys keyKind, r record) []byte {
	body = appendNDJSON(body, keys, r)
	if r.seq%badEvery != 0 {
		return body
	}
	turn := r.seq / badEvery
	quantity, agency, amount := 1, "A"+agencySuffix, "1"
	switch turn % 4 {
	case 0:
		amount = `"on request"`
	case 1:
		agency = "nobody"
	case 2:
		quantity = 100_000
	default:
		amount = "-1"
	}
	if body = fmt.Appendf(body, badRecord, -turn-1, quantity, agency, amount); turn%10 == 0 {
		body = fmt.Appendf(body, badRecord, -turn-1, 1, "A"+agencySuffix, "1")
	}
	return body
}

func startWithRules(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	f, err := startProject(ctx, rulesProject, dir, data, opts)
	if err != nil {
		return nil, err
	}
	var offices []byte
	for agency := range int64(agencies) {
		offices = fmt.Appendf(offices, `{"agency":%q,"region":"region %d","rate":0.1%02d}`, appendAgency(nil, agency), agency%5, agency)
	}
	if _, err := f.post(ctx, "/v1/sources/agencies/records?wait=active", ndjsonType, offices); err != nil {
		_ = f.Close() // the first error says more
		return nil, err
	}
	return &withStack{freshet: f}, nil
}

func startWithStack(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	f, err := startProject(ctx, plainProject, dir, data, opts)
	if err != nil {
		return nil, err
	}
	return &withStack{freshet: f, preloaded: min(stackedRecords, data.rows)}, nil
}

// onPostgres is a Freshet whose warehouse is a server with the peer's settings.
type onPostgres struct {
	*freshet
	server *testpg.Server
}

func startOnPostgres(ctx context.Context, dir string, data dataset, opts options) (system, error) {
	server, err := startPostgresServer(ctx, withoutSenders...)
	if err != nil {
		return nil, err
	}
	warehouse := "warehouse: " + strings.ReplaceAll(server.URL("postgres"), "%", "%%") + "\n"
	f, err := startProject(ctx, warehouse+plainProject, dir, data, opts)
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return onPostgres{f, server}, nil
}

func (o onPostgres) Close() error { return errors.Join(o.freshet.Close(), o.server.Close()) }

// withStack is a Freshet that has records on its error stack, and reports how long they take to list.
type withStack struct {
	*freshet
	preloaded int64
}

func (w *withStack) Preload(ctx context.Context, bodies iter.Seq[[]byte]) error {
	for piece := range (span{0, w.preloaded}).split(preloadBodySize) {
		var body []byte
		for i := piece.first; i < piece.end; i++ {
			body = fmt.Appendf(body, badRecord, -i-1, 1, "A"+agencySuffix, `"on request"`)
		}
		if err := w.Push(ctx, body); err != nil {
			return err
		}
	}
	return w.freshet.Preload(ctx, bodies)
}

func (w *withStack) TakePeaks() string {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	stack, err := w.describeStack(ctx)
	if err != nil {
		stack = fmt.Sprintf("**Listing its error stack failed:** %v", err)
	}
	return stack + " " + w.freshet.TakePeaks()
}

func (w *withStack) describeStack(ctx context.Context) (string, error) {
	timed := func(path string, into any) (float64, error) {
		began := time.Now()
		answer, err := w.api.call(ctx, http.MethodGet, path, "", nil)
		if err != nil {
			return 0, err
		}
		return milliseconds(time.Since(began)), json.Unmarshal(answer, into)
	}
	var page []struct{ ID int64 }
	listing, err := timed("/v1/transfers/web/errors", &page)
	if err != nil {
		return "", err
	}
	var causes []struct{ Entries int64 }
	counting, err := timed("/v1/transfers/web/errors/causes", &causes)
	var failed int64
	for _, cause := range causes {
		failed += cause.Entries
	}
	return fmt.Sprintf("With %s failed records on the stack, listing %s took %.0f ms, and counting all by cause %.0f ms.",
		formatNumber(float64(failed)), formatNumber(float64(len(page))), listing, counting), err
}
