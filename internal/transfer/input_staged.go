package transfer

import (
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"freshet/internal/control"
	"freshet/internal/plan"
	"freshet/internal/record"
	"freshet/internal/sqltext"
	"freshet/internal/staging"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

type stagedInput struct {
	log       *staging.Staging
	source    *plan.Source
	batchSize int64 // more than twice this goes through memory in parts
	parallel  int   // parts that are read at one time
}

func (s stagedInput) reach(ctx context.Context, _ control.Reader) (reach store.Range, err error) {
	if reach.After, err = s.log.Pruned(ctx, s.source.Name); err == nil {
		reach.UpTo, err = s.log.Head(ctx, s.source.Name)
	}
	return reach, err
}

// packages describes those of a span, in order. After an error it ends.
func (s stagedInput) packages(ctx context.Context, span store.Range) iter.Seq2[staging.Package, error] {
	return func(yield func(staging.Package, error) bool) {
		for span.Len() > 0 {
			page, err := s.log.Packages(ctx, s.source.Name, span.After, span.UpTo, cutsAtOnce)
			if err == nil && (len(page) == 0 || page[0].Number != span.After+1) {
				err = s.log.Missing(s.source.Name, span.After+1)
			}
			if err != nil {
				yield(staging.Package{}, err)
				return
			}
			for _, p := range page {
				if span.After = p.Number; !yield(p, nil) {
					return
				}
			}
		}
	}
}

func (s stagedInput) cuts(ctx context.Context, _ control.Reader, span store.Range) (cuts []cut, _ error) {
	for p, err := range s.packages(ctx, span) {
		if err != nil {
			return nil, err
		}
		if len(cuts) == 0 || cuts[len(cuts)-1].seal != p.Seal {
			if p.Number-span.After > cutsAtOnce {
				break
			}
			cuts = append(cuts, cut{seal: p.Seal, sourceRequest: p.Request, arrivedAt: p.DueSince})
		}
		last := &cuts[len(cuts)-1]
		last.position, last.size = p.Number, last.size+p.Size
	}
	return cuts, nil
}

func (s stagedInput) part(ctx context.Context, span store.Range) (store.Range, store.Extent, error) {
	full, err := s.log.FullRequestAfter(ctx, s.source.Name, span.After)
	switch {
	case err != nil || full.Number == 0 || full.FirstPackage > span.UpTo:
		return span, store.Delta, err
	case full.FirstPackage > span.After+1:
		return store.Range{After: span.After, UpTo: full.FirstPackage - 1}, store.Delta, nil
	default:
		return store.Range{After: span.After, UpTo: full.LastPackage}, store.Replacing, nil
	}
}

// ends closes a transfer's request together with the source's.
func (s stagedInput) ends(ctx context.Context, request *Request, reached int64) (time.Time, error) {
	source, err := s.log.Request(ctx, s.source.Name, request.sourceRequest)
	if err != nil || source.IsOpen() || reached < source.LastPackage {
		return time.Time{}, err
	}
	if control.IsAhead(source.ClosedAt) {
		return control.Now(), nil
	}
	return source.ClosedAt, nil
}

func (s stagedInput) extract(ctx context.Context, tx warehouse.Tx, table string, wanted stretch) (batch, error) {
	extracted, parts, err := s.survey(ctx, tx, wanted)
	if err != nil {
		return extracted, err
	}
	schema := s.source.Schema
	columns := append(schema.Columns(), record.NumberColumn)
	if extracted.table = table; len(parts) == 0 {
		return extracted, tx.Load(ctx, table, columns)
	}
	loader := warehouse.Loader{Tx: tx, Table: table}
	err = s.readAhead(ctx, parts, extracted.shift, func(batches []record.Batch) (err error) {
		for _, records := range batches {
			erased, emptied := records.Blanks()
			extracted.erased, extracted.emptied = extracted.erased+erased, extracted.emptied+emptied
			extracted.absent = extracted.absent || records.HasValues(record.AbsentColumn)
			extracted.paired = extracted.paired || records.HasValues(record.PairedColumn)
			extracted.moved = extracted.moved || len(schema.Key) > 0 && records.HasValues(schema.OldKeyColumn(0))
		}
		if wanted.only != (store.Range{}) { // a replay has prepared the engine for just these columns
			return tx.Load(ctx, table, columns, batches...)
		}
		err = loader.Add(ctx, batches)
		extracted.table = loader.Relation()
		return err
	})
	condition := record.NotBlank
	if wanted.only != (store.Range{}) && wanted.only.Within(extracted.numbers) != extracted.numbers {
		extracted.numbers = wanted.only.Within(extracted.numbers)
		condition += " and " + extracted.numbers.Holds("_record")
	}
	if err != nil || extracted.erased+extracted.emptied == 0 && condition == record.NotBlank {
		return extracted, err
	}
	return extracted.where(ctx, tx, condition)
}

// survey counts the records of a stretch, and cuts the packages that are not withdrawn into parts that fit into memory.
func (s stagedInput) survey(ctx context.Context, from control.Reader, wanted stretch) (b batch, parts []store.Range, _ error) {
	withdrawals, err := Withdrawals(ctx, from, s.source.Name)
	if err != nil {
		return b, nil, err
	}
	var fullAfter int64
	if wanted.extent == store.Replacing {
		if fullAfter, b.fullIsUndone, err = s.lastFull(ctx, wanted.span, withdrawals); err != nil {
			return b, nil, err
		}
	}
	var all []staging.Package
	var total int64
	b.numbers = store.Range{After: wanted.taken, UpTo: wanted.taken}
	for p, err := range s.packages(ctx, wanted.span) {
		if err != nil {
			return b, nil, err
		}
		if p.Number == wanted.span.After+1 {
			b.numbers.After = max(wanted.taken, p.FirstRecord-1)
			b.shift = b.numbers.After - (p.FirstRecord - 1)
		}
		b.numbers.UpTo = p.FirstRecord - 1 + p.Records + b.shift
		if _, withdrawn := withdrawals[p.Request]; withdrawn {
			b.withdrawn += p.Records
		} else if p.Number <= fullAfter {
			b.overtaken += p.Records
		} else {
			all, total, b.records = append(all, p), total+p.Size, b.records+p.Records
		}
	}
	b.size = total
	most := 2 * s.batchSize
	if total > most {
		most /= int64(max(s.parallel, 1) + 1)
	}
	var size int64
	for _, p := range all {
		if size += p.Size; len(parts) == 0 || parts[len(parts)-1].UpTo != p.Number-1 || size > most {
			parts, size = append(parts, store.Range{After: p.Number - 1}), p.Size
		}
		parts[len(parts)-1].UpTo = p.Number
	}
	return b, parts, nil
}

// lastFull gives the position before the last full load in a span that is not withdrawn, or says that all of them are.
func (s stagedInput) lastFull(ctx context.Context, span store.Range, withdrawals map[int64]store.Range) (after int64, undone bool, _ error) {
	for stands := false; ; {
		full, err := s.log.FullRequestAfter(ctx, s.source.Name, span.After)
		if err != nil || full.Number == 0 || full.FirstPackage > span.UpTo {
			return after, undone, err
		}
		if _, withdrawn := withdrawals[full.Number]; !withdrawn {
			after, stands = full.FirstPackage-1, true
		}
		span.After, undone = full.LastPackage, !stands
	}
}

// readAhead hands on the parts in order, while it reads the next ones.
func (s stagedInput) readAhead(ctx context.Context, parts []store.Range, shift int64, load func([]record.Batch) error) error {
	read := make([]chan []record.Batch, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	start := func(i int) {
		read[i] = make(chan []record.Batch, 1)
		group.Go(func() error {
			batches, err := s.read(ctx, parts[i], shift)
			if err == nil {
				read[i] <- batches
			}
			return err
		})
	}
	group.Go(func() error {
		for i, started := 0, 0; i < len(parts); i++ {
			for ; started < min(len(parts), i+1+max(s.parallel, 1)); started++ {
				start(started)
			}
			select {
			case batches := <-read[i]:
				if err := load(batches); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return group.Wait()
}

func (s stagedInput) read(ctx context.Context, part store.Range, shift int64) (batches []record.Batch, err error) {
	err = s.log.Read(ctx, staging.Selection{Source: s.source.Source, After: part.After, UpTo: part.UpTo}, func(c staging.Contents) error {
		records, err := s.source.Conform(c)
		batches = append(batches, records.Numbered(c.FirstRecord+shift))
		return err
	})
	if err == nil && int64(len(batches)) != part.Len() { // they were pruned after the survey
		err = s.log.Missing(s.source.Name, part.After+1)
	}
	return batches, err
}

// Withdrawals gives the numbers of the staged records of a source's undone requests, by request.
func Withdrawals(ctx context.Context, from control.Reader, source string) (map[int64]store.Range, error) {
	type withdrawal struct {
		request int64
		store.Range
	}
	query := control.Select(from, "select request, record_after, record_up_to from freshet.withdrawals where source = "+sqltext.String(source))
	all, err := control.Collect(ctx, query, func(w *withdrawal) []any { return []any{&w.request, &w.After, &w.UpTo} })
	byRequest := map[int64]store.Range{}
	for _, w := range all {
		byRequest[w.request] = w.Range
	}
	return byRequest, err
}

// Withdrawn lists the requests of all sources that have been undone.
func Withdrawn(ctx context.Context, from control.Reader) ([]staging.RequestRef, error) {
	query := control.Select(from, "select source, request from freshet.withdrawals")
	return control.Collect(ctx, query, func(r *staging.RequestRef) []any { return []any{&r.Source, &r.Number} })
}
