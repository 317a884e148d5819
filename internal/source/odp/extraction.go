package odp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/zeebo/xxh3"

	"freshet/internal/control"
	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/staging"
)

// extraction is one read: of all rows, or of one delta.
type extraction struct {
	*reader
	why   source.Manner
	draft *staging.Draft
	rows  *rowReader

	stored    string // the position in staging
	was, next position
	described *Metadata // nil until it is needed

	shown     *source.Copy // nil for a delta
	count     int64
	full      bool // the draft takes the place of the earlier rows
	unchanged bool // the draft has nothing new

	part   *record.Builder
	before []byte // a before image, until the next row shows whether they pair
}

func (e *extraction) run(ctx context.Context) error {
	mark, err := e.stream.Staging.Mark(ctx, e.Stream)
	if err != nil {
		return err
	}
	began := control.Now()
	e.stored, e.was, e.next = mark.Position, decodePosition(mark.Position), newPosition(e.service, e.Spec.Pull)
	e.service.waiting = e.showWaiting
	if e.refusal() != nil { // it may have been mended
		if err := e.describe(ctx); err != nil {
			return err
		}
	}
	if err := e.extract(ctx); err != nil {
		return err
	} else if err := e.finishDraft(ctx); err != nil {
		return err
	}
	return e.store(ctx, e.next, func(w *staging.Writer) (err error) {
		if w.DueSince = cmp.Or(w.FreshAt, source.Never); !e.mayBeRepeat() {
			w.FreshAt = began
		}
		switch {
		case e.unchanged:
		case e.full:
			_, err = w.AppendTable(ctx, e.Source, e.draft)
		default:
			err = w.AppendDrafts(ctx, e.draft)
		}
		return err
	})
}

// mayBeRepeat reports whether the rows may be a delta that was cut earlier, so that newer changes wait behind it.
func (e *extraction) mayBeRepeat() bool { return !e.inStep && e.shown == nil && e.count > 0 }

func (e *extraction) extract(ctx context.Context) error {
	switch was := e.was; {
	case !e.next.Tracked:
		e.full = true
		return e.readAll(ctx, "it has no deltas")
	case e.why == source.Anew || was.Replacing:
		e.full = true
		return e.readAll(ctx, "it was asked for")
	case was.Token != "" && was.Selection != e.next.Selection:
		return e.StartOver("its subscription is for another service, client, entity set, filter or select")
	case was.Token != "":
		return e.readChanges(ctx)
	case was.EntitySet != "" && !was.Tracked:
		e.full = true
		return e.readAll(ctx, "it has got deltas")
	}
	if newest, err := e.stream.Staging.NewestRequest(ctx, e.Name); err != nil {
		return err
	} else if newest.Number > 0 {
		return e.StartOver("it has records from before it read this entity set, and no position that goes with them")
	}
	return e.readAll(ctx, "it is new")
}

func (e *extraction) store(ctx context.Context, at position, with func(*staging.Writer) error) error {
	return e.stream.Staging.Write(ctx, e.Stream, func(w *staging.Writer) error {
		if w.Position != e.stored {
			return problem.New(problem.Unavailable, "another process has read source %q at the same time; try again", e.Name)
		}
		w.Position, e.stored = at.String(), at.String()
		return with(w)
	})
}

// describe makes sure that the entity set is as the project knows it, or a new property's values would be lost.
func (e *extraction) describe(ctx context.Context) (err error) {
	if e.described != nil {
		return nil
	} else if e.described, err = e.service.metadata(ctx); err != nil {
		return err
	}
	pull := e.Spec.Pull
	if !e.described.Table(pull.Table.Value, pull.ODP.Properties()).Equal(pull.Found.Latest()) {
		return source.ErrOutdated
	} else if refusal := e.refusal(); refusal != nil {
		return refusal
	}
	return nil
}

func (e *extraction) readAll(ctx context.Context, why string) error {
	if err := e.describe(ctx); err != nil {
		return err
	}
	e.shown = &source.Copy{Why: why}
	e.showWaiting("")
	if e.was.Tracked && e.was.Selection != e.next.Selection && e.was.Connection == e.next.Connection {
		if err := e.service.terminate(ctx, e.described, e.was.EntitySet); err != nil { // or SAP would go on queueing for it
			return err
		}
	}
	if begun := e.next; begun.Tracked {
		begun.Replacing = e.full
		if err := e.store(ctx, begun, func(*staging.Writer) error { return nil }); err != nil {
			return err
		}
	}
	pull, seed := e.Spec.Pull, xxh3.Hash(e.stream.Secret)
	end, err := e.service.readPages(ctx, e.service.firstRead(pull, e.described), preference(pull, e.next.Tracked), func(object []byte) error {
		if !e.next.Tracked {
			e.next.Sum += xxh3.HashSeed(object, seed)
		} else if pull.WithoutData && !e.full {
			return nil
		}
		return e.add(ctx, object)
	})
	if err != nil {
		return err
	} else if !e.next.Tracked {
		e.unchanged = e.why == source.Routine && e.was == e.next
		return nil
	}
	e.next.Token, err = e.tokenAt(ctx, end, true)
	return err
}

func (e *extraction) readChanges(ctx context.Context) error {
	pull := e.Spec.Pull
	// The metadata is asked for with the first row, so that a quiet queue does not cost it.
	var described error
	end, err := e.service.readPages(ctx, e.service.changesAfter(pull.Table.Value, e.was.Token), preference(pull, true), func(object []byte) error {
		if described = e.describe(ctx); described != nil {
			return described
		}
		return e.add(ctx, object)
	})
	if end.pages == 0 && described == nil && hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusGone) {
		if err := e.describe(ctx); err != nil { // it may be the service that has gone
			return err
		}
		return e.StartOver(fmt.Sprintf("its delta token %s has expired, or its subscription was ended: %s", e.was.Token, err))
	} else if err != nil {
		return err
	}
	if e.next.Token, err = e.tokenAt(ctx, end, false); err == nil && e.count > 0 && e.next.Token == e.was.Token {
		return problem.New(problem.Unavailable, "the service has sent changes without a new token, so they would come again")
	}
	return err
}

// showWaiting also shows how far a copy has come. A delta counts as one for as long as it has to wait.
func (e *extraction) showWaiting(what string) {
	if e.shown != nil {
		e.copying.Store(&source.Copy{Why: e.shown.Why, Rows: e.count, Waiting: what})
	} else if e.copying.Store(nil); what != "" {
		e.copying.Store(&source.Copy{Why: "it reads a delta", Rows: e.count, Waiting: what})
	}
}

func (e *extraction) add(ctx context.Context, object []byte) error {
	if e.count++; e.count%4096 == 0 {
		e.showWaiting("")
	}
	row, err := e.rows.read(object)
	if err == nil && e.before != nil {
		if err = e.appendBefore(row.Mode == record.After || row.Mode == record.New); err == nil {
			row, err = e.rows.read(object)
		}
	}
	if err != nil {
		return err
	} else if e.part == nil {
		e.part = record.NewBuilder(e.Schema.Columns())
	}
	if row.Mode == record.Before {
		e.before = bytes.Clone(object)
	} else {
		e.Layout.AppendRow(e.part, row)
	}
	if format.IsFull(e.part) {
		err = e.draft.Add(ctx, e.part)
		e.part = record.NewBuilder(e.Schema.Columns())
	}
	return err
}

func (e *extraction) appendBefore(paired bool) error {
	row, err := e.rows.read(e.before)
	if e.before = nil; paired {
		e.part.SetInt(record.PairedColumn, 1)
	}
	e.Layout.AppendRow(e.part, row)
	return err
}

func (e *extraction) finishDraft(ctx context.Context) error {
	if e.part == nil || e.unchanged {
		return nil
	} else if e.before != nil {
		if err := e.appendBefore(false); err != nil {
			return err
		}
	}
	return e.draft.Add(ctx, e.part)
}
