package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"freshet/internal/api"
	"freshet/internal/staging"
)

func compressed(t *testing.T, encoding, text string) string {
	t.Helper()
	var body bytes.Buffer
	var writer io.WriteCloser = gzip.NewWriter(&body)
	if encoding == "zstd" {
		writer, _ = zstd.NewWriter(&body)
	}
	_, err := io.WriteString(writer, text)
	must(t, err)
	must(t, writer.Close())
	return body.String()
}

func TestEveryFormOfBodyArrives(t *testing.T) {
	s := embedded(t, bookings).serve()
	two := api.Receipt{Request: "s-web-1", Records: 2}
	equal(t, "NDJSON", s.push(records(1, 2), "Content-Type", "application/x-ndjson"), two)
	equal(t, "array", s.push("[\n{\"id\": 3},\n{\"id\": 4}\n]"), two)
	equal(t, "object", s.push("{\n  \"id\": 5\n}").Records, 1)
	equal(t, "gzip", s.push(compressed(t, "gzip", records(6, 2)), "Content-Encoding", "gzip"), two)
	equal(t, "zstd", s.push(compressed(t, "zstd", records(8, 2)), "Content-Encoding", "zstd"), two)
	equal(t, "curl's default type", s.push("\ufeff"+records(10, 2), "Content-Type", "application/x-www-form-urlencoded"), two)
	equal(t, "empty", s.push(""), api.Receipt{})
	chunked, err := s.try(http.MethodPost, waitPath, io.MultiReader(strings.NewReader(records(12, 9989))))
	must(t, err)
	equal(t, "chunked", into[api.Receipt](t, chunked).Records, 9989)
	s.expect("select count(*), min(id), max(id) from bookings", "[[10000,1,10000]]")
}

func TestUnreadableBodyIsRefusedWhole(t *testing.T) {
	s := embedded(t, bookings).serve()
	post := func(body string, headers ...string) answer {
		return s.call(http.MethodPost, waitPath, body, headers...)
	}
	zipped := compressed(t, "gzip", records(1, 100))
	refused(t, post(records(1, 2)+`{"id": 3, "agency": oops}`+"\n"+records(4, 1)), 400, "line 3")
	refused(t, post(`[{"id": 1}, {"id": 2}`), 400, "line 1")
	refused(t, post(zipped[:len(zipped)-10], "Content-Encoding", "gzip"), 400, "cut short")
	refused(t, post(records(1, 1), "Content-Encoding", "zstd"), 400, "cannot be read")
	refused(t, post(zipped), 400, "Content-Encoding: gzip")
	refused(t, post(records(1, 1), "Content-Encoding", "br"), 415, "gzip or zstd")
	refused(t, post("<id/>", "Content-Type", "text/xml"), 415, "application/x-ndjson", "text/csv")
	refused(t, post("id\n1\n"), 400, "needs its Content-Type, such as text/csv")
	refused(t, s.call(http.MethodPost, pushPath+"?wait=yes", records(1, 1)), 400, "active")
	refused(t, s.call(http.MethodPost, "/v1/sources/wep/records", records(1, 1)), 404, `did you mean "web"?`)
	equal(t, "requests", s.call(http.MethodGet, "/v1/requests", "").body, "[]\n")
}

func TestIdempotencyKey(t *testing.T) {
	onEachEngine(t, strings.Replace(bookings, "key: [id]", "kind: append", 1), func(t *testing.T, p *project) {
		s := p.serve()
		body := records(1, 2) + `{"id": "x"}`
		var firsts atomic.Int64
		var clients sync.WaitGroup
		for range 16 {
			clients.Go(func() {
				receipt := s.push(body, "Idempotency-Key", "k")
				if !receipt.Duplicate {
					firsts.Add(1)
				}
				equal(t, "receipt", receipt, api.Receipt{Request: "s-web-1", Records: 3, Invalid: 1, Duplicate: receipt.Duplicate})
			})
		}
		clients.Wait()
		equal(t, "pushes that were no duplicate", firsts.Load(), 1)
		s.kill()
		s = p.serve()
		equal(t, "duplicate after a restart", s.push(body, "Idempotency-Key", "k").Duplicate, true)
		refused(t, s.call(http.MethodPost, pushPath, records(1, 1), "Idempotency-Key", "k"), 409, "another body")
		s.expect("select count(*) from bookings", "[[2]]")
		equal(t, "duplicate under a new key", s.push(body, "Idempotency-Key", "other").Duplicate, false)
		s.expect("select count(*) from bookings", "[[4]]")
	})
}

func withRequests(thresholds string) string {
	return strings.Replace(bookings, "push: {}", "push: {}\n    request: "+thresholds, 1)
}

func TestSmallPushesSharePackages(t *testing.T) {
	onEachEngine(t, withRequests("{max_records: 100}"), func(t *testing.T, p *project) {
		const clients, each = 32, 20
		s := p.serve()
		var mutex sync.Mutex
		var running sync.WaitGroup
		promised, total := map[string]int64{}, int64(0)
		for c := range clients {
			running.Go(func() {
				for i := range each {
					valid, invalid := 1+c%3, i%2
					body := records((c*each+i)*10, valid) + strings.Repeat(`{"id": "x"}`, invalid)
					receipt := into[api.Receipt](t, s.call(http.MethodPost, pushPath, body))
					equal(t, "receipt", receipt, api.Receipt{Request: receipt.Request, Records: int64(valid + invalid), Invalid: int64(invalid)})
					mutex.Lock()
					promised[receipt.Request] += receipt.Records
					total += int64(valid)
					mutex.Unlock()
				}
			})
		}
		running.Wait()
		s.push("")
		s.expect("select count(*) from bookings", fmt.Sprintf("[[%d]]", total))
		requests := into[[]api.Request](t, s.call(http.MethodGet, "/v1/requests?name=source/web", ""))
		equal(t, "requests", len(requests), len(promised))
		for _, request := range requests[1:] {
			equal(t, "records of "+request.ID, request.Records, promised[request.ID])
			equal(t, request.ID+" closed with the push that filled it", request.ClosedBy == "max_records" && request.Records < 104, true)
		}
		packages, err := staging.New(p.data().Control(t)).Head(t.Context(), "web")
		if must(t, err); packages == 0 || packages > clients*each*3/4 {
			t.Errorf("%d pushes took %d packages", clients*each, packages)
		}
	})
}

func TestRequestsCloseOnlyAtTheirThresholds(t *testing.T) {
	onEachEngine(t, withRequests("{max_records: 10}"), func(t *testing.T, p *project) {
		s := p.serve()
		request := func(id string) api.Request {
			return into[api.Request](t, s.call(http.MethodGet, "/v1/requests/"+id, ""))
		}
		s.push(records(0, 4))
		s.stop()
		s = p.serve()
		equal(t, "after a restart", request("s-web-1").Status+" "+request("t-web-1").Status, "open open")
		equal(t, "a push is not split", s.push(records(4, 25)).Request, "s-web-1")
		equal(t, "closed by", request("s-web-1").ClosedBy, "max_records")
		equal(t, "the transfer's request", fmt.Sprint(request("t-web-1").Status, request("t-web-1").Records), "green29")
		s.stop()

		p.write(withRequests("{max_age: 200ms}"))
		s = p.serve()
		equal(t, "the next request", s.push(records(50, 1)).Request, "s-web-2")
		eventually(t, "the request closes with no further push", func() bool { return request("t-web-2").Status == "green" })
		equal(t, "closed by", request("s-web-2").ClosedBy, "max_age")
	})
}

func TestQuerySeesAllOfAPushOrNone(t *testing.T) {
	onEachEngine(t, bookings+"memory: 512MB\n", func(t *testing.T, p *project) {
		const size, pushes = 150_000, 2
		s := p.serve()
		done := make(chan struct{})
		go func() {
			defer close(done)
			for i := range pushes {
				s.push(records(i*size, size))
			}
		}()
		for pushing := true; pushing; {
			select {
			case <-done:
				pushing = false
			default:
				s.expect(fmt.Sprintf("select count(*) %% %d from bookings", size), "[[0]]")
			}
		}
		s.expect("select count(*) from bookings", fmt.Sprintf("[[%d]]", size*pushes))
		packages, err := staging.New(p.data().Control(t)).Head(t.Context(), "web")
		if must(t, err); packages <= pushes {
			t.Errorf("%d packages are too few for a push to span several", packages)
		}
	})
}
