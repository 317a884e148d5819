package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"freshet/internal/problem"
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
	// patience bounds the wait for activation, and for each step of a body.
	patience = time.Minute
)

// routePush goes past huma, which would read the body into memory once more, and cost as much as a small push does.
func (s *server) routePush(api huma.API, routes *http.ServeMux) {
	text := &huma.Schema{Type: "string"}
	receipt := map[string]*huma.MediaType{
		"application/json": {Schema: api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Receipt](), true, "")},
	}
	api.OpenAPI().AddOperation(&huma.Operation{
		OperationID: "push-records", Method: http.MethodPost, Path: pushPath, Summary: "Push records",
		Parameters: []*huma.Param{
			{Name: "name", In: "path", Required: true, Schema: text},
			{Name: "wait", In: "query", Schema: &huma.Schema{Type: "string", Enum: []any{"active"}}},
			{Name: "Idempotency-Key", In: "header", Schema: text},
			{Name: "Content-Encoding", In: "header", Schema: &huma.Schema{Type: "string", Enum: []any{"gzip", "zstd"}}},
		},
		RequestBody: &huma.RequestBody{Content: map[string]*huma.MediaType{"application/x-ndjson": {}, "application/json": {}}},
		Responses: map[string]*huma.Response{
			"200": {Description: "The records are on disk, and with wait=active queries see them", Content: receipt},
			"202": {Description: "The records are on disk, but wait=active could not be kept", Content: receipt},
		},
	})
	routes.HandleFunc("POST "+pushPath, func(w http.ResponseWriter, r *http.Request) {
		receipt, err := s.push(w, r)
		if err != nil {
			writeProblem(w, statusOf(r.Context(), err), err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if receipt.NotActive != "" {
			w.WriteHeader(http.StatusAccepted)
		}
		_ = json.NewEncoder(w).Encode(receipt) // a client that has gone will send the push again
	})
}

func (s *server) push(w http.ResponseWriter, r *http.Request) (Receipt, error) {
	source, err := s.plan.Source(r.PathValue("name"))
	if err != nil {
		return Receipt{}, err
	}
	key, wait := r.Header.Get("Idempotency-Key"), r.URL.Query().Get("wait")
	switch kind := strings.ToLower(r.Header.Get("Content-Type")); {
	case wait != "" && wait != "active":
		return Receipt{}, problem.New(problem.Invalid, "wait can only be active, not %q", wait)
	case len(key) > longestKey || !utf8.ValidString(key):
		return Receipt{}, problem.New(problem.Invalid, "Idempotency-Key has to be text of at most %d bytes", longestKey)
	case kind != "" && !strings.Contains(kind, "json") && !isUnspecific(kind):
		return Receipt{}, problem.New(problem.Unsupported, "records are pushed as application/x-ndjson or application/json, not as %s", kind)
	}
	body, release, err := s.readBody(w, r)
	if err != nil {
		release()
		return Receipt{}, err
	}
	staged, err := s.Receivers[source.Name].Push(bytes.TrimPrefix(body, []byte("\ufeff")), key)
	release()
	receipt := Receipt{Request: staged.Request, Records: staged.Records, Invalid: staged.Invalid, Duplicate: staged.Duplicate}
	if err != nil || wait == "" {
		return receipt, err
	}
	// From here on nothing may look like a refusal, or the sender would push the records again.
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	if err := s.Daemon.Await(ctx, source.Stream); ctx.Err() != nil {
		receipt.NotActive = "the transfers have not caught up within a minute; see freshet status"
	} else if err != nil {
		receipt.NotActive = err.Error()
	}
	return receipt, nil
}

// isUnspecific reports whether a content type is one that clients send when they were not told any.
func isUnspecific(kind string) bool {
	kind, _, _ = strings.Cut(kind, ";")
	return kind == "application/x-www-form-urlencoded" || kind == "text/plain" || kind == "application/octet-stream"
}

var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readBody reads and decompresses a body. Whatever it returns, the caller calls release when it is done.
func (s *server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	limit := s.plan.Project.Limits.Body
	tooLarge := func() error {
		return problem.New(problem.TooLarge, "the body is larger than %s; send it in parts, or raise limits.body",
			humanize.IBytes(uint64(limit)))
	}
	buffer := bodyBuffers.Get().(*bytes.Buffer)
	var reserved int64
	release = func() {
		if s.bodies.Release(reserved); buffer.Cap() <= 4*bodyStep {
			buffer.Reset()
			bodyBuffers.Put(buffer)
		}
	}
	if r.ContentLength > limit {
		return nil, release, tooLarge()
	}
	reader, err := decompress(r)
	if err != nil {
		return nil, release, err
	}
	defer func() { _ = reader.Close() }() // reading has reported whatever is wrong
	size := int64(-1)
	if reader == r.Body {
		size = r.ContentLength
	}
	for step := int64(64 << 10); ; step = min(4*step, bodyStep) {
		if size >= 0 {
			step = min(size-reserved+1, bodyStep)
		}
		if !s.bodies.TryAcquire(step) {
			return nil, release, problem.New(problem.Unavailable, "other pushes are using the memory for bodies; try again")
		}
		reserved += step
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience)) // in-process calls have no deadlines
		buffer.Grow(int(step) + bytes.MinRead)
		limited := io.LimitedReader{R: reader, N: step}
		_, err := buffer.ReadFrom(&limited)
		switch {
		case int64(buffer.Len()) > limit:
			return nil, release, tooLarge()
		case err != nil:
			return nil, release, unreadable(err)
		case limited.N > 0:
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
			return buffer.Bytes(), release, nil
		}
	}
}

func decompress(r *http.Request) (io.ReadCloser, error) {
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip", "x-gzip":
		reader, err := gzip.NewReader(r.Body)
		return reader, unreadable(err)
	case "zstd":
		reader, err := zstd.NewReader(r.Body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, unreadable(err)
		}
		return reader.IOReadCloser(), nil
	default:
		return nil, problem.New(problem.Unsupported, "Content-Encoding can be gzip or zstd, not %s", encoding)
	}
}

func unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return problem.New(problem.Invalid, "the body is cut short, and nothing of it was staged")
	default:
		return problem.New(problem.Invalid, "the body cannot be read, and nothing of it was staged: %w", err)
	}
}
