package transfer

import (
	"context"
	"math"
	"time"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/warehouse"
)

// input is an ordered log of records that transfers follow: a source's staging, or a store's change log. A position in
// it is the number of a package or of an activation.
type input interface {
	// head is the last position that can be read.
	head(ctx context.Context, from control.Reader) (int64, error)
	// cuts lists the first few places after a position at which a batch may end. There is one if after < upTo.
	cuts(ctx context.Context, from control.Reader, after, upTo int64) ([]cut, error)
	// extract loads the records between two positions into a work table. Those that have no numbers yet are numbered
	// on from taken.
	extract(ctx context.Context, tx warehouse.Tx, table string, after, upTo, taken int64) (batch, error)
	// ends says when a transfer's open request is to close. The zero time means that the input will tell.
	ends(ctx context.Context, request *Request, reached int64) (time.Time, error)
}

// cut is the end of a push, or of a commit to a store.
type cut struct {
	position      int64
	size          int64 // since the cut before
	sourceRequest int64
	arrivedAt     time.Time
}

// batch is records in a work table, or a subquery on one, which has record.NumberColumn and the columns of the input's schema.
type batch struct {
	table   string
	records int64
	// These are false if no record leaves a field out, has an old key, or is half of a pair. That saves steps.
	absent, moved, paired bool
}

// cutsAtOnce bounds the look ahead, and with it a batch of very small packages.
const cutsAtOnce = 5000

func (r *Runner) input(from plan.Input) input {
	if from.Source != nil {
		return stagedInput{r.Staging, from.Source, r.BatchSize}
	}
	return changeInput{from}
}

type stagedInput struct {
	log       *staging.Staging
	source    *plan.Source
	batchSize int64 // a larger push goes through memory in parts
}

func (s stagedInput) head(ctx context.Context, _ control.Reader) (int64, error) {
	return s.log.Head(ctx, s.source.Stream)
}

func (s stagedInput) cuts(ctx context.Context, _ control.Reader, after, upTo int64) (cuts []cut, err error) {
	var next cut
	for len(cuts) == 0 && after < upTo {
		packages, err := s.log.Packages(ctx, s.source.Stream, after, upTo, cutsAtOnce)
		if err != nil {
			return nil, err
		}
		if len(packages) == 0 || packages[0].Number != after+1 {
			return nil, s.log.Missing(s.source.Stream, after+1)
		}
		for _, p := range packages {
			if next.arrivedAt.IsZero() {
				next.arrivedAt = p.StagedAt
			}
			after, next.position, next.sourceRequest, next.size = p.Number, p.Number, p.Request, next.size+p.Size
			if p.Sealed {
				cuts, next = append(cuts, next), cut{}
			}
		}
	}
	return cuts, nil
}

func (s stagedInput) extract(ctx context.Context, tx warehouse.Tx, table string, after, upTo, _ int64) (batch, error) {
	extracted, schema := batch{table: table}, s.source.Schema
	columns := append(schema.Columns(), record.NumberColumn)
	var waiting []record.Batch
	var size int64
	inParts := false
	err := s.log.Read(ctx, staging.Selection{Source: s.source.Source, After: after, UpTo: upTo}, func(c staging.Contents) error {
		records, err := s.source.Conform(c)
		if err != nil {
			return err
		}
		extracted.records += int64(records.Len())
		extracted.absent = extracted.absent || records.HasValues(record.AbsentColumn)
		extracted.paired = extracted.paired || records.HasValues(record.PairedColumn)
		extracted.moved = extracted.moved || len(schema.Key) > 0 && records.HasValues(schema.OldKeyColumn(0))
		if waiting, size = append(waiting, records.Numbered(c.FirstRecord)), size+records.Size(); size > 2*s.batchSize {
			err = tx.Load(ctx, table, columns, waiting...)
			waiting, size, inParts = nil, 0, true
		}
		return err
	})
	switch {
	case err != nil:
	case inParts || len(waiting) == 0:
		err = tx.Load(ctx, table, columns, waiting...)
	default:
		extracted.table, err = warehouse.LoadFilled(ctx, tx, table, waiting)
	}
	return extracted, err
}

// ends closes a transfer's request together with the source's.
func (s stagedInput) ends(ctx context.Context, request *Request, reached int64) (time.Time, error) {
	source, err := s.log.Request(ctx, s.source.Name, request.sourceRequest)
	if err != nil || source.IsOpen() || reached < source.LastPackage {
		return time.Time{}, err
	}
	return source.ClosedAt, nil
}

type changeInput struct{ plan.Input }

func (c changeInput) head(ctx context.Context, from control.Reader) (int64, error) {
	state, err := c.Store.State(ctx, from)
	return state.LastActivation, err
}

func (c changeInput) cuts(ctx context.Context, from control.Reader, after, upTo int64) (cuts []cut, err error) {
	const bytesPerField = 16
	activations, err := c.Store.Activations(ctx, from, after, upTo, cutsAtOnce)
	next := cut{arrivedAt: time.UnixMicro(math.MaxInt64)}
	for i, a := range activations {
		next.position, next.size = a.Number, next.size+a.Changes*int64(len(c.Schema.Fields)+2)*bytesPerField
		if a.ArrivedAt.Before(next.arrivedAt) {
			next.arrivedAt = a.ArrivedAt
		}
		endsCommit := a.Number == upTo || i+1 < len(activations) && !activations[i+1].ActivatedAt.Equal(a.ActivatedAt)
		if endsCommit {
			cuts, next = append(cuts, next), cut{arrivedAt: time.UnixMicro(math.MaxInt64)}
		}
	}
	return cuts, err
}

func (c changeInput) extract(ctx context.Context, tx warehouse.Tx, table string, after, upTo, taken int64) (batch, error) {
	records, err := tx.Compute(ctx, table, statements.Render("changes as records", struct {
		warehouse.Dialect
		Schema record.Schema
		Images string
		Taken  int64
	}{tx.Dialect(), c.Schema, c.Store.Images(after, upTo), taken}))
	return batch{table: table, records: records, paired: len(c.Schema.Key) > 0}, err
}

func (changeInput) ends(_ context.Context, request *Request, _ int64) (time.Time, error) {
	if request.Records >= project.DefaultThresholds.MaxRecords {
		return control.Now(), nil
	}
	return request.OpenedAt.Add(project.DefaultThresholds.MaxAge), nil
}
