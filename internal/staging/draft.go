package staging

import (
	"context"
	"crypto/rand"
	"errors"

	"freshet/internal/control"
	"freshet/internal/record"
)

// Draft is a whole request in the making, of any size.
//
// Its parts are committed one by one, outside the stream. They have no numbers and no reader finds them, and the stream
// goes on taking pushes. One small transaction then makes packages of them, without touching their data.
type Draft struct {
	staging *Staging
	source  Source
	id      string // empty until a part has been written
	entries []entry
}

// NewDraft starts a request of the source. The caller ends it with Discard, whether or not it has been appended.
func (s *Staging) NewDraft(source Source) *Draft { return &Draft{staging: s, source: source} }

// Add takes the next package. The newest one stays in memory, so a request with just one takes just one commit.
func (d *Draft) Add(ctx context.Context, records *record.Builder) error {
	if records.Len() == 0 {
		return nil
	}
	if part := len(d.entries); part > 0 {
		if err := d.write(ctx, &d.entries[part-1], part); err != nil {
			return err
		}
	}
	d.entries = append(d.entries, newEntry(records))
	return nil
}

func (d *Draft) write(ctx context.Context, e *entry, part int) error {
	if part == 1 {
		d.id = rand.Text()
	}
	batch := e.batch
	e.batch, e.draft, e.part = record.Batch{}, d.id, part
	return withEncoded(batch, func(data []byte) error {
		return d.staging.db.Write(ctx, func(tx control.Tx) error {
			if part == 1 {
				if _, err := tx.Exec(ctx, "insert into open_drafts values ($1)", d.id); err != nil {
					return err
				}
			}
			_, err := tx.Exec(ctx, "insert into draft_parts values ($1, $2, $3, $4)", d.id, part, d.source.Name, data)
			return err
		})
	})
}

// AppendDraft closes the source's open request, and adds the draft after it as a sealed and closed one.
func (w *Writer) AppendDraft(ctx context.Context, d *Draft, file string, full bool) (Request, error) {
	if err := d.close(ctx, w.Tx); err != nil {
		return Request{}, err
	}
	request, err := w.openRequest(ctx, d.source)
	if err == nil && request.Records > 0 {
		if err = request.close(ctx, w, "load"); err == nil {
			request, err = w.openRequest(ctx, d.source)
		}
	}
	if err != nil {
		return Request{}, err
	}
	for _, e := range d.entries {
		if err := w.append(ctx, d.source, e); err != nil {
			return Request{}, err
		}
	}
	request.File, request.Full = file, full && request.Records > 0 // an empty load deletes nothing
	if err := request.close(ctx, w, "load"); err != nil {
		return Request{}, err
	}
	return request.Request, w.Seal(ctx, w.position)
}

const closeDraft = "delete from open_drafts where draft = $1"

// close keeps the draft from being discarded, and makes sure that this has not begun.
func (d *Draft) close(ctx context.Context, tx control.Tx) error {
	if d.id == "" {
		return nil
	}
	if _, err := tx.Exec(ctx, closeDraft, d.id); err != nil {
		return err
	}
	var parts int
	err := control.Select(tx, "select count(*) from draft_parts where draft = $1", d.id).Into(ctx, &parts)
	if err == nil && parts != len(d.entries)-1 {
		return errors.New("another process has opened the project, and has discarded this unfinished load")
	}
	return err
}

// Discard throws the draft away, unless a commit has appended it. The database decides that, since a commit that
// reports a failure may have happened all the same.
func (d *Draft) Discard(ctx context.Context) error {
	if d.id == "" {
		return nil
	}
	return d.staging.discard(ctx, d.id)
}

// DiscardDrafts throws away the drafts that a crash has left. It is for a process that has just opened the project.
func (s *Staging) DiscardDrafts(ctx context.Context) error {
	ids, err := control.Collect(ctx, control.Select(s.db, "select draft from open_drafts"), func(id *string) []any { return []any{id} })
	for _, id := range ids {
		err = errors.Join(err, s.discard(ctx, id))
	}
	return err
}

// discard takes a transaction for each part, so that no push waits for all of them.
func (s *Staging) discard(ctx context.Context, id string) error {
	for left := int64(1); left > 0; {
		err := s.db.Write(ctx, func(tx control.Tx) (err error) {
			const lock = "update open_drafts set draft = draft where draft = $1"
			if left, err = tx.Exec(ctx, lock, id); err != nil || left == 0 {
				return err
			}
			const drop = "delete from draft_parts where draft = $1 and part = (select max(part) from draft_parts where draft = $1)"
			if left, err = tx.Exec(ctx, drop, id); err == nil && left == 0 {
				_, err = tx.Exec(ctx, closeDraft, id)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
