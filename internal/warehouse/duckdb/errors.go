package duckdb

import (
	"errors"
	"fmt"
	"slices"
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
	rejected := warehouse.NewSQLError(message, data)
	if i := slices.IndexFunc(states, func(s state) bool { return s.kind == kind && strings.Contains(message, s.words) }); i >= 0 {
		rejected.State = states[i].code
	}
	return rejected
}

// state is the SQLSTATE of the errors of a kind that have some words.
type state struct{ kind, words, code string }

var states = []state{
	{"Parser", "", "42601"}, {"Binder", "Referenced column", "42703"}, {"Binder", "does not have a column", "42703"},
	{"Binder", "No function matches", "42883"}, {"Binder", "GROUP BY", "42803"}, {"Binder", "Ambiguous", "42702"},
	{"Catalog", "Function with name", "42883"}, {"Catalog", "Type with name", "42704"}, {"Not implemented", "", "0A000"},
	{"Conversion", "out of range", "22003"}, {"Conversion", "", "22P02"}, {"Out of Range", "", "22003"},
	{"Divide by Zero", "", "22012"}, {"Invalid Input", "ivision by zero", "22012"},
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
	case problem.SaysNoRoom(failure.Msg), strings.Contains(failure.Msg, "failed to offload data block"):
		return problem.ErrDiskFull
	case slices.ContainsFunc(signsOfDamage, func(words string) bool { return strings.Contains(failure.Msg, words) }):
		return damaged(failure)
	case failure.Type == duckdb.ErrorTypeOutOfMemory, strings.Contains(failure.Msg, "\nPossible solutions:"): // also in a failed commit
		return problem.New(problem.Unavailable, "the warehouse ran out of memory; raise `memory:` in the project file and restart")
	default:
		return err
	}
}

var signsOfDamage = []string{"Corrupt database file", "Corrupt WAL file", "Could not read enough bytes", "not a valid DuckDB database file"}

func damaged(failure *duckdb.Error) error {
	cause, _, _ := strings.Cut(failure.Msg, "\n")
	return fmt.Errorf("the warehouse is damaged (%s); restore a backup, or stop the server and move .freshet/warehouse.duckdb away, "+
		"and the stores are filled again from what staging still has", cause)
}

// explainOpening also knows the errors that mean damage only while a file is being opened.
func explainOpening(err error) error {
	failure, ok := errors.AsType[*duckdb.Error](explain(err))
	if ok && (failure.Type == duckdb.ErrorTypeSerialization || strings.Contains(failure.Msg, "replaying WAL")) {
		return damaged(failure)
	}
	return explain(err)
}
