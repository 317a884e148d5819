package staging

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/lifecycle"
	"freshet/internal/record"
)

// Writer adds to one stream within one transaction. A source can keep its own tables in step through Tx.
type Writer struct {
	Tx control.Tx
	// Mark is saved with the transaction. A pulled source makes sure that it is the one it has read on from, and moves it.
	Mark
	// DueSince is for the packages that follow, if their records may have been in their database for a while.
	DueSince time.Time

	stream   string
	now      time.Time
	lastSeal int64
	requests map[string]*newest // by source
}

// Mark is how far a stream has been read. Senders keep their own positions, so theirs is the zero Mark.
type Mark struct {
	Position string
	FreshAt  time.Time // all that the source had then is staged
}

// newest is a source's newest request.
type newest struct {
	Request
	source   Source
	unsealed bool // it has packages since the last seal
}

// entry is a package on its way into the table. Its records are in a batch, or else in a part of a draft.
type entry struct {
	Package
	batch record.Batch
	draft string
	part  int
}

func newEntry(records *record.Builder) entry {
	return entry{batch: records.Batch(), Package: Package{
		Records: int64(records.Len()), Invalid: int64(records.Count(record.ReasonColumn)), Size: int64(records.Size()),
	}}
}

// Mark gives a stream's mark.
func (s *Staging) Mark(ctx context.Context, stream string) (mark Mark, err error) {
	query := control.Select(s.db, "select source_position, fresh_at from streams where name = $1", stream)
	_, err = query.Find(ctx, &mark.Position, control.Time(&mark.FreshAt))
	return mark, err
}

const lockStream = "insert into streams values ($1, 0, '', null) on conflict (name) do update set last_seal = streams.last_seal"

// Write runs work under the stream's lock, and seals what it has appended. That is on disk when Write returns nil.
func (s *Staging) Write(ctx context.Context, stream string, work func(*Writer) error) error {
	w := &Writer{stream: stream, requests: map[string]*newest{}}
	err := s.db.Write(ctx, func(tx control.Tx) error {
		const lock = lockStream + " returning last_seal, source_position, fresh_at"
		if err := control.Select(tx, lock, stream).Into(ctx, &w.lastSeal, &w.Position, control.Time(&w.FreshAt)); err != nil {
			return fmt.Errorf("locking stream %q: %w", stream, err)
		} else if err := s.Member.FenceObject(ctx, tx, lifecycle.Stream(stream)); err != nil {
			return err
		}
		w.Tx, w.now = tx, control.Now()
		w.lastSeal = max(w.lastSeal, w.now.UnixMicro()) // so that a source's seals go on rising if it joins another stream
		if err := work(w); err != nil {
			return err
		}
		return w.finish(ctx)
	})
	for source := range w.requests { // after an error too, since a commit can happen and its answer be lost
		s.OnChange(source)
		s.Member.Tell(cluster.TopicData, source)
	}
	return err
}

// Request gives the request that the source's next package goes into, and opens one if need be.
func (w *Writer) Request(ctx context.Context, source Source) (Request, error) {
	open, err := w.openRequest(ctx, source)
	if err != nil {
		return Request{}, err
	}
	return open.Request, nil
}

func (w *Writer) newest(ctx context.Context, source Source) (*newest, error) {
	if w.requests[source.Name] == nil {
		request, err := newestRequest(ctx, w.Tx, source.Name)
		if err != nil {
			return nil, err
		}
		w.requests[source.Name] = &newest{Request: request, source: source}
	}
	return w.requests[source.Name], nil
}

func (w *Writer) openRequest(ctx context.Context, source Source) (*newest, error) {
	current, err := w.newest(ctx, source)
	if err == nil {
		err = w.closeIfDue(ctx, current)
	}
	if err == nil && !current.IsOpen() {
		current.Request = Request{
			Source: source.Name, Number: current.Number + 1, OpenedAt: w.now, FirstPackage: current.LastPackage + 1,
			LastPackage: current.LastPackage, FirstRecord: max(current.FirstRecord, 1) + current.Records,
		}
	}
	return current, err
}

// Append adds a package to the source's open request.
func (w *Writer) Append(ctx context.Context, source Source, records *record.Builder) error {
	return w.append(ctx, source, newEntry(records))
}

func (w *Writer) append(ctx context.Context, source Source, e entry) error {
	request, err := w.openRequest(ctx, source)
	if err != nil {
		return err
	}
	first := request.FirstRecord + request.Records
	request.LastPackage, request.Records, request.Invalid = request.LastPackage+1, request.Records+e.Records, request.Invalid+e.Invalid
	request.unsealed = true
	insert := func(draft, part, data any) error {
		const insert = "insert into package_entries values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"
		_, err := w.Tx.Exec(ctx, insert, source.Name, request.LastPackage, request.Number, source.Schema.Version, first,
			e.Records, e.Invalid, e.Size, w.lastSeal+1, w.now.UnixMicro(), cmp.Or(w.DueSince, w.now).UnixMicro(), draft, part, data)
		return err
	}
	if e.draft != "" {
		return insert(e.draft, e.part, nil)
	}
	return withEncoded(e.batch, func(data []byte) error { return insert(nil, nil, data) })
}

// Seal ends what has been appended, which transfers take all at once. Requests close only here, so that none ends in the
// middle of a push.
func (w *Writer) Seal(ctx context.Context) error {
	w.lastSeal++
	for _, request := range w.requests {
		request.unsealed = false
		if err := w.closeIfDue(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) closeIfDue(ctx context.Context, request *newest) error {
	switch thresholds := request.source.Thresholds; {
	case !request.IsOpen() || request.Records == 0 || request.unsealed:
		return nil
	case request.Records >= thresholds.MaxRecords:
		return request.close(ctx, w, "max_records")
	case w.now.Sub(request.OpenedAt) >= thresholds.MaxAge, control.IsAhead(request.OpenedAt):
		return request.close(ctx, w, "max_age")
	default:
		return nil
	}
}

// MostUndeclared bounds the names that are kept. A sender that makes up a new one for each record must not fill the table.
const MostUndeclared = 1000

// NoteUndeclared adds to the counts of the fields that a source does not declare.
func (w *Writer) NoteUndeclared(ctx context.Context, source string, counts map[string]int64) error {
	const note = `insert into undeclared_fields select $1, $2, $3
		where (select count(*) from undeclared_fields where source = $1 and name <> $2) < $4
		on conflict (source, name) do update set records = undeclared_fields.records + excluded.records`
	for name, records := range counts {
		if _, err := w.Tx.Exec(ctx, note, source, name, records, MostUndeclared); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) finish(ctx context.Context) error {
	if err := w.Seal(ctx); err != nil {
		return err
	}
	for _, request := range w.requests {
		if request.IsOpen() && request.Records > 0 {
			if err := request.save(ctx, w.Tx); err != nil {
				return err
			}
		}
	}
	const save = "update streams set last_seal = $2, source_position = $3, fresh_at = $4 where name = $1"
	_, err := w.Tx.Exec(ctx, save, w.stream, w.lastSeal, w.Position, sql.NullInt64{Int64: w.FreshAt.UnixMicro(), Valid: !w.FreshAt.IsZero()})
	return err
}
