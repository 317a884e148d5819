package plan

import (
	"freshet/internal/project"
	"freshet/internal/record"
)

var fixedBytes = map[record.Kind]int{
	record.Boolean: 1, record.SmallInt: 2, record.Integer: 4, record.Date: 4, record.UUID: 16,
	record.BigInt: 8, record.Double: 8, record.Time: 8, record.Timestamp: 8, record.TimestampTZ: 8,
}

// mostInlineBytes is the most that PostgreSQL keeps in the row of a value whose size varies, with its padding.
const mostInlineBytes = 28

// rowBytes is the most that a row takes. Going by the usual values would let one long record stop its transfer for good:
// it would fit neither the store nor the error stack.
func rowBytes(fields record.Fields) (size int) {
	for _, field := range fields {
		if width, fixed := fixedBytes[field.Type.Kind]; fixed {
			alignment := min(width, 8)
			size = (size+alignment-1)/alignment*alignment + width
		} else if field.Type.Kind == record.Decimal {
			size += field.Type.Precision/2 + 7
		} else {
			size += mostInlineBytes
		}
	}
	return size
}

// fits reports whether the engine can keep so many fields in one row, and notes a mistake if not.
func (b *binder) fits(kind string, object project.Object, fields record.Fields) bool {
	size := rowBytes(fields)
	const remedy = "leave some out, gather them in a json field, or use the embedded engine"
	switch dialect := b.engine.Dialect(); {
	case dialect.MostFields > 0 && len(fields) > dialect.MostFields:
		b.mistakes.Add(object.At, "%s %q has %d fields, and the warehouse holds at most %d; %s",
			kind, object.Name, len(fields), dialect.MostFields, remedy)
	case dialect.MostFixedBytes > 0 && size > dialect.MostFixedBytes:
		b.mistakes.Add(object.At, "%s %q has fields that can take %d bytes, and a row of the warehouse holds at most %d; %s",
			kind, object.Name, size, dialect.MostFixedBytes, remedy)
	default:
		return true
	}
	return false
}
