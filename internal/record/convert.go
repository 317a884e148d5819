package record

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math"
	"uuid"
)

var (
	// PostgreSQL cannot store it. Both engines refuse it, so that a project behaves the same on each and can move.
	errNUL        = errors.New("contains a NUL character, which text cannot hold; declare the field as bytes or json")
	errNotBoolean = errors.New("is not true or false")
	errNotUUID    = errors.New("is not a UUID")
	errNotBase64  = errors.New("is not base64")
)

// Convert sets a column of the current row from text. If the value would not be exactly what the text says, it leaves
// NULL and returns what is wrong, worded to follow the value. Text for a json column has to be valid already.
func (b *Builder) Convert(column int, text []byte, notation *Notation, negate bool) error {
	t := b.columns[column].Type
	switch t.Kind {
	case Text:
		if bytes.IndexByte(text, 0) >= 0 {
			return errNUL
		}
		b.SetBytes(column, notation.Pad(text))
		return nil
	case JSON:
		b.SetBytes(column, text)
		return nil
	}
	text = bytes.TrimSpace(text)
	switch t.Kind {
	case Boolean:
		return b.convertBoolean(column, text)
	case SmallInt, Integer, BigInt, Decimal:
		if digits, places, ok := shortNumber(text); ok && !negate && b.setShort(column, &t, digits, places) {
			return nil
		}
		value, err := parseExact(text, t, negate)
		if err == nil {
			b.setBits(column, value.LowBits(), uint64(value.HighBits()))
		}
		return err
	case Double:
		value, err := parseDouble(text)
		if negate && value != 0 {
			value = -value
		}
		if err == nil {
			b.setBits(column, math.Float64bits(value), 0)
		}
		return err
	case UUID:
		id, err := uuid.Parse(string(text))
		if err != nil {
			return errNotUUID
		}
		b.SetText(column, id.String())
		return nil
	case Bytes:
		return b.convertBytes(column, text)
	default:
		return b.convertTime(column, text, notation)
	}
}

func (b *Builder) convertBoolean(column int, text []byte) error {
	switch {
	case string(text) == "1" || len(text) == len("true") && bytes.EqualFold(text, []byte("true")):
		b.SetInt(column, 1)
	case string(text) == "false" || string(text) == "0" || bytes.EqualFold(text, []byte("false")):
		b.SetInt(column, 0)
	default:
		return errNotBoolean
	}
	return nil
}

func (b *Builder) convertBytes(column int, text []byte) error {
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.Strict().AppendDecode(nil, bytes.TrimRight(text, "="))
	if err != nil {
		return errNotBase64
	}
	b.SetBytes(column, decoded)
	return nil
}

func (b *Builder) convertTime(column int, text []byte, notation *Notation) (err error) {
	t := b.columns[column].Type
	if notation.Pattern != nil {
		if text, err = notation.Pattern.standardize(text, t); text == nil {
			return err
		}
	}
	var value int64
	switch t.Kind {
	case Date:
		value, err = parseDate(text)
	case Time:
		value, err = parseTime(text)
	case Timestamp:
		value, err = parseTimestamp(text, notation.Zone)
	default:
		value, err = parseInstant(text, notation.Zone)
	}
	if err == nil {
		b.SetInt(column, value)
	}
	return err
}
