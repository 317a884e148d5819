package transfer

import (
	"fmt"

	"freshet/internal/record"
	"freshet/internal/sqltext"
)

// fingerprint is a sqltext.Fingerprint of some fields, in the columns that a function names. It is stored, and cannot be
// computed again from what is stored, so it has to be the same on every engine and in every time zone.
func fingerprint(fields record.Fields, column func(record.Field) string) string {
	return sqltext.Fingerprint(fields.Map(func(f record.Field) string { return spelled(column(f), f.Type) }))
}

// From 1e15 to 1e45 the engines differ in a double's notation, and in its last digits. Dividing by 2^200 is exact.
const spelledDouble = `case when abs(%[1]s) < 1e15 and %[1]s = trunc(%[1]s) then cast(cast(%[1]s as bigint) as text)
	when abs(%[1]s) < 1e15 then cast(%[1]s as text)
	when abs(%[1]s) < 1e45 then '*' || cast(%[1]s / power(cast(2 as double precision), 200) as text)
	else replace(replace(lower(cast(%[1]s as text)), 'inity', ''), '-n', 'n') end`

// spelled gives a value in a form that the engines cast to the same text.
func spelled(column string, t record.Type) string {
	switch {
	case t.Kind == record.Bytes:
		return "md5(" + column + ")"
	case t.Kind == record.Double:
		return fmt.Sprintf(spelledDouble, column)
	case t.Kind == record.TimestampTZ:
		return "timezone('UTC', " + column + ")"
	case t.Kind == record.Decimal && t.Scale == t.Precision:
		return "replace(cast(" + column + " as text), '0.', '.')"
	default:
		return column
	}
}
