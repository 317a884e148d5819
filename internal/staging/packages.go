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
	Number           int64
	Source           string
	Request          int64
	SchemaVersion    int
	FirstRecord      int64
	Records, Invalid int64
	Size             int64 // in memory
	Seal             int64 // rises within its stream; the packages of one push or source transaction have the same
	StagedAt         time.Time
	DueSince         time.Time // none of its records was in the source before then
}

const headOf = "coalesce((select last_package from source_requests where source = %s order by number desc limit 1), 0)"

// Head gives the number of the source's last package, or 0 if it has none.
func (s *Staging) Head(ctx context.Context, source string) (head int64, err error) {
	err = control.Select(s.db, "select "+fmt.Sprintf(headOf, "$1"), source).Into(ctx, &head)
	return head, err
}

// Heads is Head for every source, at one moment.
func (s *Staging) Heads(ctx context.Context) (map[string]int64, error) {
	return s.bySource(ctx, fmt.Sprintf(headOf, "known.source"))
}

func (s *Staging) bySource(ctx context.Context, number string) (map[string]int64, error) {
	heads := map[string]int64{}
	query := "select known.source, " + number + " from source_schemas known where version = 1"
	return heads, control.Select(s.db, query).Each(ctx, func(rows *sql.Rows) error {
		var source string
		var head int64
		err := rows.Scan(&source, &head)
		heads[source] = head
		return err
	})
}

// Packages describes the packages after one number and up to another, in order, at most limit of them.
func (s *Staging) Packages(ctx context.Context, source string, after, upTo int64, limit int) ([]Package, error) {
	const query = `select number, source, request, schema_version, first_record, records, invalid, size, seal, staged_at,
		due_since from package_entries where source = $1 and number > $2 and number <= $3 order by number limit $4`
	return control.Collect(ctx, control.Select(s.db, query, source, after, upTo, limit), func(p *Package) []any {
		return []any{
			&p.Number, &p.Source, &p.Request, &p.SchemaVersion, &p.FirstRecord, &p.Records, &p.Invalid, &p.Size,
			&p.Seal, control.Time(&p.StagedAt), control.Time(&p.DueSince),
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
		where source = $1 and number > $2 and number <= $3 and first_record + records > $4`
	if chosen.OnlyInvalid {
		query += " and invalid > 0"
	}
	statement := control.Select(s.db, query+" order by number",
		chosen.Source.Name, chosen.After, chosen.UpTo, chosen.AfterRecord+1)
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
		if contents.Batch, err = decoded(data, contents.Schema.Columns()); err != nil {
			return fmt.Errorf("package %d of source %q is damaged: %w; restore the data from a backup", number, chosen.Source.Name, err)
		}
		return visit(contents)
	})
}

// Missing is the error for a package that should be there and is not.
func (s *Staging) Missing(source string, number int64) error {
	return fmt.Errorf("package %d of source %q is missing from staging; restore the data from a backup", number, source)
}

// Marks gives a number for each source that changes when it gets a package or closes a request.
func (s *Staging) Marks(ctx context.Context) (map[string]int64, error) {
	return s.bySource(ctx, `coalesce((select last_package + 2 * number + cast(closed_at is not null as integer) from source_requests
		where source = known.source order by number desc limit 1), 0)`)
}
