package staging

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
)

// Writer adds to one stream within one transaction. A source can keep its own tables in step through Tx.
type Writer struct {
	Tx control.Tx

	stream                  string
	now                     time.Time
	lastPackage, lastRecord int64
	sealedPackage           int64
	position                string
	requests                map[string]*openRequest // by source

	// The newest package is written once it is known whether it ends with a seal.
	pending *entry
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

type openRequest struct {
	Request
	source Source
}

// Write runs work under the stream's lock. What it appended is on disk when Write returns nil.
func (s *Staging) Write(ctx context.Context, stream string, work func(*Writer) error) error {
	err := s.db.Write(ctx, func(tx control.Tx) error {
		w := &Writer{Tx: tx, stream: stream, requests: map[string]*openRequest{}}
		const lock = `update streams set last_package = last_package where name = $1
			returning last_package, last_record, sealed_package, source_position`
		err := control.Select(tx, lock, stream).Into(ctx, &w.lastPackage, &w.lastRecord, &w.sealedPackage, &w.position)
		if err != nil {
			return fmt.Errorf("locking stream %q: %w", stream, err)
		}
		w.now = control.Now()
		if err := work(w); err != nil {
			return err
		}
		return w.finish(ctx)
	})
	if err == nil {
		s.OnChange(stream)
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

func (w *Writer) openRequest(ctx context.Context, source Source) (*openRequest, error) {
	current := w.requests[source.Name]
	if current == nil {
		newest, err := newestRequest(ctx, w.Tx, source.Name)
		if err != nil {
			return nil, err
		}
		current = &openRequest{newest, source}
		w.requests[source.Name] = current
		if err := w.closeIfDue(ctx, current); err != nil {
			return nil, err
		}
	}
	if !current.IsOpen() {
		current.Request = Request{
			Source: source.Name, Number: current.Number + 1, Stream: w.stream, OpenedAt: w.now, FirstPackage: w.lastPackage + 1,
			LastPackage: w.lastPackage, FirstRecord: w.lastRecord + 1,
		}
	}
	return current, nil
}

// Append adds a package to the source's open request.
func (w *Writer) Append(ctx context.Context, source Source, records *record.Builder) error {
	return w.append(ctx, source, newEntry(records))
}

func (w *Writer) append(ctx context.Context, source Source, e entry) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	request, err := w.openRequest(ctx, source)
	if err != nil {
		return err
	}
	e.Stream, e.Number, e.FirstRecord, e.StagedAt = w.stream, w.lastPackage+1, w.lastRecord+1, w.now
	e.Source, e.Request, e.SchemaVersion = source.Name, request.Number, source.Schema.Version
	w.pending = &e
	w.lastPackage++
	w.lastRecord += w.pending.Records
	request.LastPackage = w.lastPackage
	request.Records += w.pending.Records
	request.Invalid += w.pending.Invalid
	return nil
}

// Seal lets readers see what has been appended, and stores the position that the source has reached with it. Requests
// close only here, so that none ends in the middle of a push.
func (w *Writer) Seal(ctx context.Context, position string) error {
	if w.pending != nil {
		w.pending.Sealed = true
	} else if w.sealedPackage < w.lastPackage {
		const seal = "update package_entries set sealed = true where stream = $1 and number = $2"
		if _, err := w.Tx.Exec(ctx, seal, w.stream, w.lastPackage); err != nil {
			return err
		}
	}
	w.sealedPackage, w.position = w.lastPackage, position
	for _, request := range w.requests {
		if err := w.closeIfDue(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) closeIfDue(ctx context.Context, request *openRequest) error {
	switch thresholds := request.source.Thresholds; {
	case !request.IsOpen() || request.Records == 0 || request.LastPackage > w.sealedPackage:
		return nil
	case request.Records >= thresholds.MaxRecords:
		return request.close(ctx, w, "max_records")
	case w.now.Sub(request.OpenedAt) >= thresholds.MaxAge:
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

var encodingBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// withEncoded lends out the batch's bytes.
func withEncoded(batch record.Batch, use func(data []byte) error) error {
	data := encodingBuffers.Get().(*bytes.Buffer)
	defer encodingBuffers.Put(data)
	data.Reset()
	if err := batch.Encode(data); err != nil {
		return err
	}
	return use(data.Bytes())
}

func (w *Writer) flush(ctx context.Context) error {
	p := w.pending
	if p == nil {
		return nil
	}
	w.pending = nil
	insert := func(draft, part, data any) error {
		const insert = "insert into package_entries values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"
		_, err := w.Tx.Exec(ctx, insert, p.Stream, p.Number, p.Source, p.Request, p.SchemaVersion, p.FirstRecord,
			p.Records, p.Invalid, p.Size, p.Sealed, p.StagedAt.UnixMicro(), draft, part, data)
		return err
	}
	if p.draft != "" {
		return insert(p.draft, p.part, nil)
	}
	return withEncoded(p.batch, func(data []byte) error { return insert(nil, nil, data) })
}

func (w *Writer) finish(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	for _, request := range w.requests {
		if request.IsOpen() && request.Records > 0 {
			if err := request.save(ctx, w.Tx); err != nil {
				return err
			}
		}
	}
	const save = `update streams set last_package = $2, last_record = $3, sealed_package = $4, source_position = $5
		where name = $1`
	_, err := w.Tx.Exec(ctx, save, w.stream, w.lastPackage, w.lastRecord, w.sealedPackage, w.position)
	return err
}
