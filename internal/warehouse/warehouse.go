// Package warehouse is the contract between Freshet's SQL, which is written once, and the engines that run it.
//
// Internal tables are in the schema freshet. What users query is views: in the default schema, in changes and in
// history. Every connection has the project's time zone.
package warehouse

import (
	"context"
	"errors"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
)

// Engine is a database that holds stores.
type Engine interface {
	// Write runs work in a transaction that is on disk when Write returns nil, and rolls back if work fails. Writers
	// that name the same store take turns, and each sees all that was committed before its turn.
	Write(ctx context.Context, stores []string, work func(Tx) error) error
	// Define is Write for changes to tables and views. It excludes every other writer.
	Define(ctx context.Context, work func(Tx) error) error
	// Read runs work on one committed state, in a transaction that cannot write. On a distributed engine each shard may
	// show a later state than the tables that are not distributed, though never an earlier one, unless it is ForLongRead.
	Read(ctx context.Context, work func(control.Reader) error) error
	// Describe binds a query without running it. A query that the engine rejects gives a *SQLError.
	Describe(ctx context.Context, query string) ([]Column, error)
	// Parameters gives the types that the engine infers for $1, $2 and so on. One that it cannot infer has no Native.
	Parameters(ctx context.Context, query string) ([]Column, error)
	// Inspect is the engine's part of the sandbox. It accepts exactly one SELECT that calls only harmless functions, and
	// lists the relations that it names. Anything else is a problem of kind Forbidden, or a *SQLError.
	Inspect(ctx context.Context, query string) ([]Relation, error)
	// Scrub makes sure that what has been deleted from some tables is in none of the engine's data files.
	Scrub(ctx context.Context, tables []string) error
	// Blame gives a *SQLError for an error that a statement or its data caused, and returns any other as it is.
	Blame(err error) error
	Dialect() Dialect
	Close() error
}

type zoneKey struct{}

// InZone gives a context whose reads have another time zone than the project's.
func InZone(ctx context.Context, zone *time.Location) context.Context {
	return context.WithValue(ctx, zoneKey{}, zone.String())
}

// ZoneOf gives the name of the zone that InZone has set, or "".
func ZoneOf(ctx context.Context) string {
	name, _ := ctx.Value(zoneKey{}).(string)
	return name
}

// Tx is a write transaction. Its work tables are private to it and end with it. They hide a store or view of the same
// name, so theirs start with an underscore, which those cannot.
type Tx interface {
	control.Tx
	// Load adds batches, which all have the given columns, to a work table. The first call creates the table. A call
	// without batches that comes before the first Exec lets the engine prepare for later ones with the same columns.
	Load(ctx context.Context, table string, columns []record.Column, batches ...record.Batch) error
	// Compute makes the result of a query a work table, in place of any of that name, and counts its rows.
	//
	// If the query or its data causes an error, that is a *SQLError and the transaction goes on. An engine without
	// savepoints can promise this only until the first Exec; after that it returns ErrAborted.
	Compute(ctx context.Context, table, query string) (int64, error)
	// ComputeBeside is Compute for a result that is distributed like a stored table, by a column that both have. The
	// transaction has to name that table's store. The query cannot read the table that it replaces, the result cannot be
	// extended, and an error may end the transaction.
	ComputeBeside(ctx context.Context, table, query, stored, column string) (int64, error)
	// Extend is like Compute, and adds the result to a work table that exists.
	Extend(ctx context.Context, table, query string) (int64, error)
	// Drop removes a work table, if there is one of that name.
	Drop(ctx context.Context, table string) error
	Dialect() Dialect
}

// ErrAborted says that a query failed at a point from which its transaction could not go on.
var ErrAborted = errors.New("the transaction was aborted")

// SQLError is the fault of a statement or of the data that it met, as opposed to the engine's. Running the same again
// gives the same error.
type SQLError struct {
	Message string // the engine's words, on one line, without an excerpt of the statement
	Data    bool   // some value caused it; otherwise the statement itself is wrong
	State   string // the SQLSTATE, if one is known
}

func (e *SQLError) Error() string { return e.Message }

// Relation is a table or view that a query names. Schema is empty for the default schema.
type Relation struct{ Schema, Name string }

// Column is a column of a query's result.
type Column struct {
	Name string
	// Type is the narrowest type that holds the column's values. It is the zero Type if none does, as for an interval.
	Type record.Type
	// Native is the engine's name for the type, in lower case.
	Native string
	// Nested is true for arrays, structures and maps, which are read as JSON.
	Nested bool
}
