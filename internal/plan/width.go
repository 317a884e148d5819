package plan

import (
	"freshet/internal/project"
	"freshet/internal/record"
)

var fixedBytes = map[record.Kind]int{
	record.Boolean: 1, record.SmallInt: 2, record.Integer: 4, record.Date: 4, record.UUID: 16,
	record.BigInt: 8, record.Double: 8, record.Time: 8, record.Timestamp: 8, record.TimestampTZ: 8,
}

// fits reports whether the engine can keep so many fields in one row, and notes a mistake if not.
func (b *binder) fits(kind string, object project.Object, fields record.Fields) bool {
	size := 0
	for _, field := range fields {
		size += fixedBytes[field.Type.Kind]
	}
	const remedy = "leave some out, gather them in a json field, or use the embedded engine"
	switch dialect := b.engine.Dialect(); {
	case dialect.MostFields > 0 && len(fields) > dialect.MostFields:
		b.mistakes.Add(object.At, "%s %q has %d fields, and the warehouse holds at most %d; %s",
			kind, object.Name, len(fields), dialect.MostFields, remedy)
	case dialect.MostFixedBytes > 0 && size > dialect.MostFixedBytes:
		b.mistakes.Add(object.At, "%s %q has fields that take %d bytes, and a row of the warehouse holds at most %d; %s",
			kind, object.Name, size, dialect.MostFixedBytes, remedy)
	default:
		return true
	}
	return false
}
