package staging

import (
	"context"
	"strconv"
	"time"

	"freshet/internal/control"
	"freshet/internal/problem"
)

// Request is a run of one source's packages.
type Request struct {
	Source                    string
	Number                    int64
	OpenedAt, ClosedAt        time.Time
	ClosedBy                  string // max_records, max_age, command or load
	FirstPackage, LastPackage int64
	Records, Invalid          int64
	FirstRecord               int64
	// Full is true if the request has all that the source holds, so that rows which it lacks have vanished there.
	Full bool
	// File names the file that the request was loaded from. An empty file's has no packages: its last is before its first.
	File string
}

// RequestPrefix starts the id of every source request.
const RequestPrefix = "s-"

// RequestID is what users call a source's request.
func RequestID(source string, number int64) string {
	return RequestPrefix + source + "-" + strconv.FormatInt(number, 10)
}

// ID is what users call the request.
func (r Request) ID() string { return RequestID(r.Source, r.Number) }

// IsOpen is false for a closed request, and for the zero Request.
func (r Request) IsOpen() bool { return r.Number > 0 && r.ClosedAt.IsZero() }

func selectRequests(ctx context.Context, from control.Reader, clauses string, args ...any) ([]Request, error) {
	const query = `select source, number, opened_at, closed_at, closed_by, first_package, last_package, records,
		invalid, first_record, is_full, file from source_requests `
	return control.Collect(ctx, control.Select(from, query+clauses, args...), func(r *Request) []any {
		return []any{
			&r.Source, &r.Number, control.Time(&r.OpenedAt), control.Time(&r.ClosedAt), &r.ClosedBy,
			&r.FirstPackage, &r.LastPackage, &r.Records, &r.Invalid, &r.FirstRecord, &r.Full, &r.File,
		}
	})
}

const newestFirst = "where source = $1 order by number desc limit $2"

func newestRequest(ctx context.Context, from control.Reader, source string) (Request, error) {
	requests, err := selectRequests(ctx, from, newestFirst, source, 1)
	if len(requests) == 0 {
		return Request{}, err
	}
	return requests[0], nil
}

func (r *Request) save(ctx context.Context, tx control.Tx) error {
	const save = `insert into source_requests values ($1, $2, $3, null, '', $4, $5, $6, $7, $8, $9, $10)
		on conflict (source, number) do update
		set last_package = excluded.last_package, records = excluded.records, invalid = excluded.invalid`
	_, err := tx.Exec(ctx, save,
		r.Source, r.Number, r.OpenedAt.UnixMicro(), r.FirstPackage, r.LastPackage, r.Records, r.Invalid,
		r.FirstRecord, r.Full, r.File)
	return err
}

func (r *Request) close(ctx context.Context, w *Writer, by string) error {
	if err := r.save(ctx, w.Tx); err != nil {
		return err
	}
	r.ClosedAt, r.ClosedBy = w.now, by
	const update = "update source_requests set closed_at = $3, closed_by = $4 where source = $1 and number = $2"
	_, err := w.Tx.Exec(ctx, update, r.Source, r.Number, r.ClosedAt.UnixMicro(), by)
	return err
}

// Requests lists a source's newest requests, the newest first.
func (s *Staging) Requests(ctx context.Context, source string, limit int) ([]Request, error) {
	return selectRequests(ctx, s.db, newestFirst, source, limit)
}

// NewestRequest gives the zero Request for a source that has had none.
func (s *Staging) NewestRequest(ctx context.Context, source string) (Request, error) {
	return newestRequest(ctx, s.db, source)
}

// Request finds one request.
func (s *Staging) Request(ctx context.Context, source string, number int64) (Request, error) {
	requests, err := selectRequests(ctx, s.db, "where source = $1 and number = $2", source, number)
	if err == nil && len(requests) == 0 {
		err = problem.New(problem.NotFound, "there is no request %s; see freshet request list", RequestID(source, number))
	}
	if err != nil {
		return Request{}, err
	}
	return requests[0], nil
}

// Totals counts all that a source has staged.
func (s *Staging) Totals(ctx context.Context, source string) (records, invalid int64, err error) {
	const query = "select coalesce(sum(records), 0), coalesce(sum(invalid), 0) from source_requests where source = $1"
	err = control.Select(s.db, query, source).Into(ctx, &records, &invalid)
	return records, invalid, err
}

// CloseRequest closes the source's open request. It gives the zero Request if none was open.
func (s *Staging) CloseRequest(ctx context.Context, source Source) (closed Request, err error) {
	err = s.Write(ctx, source.Stream, func(w *Writer) error {
		newest, err := w.newest(ctx, source)
		if err != nil || !newest.IsOpen() {
			return err
		}
		err = newest.close(ctx, w, "command")
		closed = newest.Request
		return err
	})
	return closed, err
}

// CloseIfDue closes the source's open request if it has reached a threshold. Otherwise it says when that will be so
// without further records, or gives the zero time if no request is open.
func (s *Staging) CloseIfDue(ctx context.Context, source Source) (time.Time, error) {
	newest, err := s.NewestRequest(ctx, source.Name)
	if err != nil || !newest.IsOpen() {
		return time.Time{}, err
	}
	deadline := newest.OpenedAt.Add(source.Thresholds.MaxAge)
	if time.Now().Before(deadline) && !control.IsAhead(newest.OpenedAt) && newest.Records < source.Thresholds.MaxRecords {
		return deadline, nil
	}
	return time.Time{}, s.Write(ctx, source.Stream, func(w *Writer) error {
		_, err := w.openRequest(ctx, source) // closes the one that is due; the next is stored only once it has records
		return err
	})
}
