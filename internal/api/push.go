package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/source/push"
)

// Receipt is the answer to a push.
type Receipt struct {
	Request   string `json:"request" doc:"Empty if the body has no records"`
	Records   int64  `json:"records"`
	Invalid   int64  `json:"invalid" doc:"Records that do not convert. They are staged, and go to the error stacks"`
	Duplicate bool   `json:"duplicate" doc:"The body was staged before, under the same Idempotency-Key"`
	NotActive string `json:"not_active,omitempty" doc:"With status 202: why queries do not see the records yet"`
}

const (
	pushPath = "/v1/sources/{name}/records"
	// bodyStep is how much of a body is read before more memory is asked for.
	bodyStep   = 4 << 20
	longestKey = 255
	// patience bounds the wait for activation, and for a client that has stalled.
	patience = time.Minute
)

// routePush goes past huma, which would read the body into memory once more, and cost as much as a small push does.
func (s *server) routePush(api huma.API, routes *http.ServeMux) {
	text := &huma.Schema{Type: "string"}
	receipt := map[string]*huma.MediaType{
		"application/json": {Schema: api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Receipt](), true, "")},
	}
	bodies := map[string]*huma.MediaType{"application/x-ndjson": {}, "application/json": {}}
	for _, kind := range tableTypes {
		bodies[kind] = &huma.MediaType{}
	}
	api.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "push-records", Method: http.MethodPost, Path: pushPath, Summary: "Push records",
		Parameters: []*huma.Param{
			{Name: "name", In: "path", Required: true, Schema: text},
			{Name: "wait", In: "query", Schema: &huma.Schema{Type: "string", Enum: []any{"active"}}},
			{Name: "delimiter", In: "query", Schema: text, Description: "Of CSV: one character, or tab. Usually the header tells"},
			{Name: "decimal", In: "query", Schema: &huma.Schema{Type: "string", Enum: []any{".", ","}},
				Description: "The decimal mark, where a column leaves it open"},
			{Name: "sheet", In: "query", Schema: text, Description: "Of a workbook"},
			{Name: "Idempotency-Key", In: "header", Schema: text},
			{Name: "Content-Encoding", In: "header", Schema: &huma.Schema{Type: "string", Enum: []any{"gzip", "zstd"}}},
		},
		RequestBody: &huma.RequestBody{Content: bodies},
		Responses: map[string]*huma.Response{
			"200": {Description: "The records are on disk, and with wait=active queries see them", Content: receipt},
			"202": {Description: "The records are on disk, but wait=active could not be kept", Content: receipt},
		},
	})
	routes.HandleFunc("POST "+pushPath, func(w http.ResponseWriter, r *http.Request) {
		receipt, err := s.pushRecords(r)
		if err != nil {
			writeError(r.Context(), w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if receipt.NotActive != "" {
			w.WriteHeader(http.StatusAccepted)
		}
		_ = json.NewEncoder(w).Encode(receipt) // a client that has gone will send the push again
	})
}

func (s *server) pushRecords(r *http.Request) (Receipt, error) {
	reading, err := readingOf(r)
	if err != nil {
		return Receipt{}, err
	}
	return s.push(r, func(to *push.Receiver, body []byte, key string) (push.Receipt, error) {
		return pushBody(r.Context(), to, body, reading, key)
	})
}

// pushedTo finds the source that a call names, if it takes pushes.
func (s *server) pushedTo(r *http.Request) (*plan.Source, error) {
	switch source, err := s.plan.Source(r.PathValue("name")); {
	case err != nil:
		return nil, err
	case source.Spec.Pull != nil:
		return nil, onlyPulled(source)
	case source.Spec.Files != nil:
		return nil, problem.New(problem.Conflict, "source %q takes files, and no pushes; use freshet load %[1]s FILE, "+
			"or send the file to POST /v1/sources/%[1]s/files?file=NAME", source.Name)
	default:
		return source, nil
	}
}

// push is what all formats have in common.
func (s *server) push(r *http.Request, stage func(to *push.Receiver, body []byte, key string) (push.Receipt, error)) (Receipt, error) {
	source, err := s.pushedTo(r)
	key, wait := r.Header.Get("Idempotency-Key"), r.URL.Query().Get("wait")
	switch {
	case err != nil:
		return Receipt{}, err
	case wait != "" && wait != "active":
		return Receipt{}, problem.New(problem.Invalid, "wait can only be active, not %q", wait)
	case len(key) > longestKey || !utf8.ValidString(key):
		return Receipt{}, problem.New(problem.Invalid, "Idempotency-Key has to be text of at most %d bytes", longestKey)
	}
	body, release, err := s.readBody(r)
	if encoding := compressionOf(body); encoding != "" {
		err = problem.New(problem.Invalid, "the body is compressed; say so with the header Content-Encoding: %s", encoding)
	}
	if err != nil {
		release()
		return Receipt{}, err
	}
	staged, err := stage(s.Receivers[source.Name], body, key)
	release()
	receipt := Receipt{Request: staged.Request, Records: staged.Records, Invalid: staged.Invalid, Duplicate: staged.Duplicate}
	if err != nil || wait == "" {
		return receipt, err
	}
	// From here on nothing may look like a refusal, or the sender would push the records again.
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	if err := s.Daemon.Await(ctx, source.Name); ctx.Err() != nil {
		receipt.NotActive = "the transfers have not caught up within a minute; see freshet status"
	} else if err != nil {
		receipt.NotActive = err.Error()
	}
	return receipt, nil
}

func pushBody(ctx context.Context, to *push.Receiver, body []byte, reading *project.Reading, key string) (push.Receipt, error) {
	if reading != nil {
		return to.PushFile(ctx, body, *reading, key)
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	staged, err := to.Push(body, key)
	if err != nil && problem.KindOf(err) == problem.Invalid && bytes.IndexAny(bytes.TrimSpace(body), "{[") != 0 {
		err = fmt.Errorf("%w; a body that is not JSON needs its Content-Type, such as text/csv", err)
	}
	return staged, err
}

// isUnspecific reports whether a content type is one that clients send when they were not told any.
func isUnspecific(kind string) bool {
	kind, _, _ = strings.Cut(kind, ";")
	return kind == "application/x-www-form-urlencoded" || kind == "text/plain" || kind == "application/octet-stream"
}
