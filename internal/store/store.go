// Package store keeps rows as versions, and activates records into them.
//
// A store is one table. Each version of a row is written once, with the activation that opened it; the activation that
// replaces or deletes the row closes it by setting one column. Current rows, change log, history and the rows at an
// earlier time are all views of that table, so a before image costs nothing to write. Activations are numbered per
// store, and the journal says when each happened and what it took in.
//
// Whatever goes back in time, such as an undo, is a revision: see revise.go.
package store

import (
	"embed"
	"slices"
	"strconv"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

//go:embed *.sql
var sqlFiles embed.FS

var statements = sqltext.ParseTemplates(sqlFiles)

// MaxWriters is the number of transfers that a store can have in its lifetime: one for each bit of a row's _writers.
const MaxWriters = 63

// Store is the definition of a store, as it is kept with the data.
type Store struct {
	ID     int               `json:"-"`
	Name   string            `json:"-"`
	Kind   project.StoreKind `json:"kind"`
	Fields record.Fields     `json:"fields"`
	// Retired fields have left the project. They keep their values, and have them again if they come back.
	Retired record.Fields `json:"retired,omitempty"`
	Key     record.Fields `json:"key,omitempty"`
	Version *record.Field `json:"version,omitempty"`
	// Valid is empty, or the fields with the first and the last day.
	Valid record.Fields `json:"valid,omitempty"`
	// Replicated is true if each node of a distributed engine has all the rows.
	Replicated bool `json:"replicated,omitempty"`
	// Writers are the ids of the transfers that have written to the store. Their places are the bits of _writers.
	Writers []int `json:"writers"`
	// Feeders are those of them that are still in the project.
	Feeders []int `json:"feeders"`
	// Recounted are the fields of an aggregate that subtracting cannot keep right: extremes, and sums of doubles. The
	// values that go into them are kept in a second table, with how often each does.
	Recounted record.Fields `json:"recounted,omitempty"`
	// HashSample tells whether the engine's hash function is still the one that made the stored hashes.
	HashSample string `json:"hash_sample,omitempty"`
}

// Table is the table of versions. All current ones are in it.
func (s *Store) Table() string { return "freshet.store_" + strconv.Itoa(s.ID) }

// Past has the same columns, and the closed versions that have been moved aside. A row whose _closed is negative is no
// version: it has the Bookkeeping that a version had before that activation changed it in place.
func (s *Store) Past() string { return s.Table() + "_past" }

// Tables lists the Table and the Past.
func (s *Store) Tables() []string { return []string{s.Table(), s.Past()} }

// Versions is a subquery for all versions.
func (s *Store) Versions() string {
	return "(select * from " + s.Table() + " union all select * from " + s.Past() + " where _closed > 0)"
}

// Contributions is the table behind the Recounted fields.
func (s *Store) Contributions() string { return s.Table() + "_contributions" }

// IsAggregate reports whether the store is an aggregate.
func (s *Store) IsAggregate() bool { return s.Kind == project.Aggregate }

// IsAppend reports whether the store keeps every record as a row of its own.
func (s *Store) IsAppend() bool { return s.Kind == project.Append }

// RowKey is the fields that tell the current rows apart.
func (s *Store) RowKey() record.Fields {
	if len(s.Valid) > 0 {
		return append(slices.Clip(s.Key), s.Valid[0])
	}
	return s.Key
}

// Stored is every field that has a column.
func (s *Store) Stored() record.Fields {
	stored := slices.Concat(s.Fields, s.Retired)
	slices.SortFunc(stored, func(a, b record.Field) int { return a.ID - b.ID })
	return stored
}

// Identity lists the columns that tell the current rows apart. In an append store they say which record a row is from.
func (s *Store) Identity() []string {
	if s.IsAppend() {
		return []string{"_writers", "_record", "_part"}
	}
	return s.RowKey().Columns()
}

// KeyColumns lists the columns that say what a row is about: its key, or in an append store its record.
func (s *Store) KeyColumns() []string {
	if s.IsAppend() {
		return s.Identity()[:2]
	}
	return s.Key.Columns()
}

// Values is the stored fields outside the row key.
func (s *Store) Values() record.Fields { return slices.DeleteFunc(s.Stored(), s.RowKey().Has) }

// WriterBit is the bit that a transfer sets in the rows it writes.
func (s *Store) WriterBit(transfer int) int64 { return 1 << slices.Index(s.Writers, transfer) }

// Bookkeeping lists the columns that say something about a row without being part of it. They change in place. An
// aggregate counts its members, and for each sum the members that are not NULL.
func (s *Store) Bookkeeping() []string {
	if !s.IsAggregate() {
		return []string{"_writers"}
	}
	columns := []string{"_members"}
	for _, field := range s.Values() {
		columns = append(columns, "n"+strconv.Itoa(field.ID))
	}
	return columns
}
