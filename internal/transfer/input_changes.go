package transfer

import (
	"context"
	"math"
	"strings"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// changeInput is a store's change log. Anything but a delta of it is the rows as they were at the end of the span.
type changeInput struct{ plan.Input }

// bytesPerField is about what a value takes in a batch.
const bytesPerField = 16

func (c changeInput) reach(ctx context.Context, from control.Reader) (store.Range, error) {
	state, err := c.Store.State(ctx, from)
	return store.Range{After: state.PrunedUpTo, UpTo: state.LastActivation}, err
}

func (c changeInput) cuts(ctx context.Context, from control.Reader, span store.Range) (cuts []cut, err error) {
	activations, err := c.Store.Activations(ctx, from, span, cutsAtOnce)
	next := cut{arrivedAt: time.UnixMicro(math.MaxInt64)}
	for i, a := range activations {
		next.position, next.seal, next.size = a.Number, a.Number, next.size+a.Changes*int64(len(c.Schema.Fields)+2)*bytesPerField
		if a.ArrivedAt.Before(next.arrivedAt) {
			next.arrivedAt = a.ArrivedAt
		}
		endsCommit := a.Number == span.UpTo || i+1 < len(activations) && !activations[i+1].ActivatedAt.Equal(a.ActivatedAt)
		if endsCommit {
			cuts, next = append(cuts, next), cut{arrivedAt: time.UnixMicro(math.MaxInt64)}
		}
	}
	if len(cuts) == 0 { // the span ends with an entry that has been pruned
		cuts = []cut{{position: span.UpTo, seal: span.UpTo, arrivedAt: control.Now()}}
	}
	return cuts, err
}

func (changeInput) part(_ context.Context, span store.Range) (store.Range, store.Extent, error) {
	return span, store.Delta, nil
}

func (changeInput) ends(_ context.Context, request *Request, _ int64) (time.Time, error) {
	thresholds := request.Transfer.Spec.Request
	if request.Records >= thresholds.MaxRecords || control.IsAhead(request.OpenedAt) {
		return control.Now(), nil
	}
	return request.OpenedAt.Add(thresholds.MaxAge), nil
}

// asRecords is what "as records" in extract.sql is written in terms of.
type asRecords struct {
	warehouse.Dialect
	Schema record.Schema
	Rows   string // a query for _mode and the fields' columns
	Order  string
	Taken  int64
}

func (c changeInput) query(dialect warehouse.Dialect, wanted stretch) string {
	// An earlier version of a transfer may read fields that the store has retired since.
	upstream := *c.Store
	upstream.Fields = upstream.Stored()
	rows := upstream.Images(wanted.span.After, wanted.span.UpTo)
	if wanted.extent != store.Delta {
		rows = upstream.RowsAfter(wanted.span.UpTo)
	}
	order := "order by _seq, " + strings.Join(upstream.Identity(), ", ") + ", _sign"
	return statements.Render("as records", asRecords{dialect, c.Schema, rows, order, wanted.taken})
}

func (c changeInput) extract(ctx context.Context, tx warehouse.Tx, table string, wanted stretch) (batch, error) {
	records, err := tx.Compute(ctx, table, c.query(tx.Dialect(), wanted))
	numbers := store.Range{After: wanted.taken, UpTo: wanted.taken + records}
	return batch{table: table, records: records, numbers: numbers, paired: len(c.Schema.Key) > 0}, err
}
