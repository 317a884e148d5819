package staging

import (
	"context"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
)

// Erasure names a record that is to be erased.
type Erasure struct {
	Record int64
	// LeavesDelete is for a record that moved its row from a key that stays. That key still has to end there.
	LeavesDelete bool
}

// Erase empties some records, which are in order, among the packages after one number and up to another. They keep
// their places. The old bytes are gone only after Scrub.
func (s *Staging) Erase(ctx context.Context, source Source, after, upTo int64, erasures []Erasure) error {
	packages, err := s.Packages(ctx, source.Name, after, upTo, int(upTo-after))
	for _, p := range packages {
		byNumber := func(e Erasure, number int64) int { return int(e.Record - number) }
		first, _ := slices.BinarySearchFunc(erasures, p.FirstRecord, byNumber)
		end, _ := slices.BinarySearchFunc(erasures, p.FirstRecord+p.Records, byNumber)
		if err == nil && first < end {
			err = s.eraseIn(ctx, source, p.Number, erasures[first:end])
		}
	}
	return err
}

func (s *Staging) eraseIn(ctx context.Context, source Source, number int64, erasures []Erasure) error {
	var rest *record.Builder
	err := s.Read(ctx, Selection{Source: source, After: number - 1, UpTo: number}, func(c Contents) (err error) {
		rest, err = without(c, erasures)
		return err
	})
	if err != nil || rest == nil {
		return err
	}
	return withEncoded(rest.Batch(), func(data []byte) error {
		return s.write(ctx, func(tx control.Tx) error {
			if _, err := tx.Exec(ctx, dropParts+"number = $2)", source.Name, number); err != nil {
				return err
			}
			const rewrite = "update package_entries set draft = null, part = null, data = $3 where source = $1 and number = $2"
			_, err := tx.Exec(ctx, rewrite, source.Name, number, data)
			return err
		})
	})
}

// without copies a package value by value, so that nothing of the erased records stays behind in its buffers.
func without(c Contents, erasures []Erasure) (*record.Builder, error) {
	rest, standard := record.NewBuilder(c.Batch.Columns), &record.Notation{Zone: time.UTC}
	for i := range c.Batch.Len() {
		row := c.Batch.Row(i)
		if len(erasures) > 0 && erasures[0].Record == c.FirstRecord+int64(i) {
			row, erasures = whatIsLeft(c.Schema, row, erasures[0]), erasures[1:]
		}
		if row == nil {
			rest.AddErased()
			continue
		}
		for column, value := range row {
			if !value.Set {
				continue
			} else if err := rest.Convert(column, []byte(value.Text), standard, false); err != nil {
				return nil, err
			}
		}
		rest.EndRow()
	}
	return rest, nil
}

func whatIsLeft(schema record.Schema, row []record.Value, erasure Erasure) []record.Value {
	if !erasure.LeavesDelete || len(schema.Key) == 0 {
		return nil
	}
	left := make([]record.Value, len(row))
	left[record.ModeColumn] = record.Value{Text: string(record.Delete), Set: true}
	for i, field := range schema.Key {
		left[record.FirstFieldColumn+slices.Index(schema.Fields, field)] = row[schema.OldKeyColumn(i)]
	}
	return left
}

// Scrub makes sure that what has been erased or pruned is in no file of the database.
func (s *Staging) Scrub(ctx context.Context) error {
	return s.db.Scrub(ctx, "package_entries", "draft_parts")
}
