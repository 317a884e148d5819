package staging

import (
	"context"
	"maps"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// Holds counts the records that a source has in staging now, and its requests.
func (s *Staging) Holds(ctx context.Context, source string) (records, requests int64, err error) {
	const query = `select coalesce(sum(records), 0), (select count(*) from source_requests where source = $1)
		from package_entries where source = $1`
	err = control.Select(s.db, query, source).Into(ctx, &records, &requests)
	return records, requests, err
}

// somePackages delete a source's packages a few at a time, so that pushes to other sources get their turns.
var somePackages = []string{
	`delete from package_entries where source = $1 and number in (
		select number from (
			select number, sum(size) over (order by number) - size as earlier
			from (select number, size from package_entries where source = $1 order by number limit 2000) oldest
		) sized where earlier < 33554432)`,
	`delete from draft_parts where (draft, part) in (select draft, part from draft_parts where source = $1 limit 8)`,
}

// Drop removes all that a source has, in every table with a column of that name. Nothing may be using the source. If it
// is cut short, it has to be repeated before the name is used again.
func (s *Staging) Drop(ctx context.Context, source string) error {
	// A push that another server began before the drop has the stream's lock. Those after it find the source gone.
	if err := s.write(ctx, func(tx control.Tx) error { _, err := tx.Exec(ctx, lockStream, source); return err }); err != nil {
		return err
	}
	for _, some := range somePackages {
		for deleted := int64(1); deleted > 0; {
			err := s.write(ctx, func(tx control.Tx) (err error) {
				deleted, err = tx.Exec(ctx, some, source)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	tables, err := s.db.TablesWith(ctx, "source")
	if err != nil {
		return err
	}
	err = s.write(ctx, func(tx control.Tx) error {
		for _, table := range tables {
			if _, err := tx.Exec(ctx, "delete from "+sqltext.Name(table)+" where source = $1", source); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, "delete from streams where name = $1", source)
		return err
	})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.schemas, func(key schemaKey, _ record.Schema) bool { return key.source == source })
	return err
}

// EndStream removes a stream that no source belongs to any more, in one transaction with last.
func (s *Staging) EndStream(ctx context.Context, stream string, last func(*Writer) error) error {
	return s.Write(ctx, stream, func(w *Writer) error {
		if err := last(w); err != nil {
			return err
		}
		_, err := w.Tx.Exec(ctx, "delete from streams where name = $1", stream)
		return err
	})
}
