package warehouse

import (
	"fmt"

	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// Dialect is all that differs between the engines' SQL. The texts with %s are patterns for fmt.
type Dialect struct {
	Distribution
	// TypeNames has the kinds that the engine calls by another name than the project file does.
	TypeNames map[record.Kind]string
	// RowID locates a stored row for the rest of a write transaction. On a distributed engine it only tells the versions
	// of one key apart.
	RowID string
	// AmongRows is the condition that a RowID (1) is in the result of a query (2), if that is quicker than a join.
	AmongRows string
	// ChangesAtOnce is the most rows that one statement should update or delete through a join, or 0 for any number.
	// Where it is set, a RowID is a number.
	ChangesAtOnce int64
	// Indexed is true if rows are found through indexes, and false if they are found by scanning columns.
	Indexed bool
	// OftenWritten follows the columns of an index that every activation adds to.
	OftenWritten string
	// Analyze renews the planner's statistics of a table, and waits for nobody. It is empty if they are always current.
	Analyze string
	// ScannedText follows the type of a text column that every activation scans.
	ScannedText string
	// CountBits counts the distinct values of an integer column, given the lowest and the highest. It can be empty.
	CountBits string
	// Hash gives a number of type HashType for a list of values. An engine that reads all columns of a row as cheaply
	// as one has no use for it, and leaves it empty.
	Hash, HashType string
	// Try gives NULL where an expression raises an error. It is empty if the engine has no such thing.
	Try string
	// Last is an aggregate: the value (1), NULL or not, of the last row by (2) among those where (3) holds.
	Last string
	// Same compares two values so that NULL equals NULL, in a form that the engine can join on.
	Same string
	// Base64 gives bytes as text, on one line, and FromBase64 gives them back.
	Base64, FromBase64 string
	// ByteLength is the size of a text.
	ByteLength string
	// Relations is a query for the names that are in use where the views go. It is empty if nobody else creates any there.
	Relations string
	// MostFields is how many fields fit into a table beside Freshet's own columns, and MostFixedBytes is the room in a row
	// for the values that cannot be moved out of it. Each is 0 if the engine has no such limit.
	MostFields, MostFixedBytes int
}

// Type is the engine's name for a type.
func (d Dialect) Type(t record.Type) string {
	if name, ok := d.TypeNames[t.Kind]; ok {
		return name
	}
	return t.String()
}

// Cast converts an expression to a type.
func (d Dialect) Cast(expression string, t record.Type) string {
	return "cast(" + expression + " as " + d.Type(t) + ")"
}

// Constant is a value that is given in its standard form.
func (d Dialect) Constant(text string, t record.Type) string {
	if t.Kind == record.Bytes {
		return fmt.Sprintf(d.FromBase64, sqltext.String(text))
	}
	return d.Cast(sqltext.String(text), t)
}

// Null is a NULL of the given type.
func (d Dialect) Null(t record.Type) string { return d.Cast("null", t) }

// Comparable gives a form of the value that has equality, which json lacks.
func (d Dialect) Comparable(expression string, t record.Type) string {
	if t.Kind == record.JSON {
		return "cast(" + expression + " as text)"
	}
	return expression
}

// Text gives the value as text, which ScanValues turns into the standard form.
func (d Dialect) Text(expression string, t record.Type) string {
	switch t.Kind {
	case record.Bytes:
		return fmt.Sprintf(d.Base64, expression)
	case record.TimestampTZ: // in UTC, because DuckDB drops the seconds of an offset, and so names another moment
		return "(cast(timezone('UTC', " + expression + ") as text) || '+00')"
	default:
		return "cast(" + expression + " as text)"
	}
}
