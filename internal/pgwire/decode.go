package pgwire

import (
	"database/sql/driver"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/pgwire/catalog"
	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/record"
)

func typeOfParameter(oid uint32) (query.ParameterType, bool) {
	t, ok := catalog.TypeByOID(oid)
	return query.ParameterType{Kind: t.Kind, Interval: t.OID == pgtype.IntervalOID, List: oid == t.Array}, ok
}

func oidOfParameter(t query.ParameterType) uint32 {
	if t.List {
		return catalog.TypeOfKind(t.Kind).Array
	}
	return catalog.TypeOfKind(t.Kind).OID
}

// decode reads a parameter's value, which is nil for NULL.
func (s *session) decode(oid uint32, format int16, value []byte) (parameter query.Parameter, err error) {
	if parameter.ParameterType, _ = typeOfParameter(oid); value == nil {
		return parameter, nil
	}
	t, _ := catalog.TypeByOID(oid)
	elements := [][]byte{value}
	if parameter.List {
		if elements, err = s.elements(format, value); err != nil {
			return parameter, errors.New("it is not an array of one dimension")
		}
	}
	parameter.Values = make([]record.Value, len(elements))
	for i, element := range elements {
		if element == nil {
			continue
		}
		text, ok := string(element), true
		if format == pgtype.BinaryFormatCode && t.Kind != record.Text {
			text, ok = s.textOfBinary(t, element)
		}
		if ok {
			text, ok = s.standard(t, text)
		}
		if !ok {
			return parameter, fmt.Errorf("%q is not a value of type %s", problem.Excerpt(string(element)), t.SQLName)
		}
		parameter.Values[i] = record.Value{Text: text, Set: true}
	}
	return parameter, nil
}

// elements splits an array. As one of text or of bytes, it is left as it came.
func (s *session) elements(format int16, value []byte) (elements [][]byte, err error) {
	if format == pgtype.TextFormatCode {
		var array pgtype.Array[[]byte]
		if err := s.types.Scan(pgtype.TextArrayOID, format, value, &array); err != nil || len(array.Dims) > 1 {
			return nil, errors.ErrUnsupported
		}
		return array.Elements, nil
	}
	// pgtype makes room for as many elements as the header claims.
	const header, firstLength = 20, 12
	if len(value) < firstLength || binary.BigEndian.Uint32(value) > 1 ||
		len(value) >= header && int(binary.BigEndian.Uint32(value[firstLength:])) > len(value)/4 {
		return nil, errors.ErrUnsupported
	}
	err = s.types.Scan(pgtype.ByteaArrayOID, format, value, &elements)
	return elements, err
}

func (s *session) textOfBinary(t catalog.Type, value []byte) (string, bool) {
	known, _ := s.types.TypeForOID(t.OID)
	decoded, err := known.Codec.DecodeDatabaseSQLValue(s.types, t.OID, pgtype.BinaryFormatCode, value)
	return textOf(t, decoded), err == nil
}

// textOf writes a value as a client would have in the text format.
func textOf(t catalog.Type, value driver.Value) string {
	switch value := value.(type) {
	case time.Time:
		text, beforeChrist := appendMoment(nil, value.UTC(), t.Kind)
		if beforeChrist {
			text = append(text, " BC"...)
		}
		return string(text)
	case []byte:
		if t.Kind == record.Bytes {
			return `\x` + hex.EncodeToString(value)
		}
		return string(value)
	default:
		return fmt.Sprint(value)
	}
}

var (
	decimal  = regexp.MustCompile(`^[+-]?(?:\d+\.?|\d*\.(\d+))(?:[eE]([+-]?\d{1,3}))?$`)
	isoDate  = regexp.MustCompile(`^\d{4,}-\d\d?-\d\d?`)
	booleans = map[string]string{
		"t": "true", "true": "true", "y": "true", "yes": "true", "on": "true", "1": "true",
		"f": "false", "false": "false", "n": "false", "no": "false", "off": "false", "0": "false",
	}
)

// standard gives text that both engines read as PostgreSQL would. DuckDB alone would round 1.5 to an integer.
func (s *session) standard(t catalog.Type, text string) (string, bool) {
	switch trimmed := strings.TrimSpace(text); t.Kind {
	case record.SmallInt, record.Integer, record.BigInt:
		n, err := strconv.ParseInt(trimmed, 10, 8*int(catalog.TypeOfKind(t.Kind).Length))
		return strconv.FormatInt(n, 10), err == nil
	case record.Double:
		f, err := strconv.ParseFloat(trimmed, 8*int(t.Length))
		return strings.Replace(strconv.FormatFloat(f, 'g', -1, 64), "Inf", "Infinity", 1), err == nil
	case record.Decimal:
		return plainDecimal(trimmed)
	case record.Boolean:
		text, ok := booleans[strings.ToLower(trimmed)]
		return text, ok
	case record.Bytes:
		var bytes []byte
		if !strings.Contains(text, `\`) {
			bytes = []byte(text)
		} else if s.types.Scan(pgtype.ByteaOID, pgtype.TextFormatCode, []byte(text), &bytes) != nil {
			return "", false
		}
		return base64.StdEncoding.EncodeToString(bytes), true
	case record.Date, record.Timestamp, record.TimestampTZ:
		text = s.standardMoment(t.Kind, trimmed)
	}
	return text, utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

// plainDecimal spells out an exponent.
func plainDecimal(text string) (string, bool) {
	const longest = 2000 // so that no number takes long to spell out
	match := decimal.FindStringSubmatch(text)
	if match == nil || len(text) > longest {
		return text, text == "NaN"
	}
	exponent, _ := strconv.Atoi(match[2])
	exact, _ := new(big.Rat).SetString(text)
	return exact.FloatString(max(len(match[1])-exponent, 0)), true
}

// standardMoment drops what follows a date, as PostgreSQL does, and puts the era where DuckDB looks for it.
func (s *session) standardMoment(kind record.Kind, text string) string {
	date := isoDate.FindString(text)
	if date == "" {
		return text
	}
	rest, era := strings.Replace(text[len(date):], " BC", "", 1), ""
	beforeChrist := len(date+rest) < len(text)
	if kind == record.Date {
		rest = ""
	} else if offset := strings.TrimSpace(rest); strings.IndexAny(offset, "+-") == 0 { // JDBC's dates, to which DuckDB needs a time
		rest = " 00:00:00" + offset
	}
	if beforeChrist && s.server.project().Warehouse == "" {
		date += " (BC)"
	} else if beforeChrist {
		era = " BC"
	}
	return date + rest + era
}
