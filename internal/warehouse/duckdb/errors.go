package duckdb

import (
	"errors"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/problem"
	"freshet/internal/warehouse"
)

// causedByData has the kinds of error that are a statement's fault, by the words that DuckDB starts them with.
var causedByData = map[string]bool{
	"Constraint": true, "Conversion": true, "Decimal": true, "Divide by Zero": true, "Invalid": true,
	"Invalid Input": true, "Object Size": true, "Out of Range": true,

	"Binder": false, "Catalog": false, "Dependency": false, "Expression": false, "Extension Autoloading": false,
	"Invalid type": false, "Mismatch Type": false, "Missing Extension": false, "Not implemented": false,
	"Parameter Not Allowed": false, "Parameter Not Resolved": false, "Parser": false, "Permission": false,
	"Syntax": false,
}

// Blame implements warehouse.Engine.
func (*Engine) Blame(err error) error { return blame(err) }

func blame(err error) error {
	failure, ok := errors.AsType[*duckdb.Error](err)
	if !ok {
		return err
	}
	kind, message, _ := strings.Cut(failure.Msg, " Error: ")
	data, ok := causedByData[kind]
	if !ok {
		return err
	}
	message, _, _ = strings.Cut(message, "\n\nLINE ")
	return warehouse.NewSQLError(message, data)
}

// ownFailure gives DuckDB's error if no statement is to blame for it. The other errors can quote users' text, so
// nothing may be concluded from their words.
func ownFailure(err error) (*duckdb.Error, bool) {
	return errors.AsType[*duckdb.Error](blame(err))
}

func isFatal(err error) bool {
	failure, ok := ownFailure(err)
	return ok && (failure.Type == duckdb.ErrorTypeFatal || strings.Contains(failure.Msg, "has been invalidated"))
}

func explain(err error) error {
	switch failure, ok := ownFailure(err); {
	case !ok:
		return err
	case strings.Contains(failure.Msg, "No space left on device"), strings.Contains(failure.Msg, "failed to offload data block"):
		return problem.New(problem.Unavailable, "the disk with the data folder is full; free some space and try again")
	case failure.Type == duckdb.ErrorTypeOutOfMemory, strings.Contains(failure.Msg, "\nPossible solutions:"): // also in a failed commit
		return problem.New(problem.Unavailable, "the warehouse ran out of memory; raise `memory:` in the project file and restart")
	default:
		return err
	}
}
