package catalog

import (
	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/query"
	"freshet/internal/record"
)

// Type is one of PostgreSQL's types.
type Type struct {
	OID, Array    uint32
	Name, SQLName string
	Length        int16 // -1 if it varies
	Category      string
	Kind          record.Kind // 0 for an interval
}

// Types are those that values and parameters can have. The first of each kind is the one that results have.
var Types = []Type{
	{pgtype.TextOID, pgtype.TextArrayOID, "text", "text", -1, "S", record.Text},
	{pgtype.BoolOID, pgtype.BoolArrayOID, "bool", "boolean", 1, "B", record.Boolean},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, "int2", "smallint", 2, "N", record.SmallInt},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, "int4", "integer", 4, "N", record.Integer},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, "int8", "bigint", 8, "N", record.BigInt},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, "float8", "double precision", 8, "N", record.Double},
	{pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", -1, "N", record.Decimal},
	{pgtype.DateOID, pgtype.DateArrayOID, "date", "date", 4, "D", record.Date},
	{pgtype.TimeOID, pgtype.TimeArrayOID, "time", "time without time zone", 8, "D", record.Time},
	{pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", "timestamp without time zone", 8, "D", record.Timestamp},
	{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", "timestamp with time zone", 8, "D", record.TimestampTZ},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", 16, "U", record.UUID},
	{pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", -1, "U", record.JSON},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", -1, "U", record.Bytes},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", 16, "T", 0},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, "float4", "real", 4, "N", record.Double},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", "character varying", -1, "S", record.Text},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, "bpchar", "character", -1, "S", record.Text},
	{pgtype.NameOID, pgtype.NameArrayOID, "name", "name", 64, "S", record.Text},
	{pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", 4, "N", record.BigInt},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", -1, "U", record.JSON},
}

// TypeOfKind gives the type for a kind, or interval for 0.
func TypeOfKind(kind record.Kind) Type {
	t, _ := findType(func(t Type) bool { return t.Kind == kind })
	return t
}

// TypeByOID finds a type by its own number, or by that of its arrays.
func TypeByOID(oid uint32) (Type, bool) {
	return findType(func(t Type) bool { return t.OID == oid || t.Array == oid })
}

func findType(is func(Type) bool) (Type, bool) {
	for _, t := range Types {
		if is(t) {
			return t, true
		}
	}
	return Type{}, false
}

// nativeTypes are the engines' types that the project file lacks, and the protocol has.
var nativeTypes = map[string]uint32{
	"hugeint":  pgtype.NumericOID, // DuckDB's sums of integers, which can pass bigint
	"numeric":  pgtype.NumericOID,
	"interval": pgtype.IntervalOID, "real": pgtype.Float4OID, "float": pgtype.Float4OID,
}

// TypeOf gives a column's type, and the modifier that has a decimal's digits.
func TypeOf(column query.Column) (t Type, modifier int32) {
	if t, ok := TypeByOID(nativeTypes[column.Native]); ok {
		return t, -1
	} else if column.Type.Kind == record.Decimal {
		return TypeOfKind(record.Decimal), int32(column.Type.Precision<<16|column.Type.Scale) + 4
	}
	return TypeOfKind(column.Type.Kind), -1
}
