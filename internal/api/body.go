package api

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/project"
)

var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// tableTypes are what can be pushed besides JSON. They only say that it is not JSON: the content tells the format.
var tableTypes = []string{
	"text/csv", "text/tab-separated-values", "application/vnd.apache.parquet", "application/vnd.apache.arrow.stream",
	"application/vnd.apache.arrow.file", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

// otherTableTypes are names that senders use for the same. Windows gives CSV the last one.
var otherTableTypes = []string{
	"application/csv", "text/tsv", "application/parquet", "application/x-parquet", "application/vnd.ms-excel",
}

// readingOf gives the settings for a pushed body, or nil for JSON in UTF-8.
func readingOf(r *http.Request) (*project.Reading, error) {
	header := strings.ToLower(r.Header.Get("Content-Type"))
	if header == "" || strings.Contains(header, "json") && (!strings.Contains(header, "charset") || strings.Contains(header, "utf-8")) {
		return nil, nil
	}
	kind, parameters, _ := mime.ParseMediaType(header)
	if !strings.Contains(kind, "json") && !slices.Contains(tableTypes, kind) && !slices.Contains(otherTableTypes, kind) {
		return nil, problem.New(problem.Unsupported, "records are not pushed as %s; use application/x-ndjson, application/json, %s",
			header, strings.Join(tableTypes, ", "))
	}
	// Go would drop delimiter=; without a word.
	query, err := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	if err != nil {
		return nil, problem.New(problem.Invalid, "the parameters cannot be read: %w", err)
	}
	query.Del("encoding")
	reading, err := project.ParseReading(query.Get)
	if err != nil {
		return nil, problem.New(problem.Invalid, "the parameter %w", err)
	}
	reading.Encoding = parameters["charset"]
	return &reading, nil
}

// readBody reads and decompresses a body. Whatever it returns, the caller calls release when it is done.
func (s *server) readBody(r *http.Request) (body []byte, release func(), err error) {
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
	size := limit                         // at most
	if reader == r.Body && r.ContentLength > 0 {
		size = r.ContentLength
	}
	// Memory is asked for as the body arrives, so that senders who only announce one cannot keep others out.
	for step := int64(16 << 10); ; step = min(4*step, bodyStep) {
		if step = min(size-reserved+1, step); !s.bodies.TryAcquire(step) {
			return nil, release, problem.New(problem.Unavailable, "other pushes are using the memory for bodies; try again")
		}
		reserved += step
		makeRoom(buffer, reserved, size+1)
		limited := io.LimitedReader{R: reader, N: step}
		_, err := buffer.ReadFrom(&limited)
		switch {
		case int64(buffer.Len()) > limit:
			return nil, release, tooLarge()
		case err != nil:
			return nil, release, unreadable(err)
		case limited.N > 0:
			return buffer.Bytes(), release, nil
		}
	}
}

// makeRoom is Grow that stops at the most that can be needed, where doubling would take up to twice that.
func makeRoom(buffer *bytes.Buffer, needed, most int64) {
	if int64(buffer.Cap()) >= needed+bytes.MinRead {
		return
	} else if needed *= 2; needed > most/2 {
		needed = most
	}
	*buffer = *bytes.NewBuffer(append(make([]byte, 0, needed+bytes.MinRead), buffer.Bytes()...))
}

func decompress(r *http.Request) (io.ReadCloser, error) {
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip", "x-gzip":
		reader, err := gzip.NewReader(r.Body)
		return reader, unreadable(err)
	case "zstd":
		reader, err := format.NewZstdReader(r.Body)
		return reader, unreadable(err)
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

// compressionOf names the encoding whose signature starts a body, or gives "".
func compressionOf(body []byte) string {
	switch {
	case bytes.HasPrefix(body, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(body, []byte("\x28\xb5\x2f\xfd")):
		return "zstd"
	default:
		return ""
	}
}
