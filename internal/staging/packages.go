package staging

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
)

// Package describes records that were staged together.
type Package struct {
	Stream           string
	Number           int64
	Source           string
	Request          int64
	SchemaVersion    int
	FirstRecord      int64
	Records, Invalid int64
	Size             int64 // in memory
	Sealed           bool  // it ends a push or a source transaction
	StagedAt         time.Time
}

// Head gives the number of the stream's last sealed package, or 0 if it has none.
func (s *Staging) Head(ctx context.Context, stream string) (head int64, err error) {
	_, err = control.Select(s.db, "select sealed_package from streams where name = $1", stream).Find(ctx, &head)
	return head, err
}

// Packages describes the packages after one number and up to another, in order, at most limit of them.
func (s *Staging) Packages(ctx context.Context, stream string, after, upTo int64, limit int) ([]Package, error) {
	const query = `select stream, number, source, request, schema_version, first_record, records, invalid, size, sealed,
		staged_at from packages where stream = $1 and number > $2 and number <= $3 order by number limit $4`
	return control.Collect(ctx, control.Select(s.db, query, stream, after, upTo, limit), func(p *Package) []any {
		return []any{
			&p.Stream, &p.Number, &p.Source, &p.Request, &p.SchemaVersion, &p.FirstRecord, &p.Records, &p.Invalid, &p.Size,
			&p.Sealed, control.Time(&p.StagedAt),
		}
	})
}

// Contents is a package's records, under the schema that they were staged with.
type Contents struct {
	FirstRecord int64
	Schema      record.Schema
	Batch       record.Batch
}

// Selection chooses the packages after one number and up to another.
type Selection struct {
	Source      Source
	After, UpTo int64
	AfterRecord int64 // only packages with a later record
	OnlyInvalid bool  // only packages with a record that did not convert
}

// Read calls visit for each chosen package, in order.
func (s *Staging) Read(ctx context.Context, chosen Selection, visit func(Contents) error) error {
	// The schemas come first: a second query while the packages are being read could wait for a connection forever.
	schemas := map[int]record.Schema{}
	for version := 1; version <= chosen.Source.Schema.Version; version++ {
		schema, err := s.schema(ctx, chosen.Source.Name, version)
		if err != nil {
			return err
		}
		schemas[version] = schema
	}
	query := `select number, schema_version, first_record, data from packages
		where stream = $1 and number > $2 and number <= $3 and source = $4 and first_record + records > $5`
	if chosen.OnlyInvalid {
		query += " and invalid > 0"
	}
	statement := control.Select(s.db, query+" order by number",
		chosen.Source.Stream, chosen.After, chosen.UpTo, chosen.Source.Name, chosen.AfterRecord+1)
	return statement.Each(ctx, func(rows *sql.Rows) (err error) {
		var (
			contents Contents
			number   int64
			version  int
			data     sql.RawBytes
		)
		if err := rows.Scan(&number, &version, &contents.FirstRecord, &data); err != nil {
			return err
		}
		contents.Schema = schemas[version]
		if contents.Batch, err = record.DecodeBatch(data, contents.Schema.Columns()); err != nil {
			return fmt.Errorf("package %d of stream %q is damaged: %w", number, chosen.Source.Stream, err)
		}
		return visit(contents)
	})
}

// Missing is the error for a package that should be there and is not.
func (s *Staging) Missing(stream string, number int64) error {
	return fmt.Errorf("package %d of stream %q is missing from staging; restore the data from a backup", number, stream)
}
