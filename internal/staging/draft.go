package staging

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/record"
)

// Draft is packages in the making, of any size: a file, a table's copy or a large source transaction.
//
// Its parts are committed one by one, outside the stream. They have no numbers and no reader finds them, and the stream
// goes on taking pushes. One small transaction then makes packages of them, without touching their data.
type Draft struct {
	staging *Staging
	source  Source
	id      string // empty until a part has been written
	entries []entry
	written int // of the entries
}

// NewDraft starts one for the source. The caller ends it with Discard, whether or not it has been appended.
func (s *Staging) NewDraft(source Source) *Draft { return &Draft{staging: s, source: source} }

// Add takes the next package. The newest one stays in memory, so a request with just one takes just one commit.
func (d *Draft) Add(ctx context.Context, records *record.Builder) error {
	if records.Len() == 0 {
		return nil
	}
	err := d.Spill(ctx)
	d.entries = append(d.entries, newEntry(records))
	return err
}

// Spill writes the package that is in memory.
func (d *Draft) Spill(ctx context.Context) error {
	if d.written == len(d.entries) {
		return nil
	} else if d.written == 0 {
		d.id = rand.Text()
	}
	e := &d.entries[d.written]
	batch := e.batch
	d.written++
	e.batch, e.draft, e.part = record.Batch{}, d.id, d.written
	return withEncoded(batch, func(data []byte) error {
		return d.staging.write(ctx, func(tx control.Tx) error {
			statement, args := lockDraft, []any{d.id}
			if e.part == 1 {
				statement, args = "insert into open_drafts values ($1, $2)", append(args, d.staging.Member.ID)
			}
			if open, err := tx.Exec(ctx, statement, args...); err != nil || open == 0 {
				return cmp.Or(err, errDiscarded)
			}
			_, err := tx.Exec(ctx, "insert into draft_parts values ($1, $2, $3, $4)", d.id, e.part, d.source.Name, data)
			return err
		})
	})
}

// AppendDrafts adds the drafts' packages to their source's open request.
func (w *Writer) AppendDrafts(ctx context.Context, drafts ...*Draft) error {
	for _, d := range drafts {
		if err := d.close(ctx, w.Tx); err != nil {
			return err
		}
		for _, e := range d.entries {
			if err := w.append(ctx, d.source, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// AppendFile closes the source's open request, and adds a file's draft after it as a closed one.
func (w *Writer) AppendFile(ctx context.Context, d *Draft, file string, full bool) (Request, error) {
	return w.appendRequest(ctx, d.source, file, full && len(d.entries) > 0, d) // an empty file deletes nothing
}

// AppendTable is AppendFile for all the rows that a source's table has. A table without any does delete the others, so
// its request gets a record that says so.
func (w *Writer) AppendTable(ctx context.Context, source Source, drafts ...*Draft) (Request, error) {
	if !slices.ContainsFunc(drafts, func(d *Draft) bool { return len(d.entries) > 0 }) {
		emptied := record.NewBuilder(source.Schema.Columns())
		emptied.AddEmptied()
		drafts = []*Draft{{source: source, entries: []entry{newEntry(emptied)}}}
	}
	return w.appendRequest(ctx, source, "", true, drafts...)
}

func (w *Writer) appendRequest(ctx context.Context, source Source, file string, full bool, drafts ...*Draft) (Request, error) {
	request, err := w.openRequest(ctx, source)
	if err == nil && request.Records > 0 {
		if err = request.close(ctx, w, "load"); err == nil {
			request, err = w.openRequest(ctx, source)
		}
	}
	if err == nil {
		err = w.AppendDrafts(ctx, drafts...)
	}
	if err != nil {
		return Request{}, err
	}
	request.File, request.Full = file, full
	err = request.close(ctx, w, "load")
	return request.Request, err
}

const (
	lockDraft  = "update open_drafts set draft = draft where draft = $1"
	closeDraft = "delete from open_drafts where draft = $1"
)

var errDiscarded = problem.New(problem.Unavailable, "another process has taken this one for dead, and has discarded its unfinished load; load again")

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
	if err == nil && parts != d.written {
		return errDiscarded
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

// DiscardDrafts throws away the drafts of the processes that have ended. One that is alone calls it only when it opens
// the project, since it takes them all.
func (s *Staging) DiscardDrafts(ctx context.Context) error {
	query := control.Select(s.db, "select draft from open_drafts where member not in "+cluster.Present)
	ids, err := control.Collect(ctx, query, func(id *string) []any { return []any{id} })
	for _, id := range ids {
		err = errors.Join(err, s.discard(ctx, id))
	}
	return err
}

// discard takes a transaction for each part, so that no push waits for all of them.
func (s *Staging) discard(ctx context.Context, id string) error {
	for left := int64(1); left > 0; {
		err := s.write(ctx, func(tx control.Tx) (err error) {
			if left, err = tx.Exec(ctx, lockDraft, id); err != nil || left == 0 {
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
