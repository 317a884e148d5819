package format

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"freshet/internal/record"
)

// renderer appends the exact text of an array's value. For NULL it appends nothing, as a literal.
type renderer func(to []byte, i int) ([]byte, form)

// renderers goes through the columns of a batch in order.
type renderers struct {
	textLeaves []bool // those that are still to come
	most       int    // bytes, after which a value is too large anyway
}

func (r *renderers) nextIsText() (isText bool) {
	if len(r.textLeaves) > 0 {
		isText, r.textLeaves = r.textLeaves[0], r.textLeaves[1:]
	}
	return isText
}

func (r *renderers) of(values arrow.Array) renderer {
	render := r.ofValid(values)
	if values.NullN() == 0 {
		return render
	}
	return func(to []byte, i int) ([]byte, form) {
		if values.IsNull(i) {
			return to, literal
		}
		return render(to, i)
	}
}

func (r *renderers) ofValid(values arrow.Array) renderer {
	switch a := values.(type) {
	case *extensions.UUIDArray:
		r.nextIsText()
		return func(to []byte, i int) ([]byte, form) { return append(to, a.ValueStr(i)...), typed }
	case array.ExtensionArray:
		return r.of(a.Storage())
	case *array.Dictionary:
		entry := r.of(a.Dictionary())
		return func(to []byte, i int) ([]byte, form) { return entry(to, a.GetValueIndex(i)) }
	case *array.RunEndEncoded:
		run := r.of(a.Values())
		return func(to []byte, i int) ([]byte, form) { return run(to, a.GetPhysicalIndex(i)) }
	case array.Union:
		return r.ofUnion(a)
	case *array.Struct:
		return r.ofStruct(a)
	case *array.Map:
		return r.ofItems(a, r.of(a.Keys()), r.of(a.Items()), "{}")
	case array.ListLike:
		return r.ofItems(a, nil, r.of(a.ListValues()), "[]")
	default:
		return ofScalar(values, r.nextIsText())
	}
}

func (r *renderers) ofUnion(a array.Union) renderer {
	choices := make([]renderer, a.NumFields())
	for i := range choices {
		choices[i] = r.of(a.Field(i))
	}
	if dense, ok := a.(*array.DenseUnion); ok {
		return func(to []byte, i int) ([]byte, form) { return choices[a.ChildID(i)](to, int(dense.ValueOffset(i))) }
	}
	return func(to []byte, i int) ([]byte, form) { return choices[a.ChildID(i)](to, i) }
}

func (r *renderers) ofStruct(a *array.Struct) renderer {
	keys, fields := make([][]byte, a.NumField()), make([]renderer, a.NumField())
	for i, field := range a.DataType().(*arrow.StructType).Fields() {
		keys[i], fields[i] = quote(field.Name), r.of(a.Field(i))
	}
	return func(to []byte, i int) ([]byte, form) {
		to = append(to, '{')
		for f, field := range fields {
			to = field.appendJSON(appendKey(to, keys[f]), i, false)
		}
		return append(to, '}'), literal
	}
}

// ofItems renders a list as an array, or with keys a map as an object.
func (r *renderers) ofItems(a array.ListLike, key, item renderer, brackets string) renderer {
	return func(to []byte, i int) ([]byte, form) {
		first, end := a.ValueOffsets(i)
		most := len(to) + r.most
		to = append(to, brackets[0])
		for j := int(first); j < int(end) && len(to) <= most; j++ {
			if j > int(first) {
				to = append(to, ',')
			}
			if key != nil {
				to = append(key.appendJSON(to, j, true), ':')
			}
			to = item.appendJSON(to, j, false)
		}
		return append(to, brackets[1]), literal
	}
}

func (render renderer) appendJSON(to []byte, i int, asString bool) []byte {
	start := len(to)
	to, f := render(to, i)
	switch {
	case f != literal || asString:
		end := len(to)
		to = appendQuoted(to, to[start:end])
		return append(to[:start], to[end:]...)
	case len(to) == start:
		return append(to, null...)
	default:
		return to
	}
}

func ofScalar(values arrow.Array, isText bool) renderer {
	switch a := values.(type) {
	case interface{ Value(int) string }:
		return func(to []byte, i int) ([]byte, form) { return append(to, a.Value(i)...), written }
	case interface{ Value(int) []byte }:
		if isText {
			return func(to []byte, i int) ([]byte, form) { return append(to, a.Value(i)...), written }
		}
		return func(to []byte, i int) ([]byte, form) { return base64.StdEncoding.AppendEncode(to, a.Value(i)), typed }
	case *array.Null:
		return func(to []byte, _ int) ([]byte, form) { return to, literal }
	case *array.Int32:
		return func(to []byte, i int) ([]byte, form) { return strconv.AppendInt(to, int64(a.Value(i)), 10), literal }
	case *array.Int64:
		return func(to []byte, i int) ([]byte, form) { return strconv.AppendInt(to, a.Value(i), 10), literal }
	case *array.Boolean, *array.Int8, *array.Int16, *array.Uint8, *array.Uint16, *array.Uint32, *array.Uint64:
		return func(to []byte, i int) ([]byte, form) { return append(to, values.ValueStr(i)...), literal }
	case *array.Float16:
		return func(to []byte, i int) ([]byte, form) { return appendFloat(to, float64(a.Value(i).Float32()), 32) }
	case *array.Float32:
		return func(to []byte, i int) ([]byte, form) { return appendFloat(to, float64(a.Value(i)), 32) }
	case *array.Float64:
		return func(to []byte, i int) ([]byte, form) { return appendFloat(to, a.Value(i), 64) }
	case *array.Decimal32:
		return ofDecimal(values, func(i int) string { return strconv.Itoa(int(a.Value(i))) })
	case *array.Decimal64:
		return ofDecimal(values, func(i int) string { return strconv.FormatInt(int64(a.Value(i)), 10) })
	case *array.Decimal128:
		return ofDecimal(values, func(i int) string {
			if value, low := a.Value(i), int64(a.Value(i).LowBits()); value.HighBits() == low>>63 {
				return strconv.FormatInt(low, 10)
			}
			return a.Value(i).BigInt().String()
		})
	case *array.Decimal256:
		return ofDecimal(values, func(i int) string { return a.Value(i).BigInt().String() })
	default:
		text := ofTime(values)
		return func(to []byte, i int) ([]byte, form) { return text(to, i), typed }
	}
}

// appendFloat appends the shortest number that is this float.
func appendFloat(to []byte, value float64, bits int) ([]byte, form) {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return strconv.AppendFloat(to, value, 'g', -1, bits), typed
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(to, value, 'e', -1, bits), literal
	case size >= 1e6 && value == math.Trunc(value): // the shortest would end in zeros that it does not have
		return strconv.AppendFloat(to, value, 'f', 0, 64), literal
	default:
		return strconv.AppendFloat(to, value, 'f', -1, bits), literal
	}
}

func ofDecimal(values arrow.Array, unscaled func(i int) string) renderer {
	scale := int(values.DataType().(arrow.DecimalType).GetScale())
	if scale < 0 || scale > 2*record.MaxPrecision {
		return func(to []byte, i int) ([]byte, form) { return fmt.Appendf(to, "%se%d", unscaled(i), -scale), literal }
	}
	return func(to []byte, i int) ([]byte, form) { return record.AppendScaled(to, unscaled(i), scale), literal }
}

// ofTime renders dates and times in the standard form, and lengths of time as ISO 8601 has them.
func ofTime(values arrow.Array) func(to []byte, i int) []byte {
	// Go writes RFC 3339 several times faster than any other layout.
	moment := func(to []byte, at time.Time, without string) []byte {
		to = at.UTC().AppendFormat(to, time.RFC3339Nano)
		return to[:len(to)-len(without)]
	}
	var unit arrow.TimeUnit
	if timed, ok := values.DataType().(arrow.TemporalWithUnit); ok {
		unit = timed.TimeUnit()
	}
	seconds := func(to []byte, value int64, unit arrow.TimeUnit) []byte {
		return append(record.AppendScaled(to, strconv.FormatInt(value, 10), 3*int(unit)), 'S')
	}
	clock := func(to []byte, value int64) []byte {
		if value < 0 || value >= int64(24*time.Hour/unit.Multiplier()) { // it would wrap around
			return seconds(append(to, "PT"...), value, unit)
		}
		return arrow.Timestamp(value).ToTime(unit).AppendFormat(to, "15:04:05.999999999")
	}
	switch a := values.(type) {
	case *array.Date32:
		return func(to []byte, i int) []byte { return moment(to, time.Unix(int64(a.Value(i))*86400, 0), "T00:00:00Z") }
	case *array.Date64:
		return func(to []byte, i int) []byte { return moment(to, time.UnixMilli(int64(a.Value(i))), "Z") }
	case *array.Timestamp:
		without := "Z"
		if a.DataType().(*arrow.TimestampType).TimeZone != "" {
			without = ""
		}
		return func(to []byte, i int) []byte { return moment(to, a.Value(i).ToTime(unit), without) }
	case *array.Time32:
		return func(to []byte, i int) []byte { return clock(to, int64(a.Value(i))) }
	case *array.Time64:
		return func(to []byte, i int) []byte { return clock(to, int64(a.Value(i))) }
	case *array.Duration:
		return func(to []byte, i int) []byte { return seconds(append(to, "PT"...), int64(a.Value(i)), unit) }
	case *array.MonthInterval:
		return func(to []byte, i int) []byte { return fmt.Appendf(to, "P%dM", a.Value(i)) }
	case *array.DayTimeInterval:
		return func(to []byte, i int) []byte {
			return seconds(fmt.Appendf(to, "P%dDT", a.Value(i).Days), int64(a.Value(i).Milliseconds), arrow.Millisecond)
		}
	case *array.MonthDayNanoInterval:
		return func(to []byte, i int) []byte {
			return seconds(fmt.Appendf(to, "P%dM%dDT", a.Value(i).Months, a.Value(i).Days), a.Value(i).Nanoseconds, arrow.Nanosecond)
		}
	default:
		return func(to []byte, i int) []byte { return append(to, values.ValueStr(i)...) }
	}
}

var kindOfArrow = map[arrow.Type]record.Kind{
	arrow.BOOL: record.Boolean, arrow.INT8: record.SmallInt, arrow.UINT8: record.SmallInt, arrow.INT16: record.SmallInt,
	arrow.UINT16: record.Integer, arrow.INT32: record.Integer, arrow.UINT32: record.BigInt, arrow.INT64: record.BigInt,
	arrow.FLOAT16: record.Double, arrow.FLOAT32: record.Double, arrow.FLOAT64: record.Double,
	arrow.DATE32: record.Date, arrow.DATE64: record.Date, arrow.TIME32: record.Time, arrow.TIME64: record.Time,
	arrow.BINARY: record.Bytes, arrow.LARGE_BINARY: record.Bytes, arrow.BINARY_VIEW: record.Bytes,
	arrow.FIXED_SIZE_BINARY: record.Bytes,
}

// typeOf gives the type of field that holds the next column.
func (r *renderers) typeOf(of arrow.DataType) record.Type {
	switch t := of.(type) {
	case arrow.ExtensionType:
		stored := r.typeOf(t.StorageType())
		if kind, known := map[string]record.Kind{"arrow.uuid": record.UUID, "arrow.json": record.JSON}[t.ExtensionName()]; known {
			return record.Type{Kind: kind}
		}
		return stored
	case *arrow.DictionaryType:
		return r.typeOf(t.ValueType)
	case *arrow.RunEndEncodedType:
		return r.typeOf(t.Encoded())
	case arrow.NestedType:
		for _, field := range t.Fields() {
			r.typeOf(field.Type)
		}
		return record.Type{Kind: record.JSON}
	}
	isText := r.nextIsText()
	decimal, isDecimal := of.(arrow.DecimalType)
	stamp, isStamp := of.(*arrow.TimestampType)
	switch {
	case isDecimal && decimal.GetPrecision() <= record.MaxPrecision && decimal.GetScale() >= 0 && decimal.GetScale() <= decimal.GetPrecision():
		return record.Type{Kind: record.Decimal, Precision: int(decimal.GetPrecision()), Scale: int(decimal.GetScale())}
	case of.ID() == arrow.UINT64:
		return record.Type{Kind: record.Decimal, Precision: len("18446744073709551615")}
	case isStamp && stamp.TimeZone != "":
		return record.Type{Kind: record.TimestampTZ}
	case isStamp:
		return record.Type{Kind: record.Timestamp}
	case isText || kindOfArrow[of.ID()] == 0:
		return record.Type{Kind: record.Text}
	default:
		return record.Type{Kind: kindOfArrow[of.ID()]}
	}
}
