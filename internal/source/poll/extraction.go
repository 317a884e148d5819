package poll

import (
	"cmp"
	"context"
	"slices"

	"freshet/internal/control"
	"freshet/internal/format"
	"freshet/internal/problem"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/source/database"
	"freshet/internal/staging"
)

// extraction is one poll. Its rows go into a draft, which is staged in one commit with the new position.
type extraction struct {
	*reader
	conn  *database.Conn
	why   source.Manner
	draft *staging.Draft

	was, next position
	selected  []database.Selected // the fields, and after them the cursor
	digester  *digester

	full      bool   // the draft has all rows, and takes the place of the earlier ones
	unchanged bool   // the draft has nothing new
	digests   []byte // of the window, to be stored; nil if they stay as they are

	part    *record.Builder
	writing chan error // has the outcome of the last part's writing; nil if none is under way
}

func (e *extraction) run(ctx context.Context) error {
	mark, err := e.staging.Mark(ctx, e.Stream)
	if err != nil {
		return err
	} else if e.was, err = decodePosition(mark.Position); err != nil {
		return err
	}
	began, c := control.Now(), cursorOf(e.Spec)
	e.selected = database.Fields(e.Spec)
	e.next = position{Polls: e.was.Polls + 1, Table: e.Spec.Pull.Table.Value, Floor: everything}
	if c != nil && !slices.ContainsFunc(e.selected, func(s database.Selected) bool { return s.Name == c.column.Name }) {
		e.selected = append(e.selected, database.Selected{Column: c.column})
	}
	for _, one := range e.selected {
		if one.Name != "" {
			e.next.Columns = append(e.next.Columns, one.Name)
		}
	}
	e.next.Columns = slices.Compact(slices.Sorted(slices.Values(e.next.Columns)))
	e.digester, _ = newDigester(e.Spec, e.selected, e.next.Columns, e.secret)
	if c == nil {
		err = e.readAll(ctx)
	} else {
		err = e.readOn(ctx, c)
	}
	if err = cmp.Or(err, e.awaitPart()); err != nil {
		return err
	} else if e.part != nil && !e.unchanged {
		if err := e.draft.Add(ctx, e.part); err != nil {
			return err
		}
	}
	err = e.staging.Write(ctx, e.Stream, func(w *staging.Writer) error {
		if w.Position != mark.Position {
			return problem.New(problem.Unavailable, "another process has polled source %q at the same time; try again", e.Name)
		}
		if w.DueSince, w.Position = cmp.Or(w.FreshAt, source.Never), e.next.String(); e.next.Lost == "" {
			w.FreshAt = began
		}
		return e.stage(ctx, w)
	})
	if err == nil && e.next.Lost != "" {
		return e.StartOver(e.next.Lost)
	}
	return err
}

func (e *extraction) stage(ctx context.Context, w *staging.Writer) (err error) {
	switch {
	case e.unchanged:
	case e.full:
		_, err = w.AppendTable(ctx, e.Source, e.draft)
	default:
		err = w.AppendDrafts(ctx, e.draft)
	}
	if err != nil || e.digests == nil {
		return err
	}
	return saveWindow(ctx, w.Tx, e.Name, e.digests)
}

// readAll is for a source without a cursor. Unless someone has asked for it, a table that is as it was stages nothing.
func (e *extraction) readAll(ctx context.Context) error {
	compared := e.why == source.Routine && e.was.Polls > 0 && e.was.Cursor == ""
	read := func(visit func([][]byte) error) error {
		e.next.Sum = 0
		err := e.conn.Read(ctx, e.Spec.Pull, e.selected, database.Rows{}, func(values [][]byte) error {
			e.next.Sum += e.digester.digest(values)
			return visit(values)
		})
		e.unchanged = compared && e.was.Sum == e.next.Sum
		e.next.Still = e.unchanged
		return err
	}
	if e.full = true; e.was.Cursor != "" {
		e.digests = []byte{}
	}
	if compared && e.was.Still { // most likely it is again, and a draft would be written in vain
		if err := read(func([][]byte) error { return nil }); err != nil || e.unchanged {
			return err
		}
	}
	progress := func() {}
	if !compared {
		progress = e.showCopy(ctx, "it has no cursor")
	}
	return read(func(values [][]byte) error {
		progress()
		return e.add(ctx, values)
	})
}

// showCopy makes the reading of all rows part of the state. The function that it gives counts a row.
func (e *extraction) showCopy(ctx context.Context, why string) func() {
	const step = 4096
	shown := source.Copy{Why: why, Expected: e.conn.Estimate(ctx, e.Spec.Pull.Found)}
	e.copying.Store(new(shown))
	return func() {
		if shown.Rows++; shown.Rows%step == 0 {
			e.copying.Store(new(shown))
		}
	}
}

// add puts a row into the draft. Each part is written while the next is read.
func (e *extraction) add(ctx context.Context, values [][]byte) error {
	if e.part == nil {
		e.part = record.NewBuilder(e.Schema.Columns())
	}
	e.Layout.AppendRow(e.part, &format.Row{Mode: record.After, Values: values[:len(e.Schema.Fields)]})
	if !format.IsFull(e.part) {
		return nil
	} else if err := e.awaitPart(); err != nil {
		return err
	}
	part, written := e.part, make(chan error, 1)
	e.part, e.writing = record.NewBuilder(e.Schema.Columns()), written
	go func() { written <- e.draft.Add(ctx, part) }()
	return nil
}

func (e *extraction) awaitPart() error {
	if e.writing == nil {
		return nil
	}
	defer func() { e.writing = nil }()
	return <-e.writing
}
