// Package record defines what a record is made of: types, fields and modes, the exact conversion of text to values, and
// the Arrow packages in which records are staged.
package record

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/internal/problem"
)

// Kind is a type without its precision and scale.
type Kind uint8

// The kinds, in the order of kindNames.
const (
	Text Kind = iota + 1
	Boolean
	SmallInt
	Integer
	BigInt
	Double
	Decimal
	Date
	Time
	Timestamp
	TimestampTZ
	UUID
	JSON
	Bytes
)

var kindNames = []string{
	"text", "boolean", "smallint", "integer", "bigint", "double", "decimal(p,s)",
	"date", "time", "timestamp", "timestamptz", "uuid", "json", "bytes",
}

// MaxPrecision is the most digits that a decimal can have.
const MaxPrecision = 38

// Type is the type of a field. The zero Type stands for none.
type Type struct {
	Kind             Kind
	Precision, Scale int // of a decimal
}

var decimalPattern = regexp.MustCompile(`^decimal\((\d{1,4})(?:,(\d{1,4}))?\)$`)

// ParseType reads a type as the project file spells it.
func ParseType(text string) (Type, error) {
	name := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if match := decimalPattern.FindStringSubmatch(name); match != nil {
		precision, _ := strconv.Atoi(match[1])
		scale, _ := strconv.Atoi(match[2])
		if precision < 1 || precision > MaxPrecision || scale > precision {
			return Type{}, fmt.Errorf("%s needs a precision from 1 to %d and a scale no larger than that", text, MaxPrecision)
		}
		return Type{Decimal, precision, scale}, nil
	}
	if strings.HasPrefix(name, "decimal") || strings.HasPrefix(name, "numeric") {
		return Type{}, fmt.Errorf("%q is not a type; give the digits in all and after the point, as in decimal(12,2)", text)
	}
	if i := slices.Index(kindNames, name); i >= 0 {
		return Type{Kind: Kind(i + 1)}, nil
	}
	return Type{}, fmt.Errorf("%q is not a type%s", text, problem.Suggest(name, kindNames))
}

func (t Type) String() string {
	switch t.Kind {
	case 0:
		return "none"
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	default:
		return kindNames[t.Kind-1]
	}
}

// MarshalText stores a type under its name, which outlasts the numbering of the kinds.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// IsInteger reports whether the type holds whole numbers only.
func (t Type) IsInteger() bool { return t.Kind == SmallInt || t.Kind == Integer || t.Kind == BigInt }

// IsNumber reports whether values of the type can be added up.
func (t Type) IsNumber() bool { return t.IsInteger() || t.Kind == Double || t.Kind == Decimal }

// IsMoment reports whether the type is a date or a timestamp, with or without a zone.
func (t Type) IsMoment() bool { return t.Kind == Date || t.Kind == Timestamp || t.Kind == TimestampTZ }

// wholeDigits is the most digits that an exact number has before the point.
func (t Type) wholeDigits() int {
	switch t.Kind {
	case SmallInt:
		return 5
	case Integer:
		return 10
	case BigInt:
		return 19
	default:
		return t.Precision - t.Scale
	}
}

// Holds reports whether every value of other is also a value of t.
func (t Type) Holds(other Type) bool {
	switch {
	case t == other:
		return true
	case t.IsInteger() && other.IsInteger():
		return t.Kind > other.Kind
	case t.Kind == Decimal && (other.Kind == Decimal || other.IsInteger()):
		return t.Scale >= other.Scale && t.wholeDigits() >= other.wholeDigits()
	case t.Kind == Double:
		return other.Kind == SmallInt || other.Kind == Integer
	default:
		return t.Kind == Timestamp && other.Kind == Date
	}
}

// Common returns a type that holds the values of both, if there is one.
func Common(a, b Type) (Type, bool) {
	scale := max(a.Scale, b.Scale)
	decimal := Type{Decimal, min(max(a.wholeDigits(), b.wholeDigits())+scale, MaxPrecision), scale}
	for _, candidate := range []Type{a, b, decimal} {
		if candidate.Holds(a) && candidate.Holds(b) {
			return candidate, true
		}
	}
	return Type{}, false
}

// ForSums returns the type in which sums of t have room to grow.
func (t Type) ForSums() Type {
	switch {
	case t.IsInteger():
		return Type{Kind: BigInt}
	case t.Kind == Decimal:
		return Type{Decimal, MaxPrecision, t.Scale}
	default:
		return t
	}
}
