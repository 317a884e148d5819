package cdc

import (
	"context"
	"errors"

	"freshet/internal/format"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/staging"
)

// packageSize is where a backlog begins the next package.
const packageSize = 4 << 20

// backlog is one source's records that have yet to be staged. All but the newest are on disk, in a draft.
type backlog struct {
	source  *source.Pulled
	log     *staging.Staging
	records *record.Builder // nil before the first of a package
	draft   *staging.Draft  // nil before the first package
	// whole is true if the table was empty before these.
	whole bool
}

func (b *backlog) isEmpty() bool { return b.records == nil && b.draft == nil && !b.whole }

func (b *backlog) size() int {
	if b.records == nil {
		return 0
	}
	return b.records.Size()
}

func (b *backlog) add(ctx context.Context, row *format.Row) error {
	if b.records == nil {
		b.records = record.NewBuilder(b.source.Schema.Columns())
	}
	records := b.records
	if b.source.Layout.AppendRow(records, row); records.Size() < packageSize {
		return nil
	} else if err := b.spill(ctx); err != nil {
		return err
	}
	records.Reset() // the next package is likely to fill too
	b.records = records
	return nil
}

// spill leaves nothing in memory.
func (b *backlog) spill(ctx context.Context) error {
	if b.records == nil {
		return nil
	}
	draft, err := b.finish(ctx)
	if err != nil {
		return err
	}
	return draft.Spill(ctx)
}

// finish gives the draft with all records.
func (b *backlog) finish(ctx context.Context) (*staging.Draft, error) {
	if b.draft == nil {
		b.draft = b.log.NewDraft(b.source.Source)
	}
	records := b.records
	if b.records = nil; records == nil {
		return b.draft, nil
	}
	return b.draft, b.draft.Add(ctx, records)
}

// clear throws away whatever has not been staged.
func (b *backlog) clear(ctx context.Context) error {
	draft := b.draft
	if b.records, b.draft, b.whole = nil, nil, false; draft == nil {
		return nil
	}
	return draft.Discard(context.WithoutCancel(ctx))
}

func clearAll(ctx context.Context, backlogs []*backlog) (err error) {
	for _, b := range backlogs {
		err = errors.Join(err, b.clear(ctx))
	}
	return err
}
