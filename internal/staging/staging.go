// Package staging is the durable log of everything that arrived.
//
// A stream has one source, or all the tables of one cdc connection. Each source's packages are numbered under its
// stream's lock, so their order is the order of their commits. A seal ends a push or a source transaction, which may span
// many packages and sources. Each package belongs to one request of its source. What is too large for one transaction
// is written as a Draft.
package staging

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"freshet/internal/cluster"
	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/record"
)

// Source is what staging needs to know about a source.
type Source struct {
	Name       string
	Stream     string
	Schema     record.Schema
	Thresholds project.Thresholds
}

// Staging reads and writes the log.
type Staging struct {
	db *control.DB
	// Member fences the writes. It is one that is alone, unless it is set before the first.
	Member *cluster.Member

	// OnChange is told each source that a commit may have written to. It is set before the first write and must not block.
	OnChange func(source string)

	mutex   sync.Mutex
	schemas map[schemaKey]record.Schema
}

type schemaKey struct {
	source  string
	version int
}

// New gives the staging in a control database.
func New(db *control.DB) *Staging {
	return &Staging{db: db, Member: cluster.New(db, ""), OnChange: func(string) {}, schemas: map[schemaKey]record.Schema{}}
}

// write is a transaction that a process cannot commit once it has been expelled.
func (s *Staging) write(ctx context.Context, work func(control.Tx) error) error {
	return s.db.Write(ctx, func(tx control.Tx) error {
		if err := s.Member.FenceObject(ctx, tx, ""); err != nil {
			return err
		}
		return work(tx)
	})
}

// Reader reads the tables that a source keeps in step through Writer.Tx.
func (s *Staging) Reader() control.Reader { return s.db }

// Schemas gives every version of each source's schema, oldest first.
func (s *Staging) Schemas(ctx context.Context) (map[string][]record.Schema, error) {
	type stored struct{ source, definition string }
	query := control.Select(s.db, "select source, definition from source_schemas order by source, version")
	rows, err := control.Collect(ctx, query, func(r *stored) []any { return []any{&r.source, &r.definition} })
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	schemas := map[string][]record.Schema{}
	for _, row := range rows {
		var schema record.Schema
		if err := json.Unmarshal([]byte(row.definition), &schema); err != nil {
			return nil, fmt.Errorf("the stored schema of source %q: %w", row.source, err)
		}
		schemas[row.source] = append(schemas[row.source], schema)
		s.schemas[schemaKey{row.source, schema.Version}] = schema
	}
	return schemas, nil
}

// Declare makes the sources ready for packages of their schemas.
func (s *Staging) Declare(ctx context.Context, sources []Source) error {
	return s.write(ctx, func(tx control.Tx) error {
		for _, source := range sources {
			definition, err := json.Marshal(source.Schema)
			if err != nil {
				return err
			}
			const addSchema = "insert into source_schemas values ($1, $2, $3, $4) on conflict do nothing"
			_, err = tx.Exec(ctx, addSchema, source.Name, source.Schema.Version, string(definition), control.Now().UnixMicro())
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Staging) schema(ctx context.Context, source string, version int) (record.Schema, error) {
	cached := func() (record.Schema, bool) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		schema, ok := s.schemas[schemaKey{source, version}]
		return schema, ok
	}
	if schema, ok := cached(); ok {
		return schema, nil
	}
	_, err := s.Schemas(ctx)
	schema, ok := cached()
	if err == nil && !ok {
		err = fmt.Errorf("source %q has no schema version %d", source, version)
	}
	return schema, err
}

// Undeclared is a field that records had and their source did not declare.
type Undeclared struct {
	Name    string `json:"name"`
	Records int64  `json:"records"`
}

// Undeclared lists a source's undeclared fields, the most frequent first.
func (s *Staging) Undeclared(ctx context.Context, source string) ([]Undeclared, error) {
	const query = "select name, records from undeclared_fields where source = $1 order by records desc, name"
	return control.Collect(ctx, control.Select(s.db, query, source), func(u *Undeclared) []any {
		return []any{&u.Name, &u.Records}
	})
}
