package pgwire

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/record"
)

// encoder appends a value, which it gets in its standard form. None goes through a Go type that could round it.
type encoder func(to []byte, text string) ([]byte, error)

func encoderFor(oid uint32, format int16, zone *time.Location) encoder {
	if format == pgtype.BinaryFormatCode {
		if encode, ok := binaryEncoders[oid]; ok {
			return encode
		}
		return asItIs
	}
	switch oid {
	case pgtype.BoolOID:
		return func(to []byte, text string) ([]byte, error) { return append(to, text[0]), nil }
	case pgtype.ByteaOID:
		return bytesAsText
	case pgtype.DateOID:
		return momentAsText(record.Date, zone)
	case pgtype.TimestampOID:
		return momentAsText(record.Timestamp, zone)
	case pgtype.TimestamptzOID:
		return momentAsText(record.TimestampTZ, zone)
	case pgtype.IntervalOID:
		return intervalAsText
	default:
		return asItIs
	}
}

func asItIs(to []byte, text string) ([]byte, error) { return append(to, text...), nil }

func bytesAsText(to []byte, text string) ([]byte, error) {
	bytes, err := base64.StdEncoding.DecodeString(text)
	return hex.AppendEncode(append(to, `\x`...), bytes), err
}

var binaryEncoders = map[uint32]encoder{
	pgtype.Int2OID: binaryInteger(2), pgtype.Int4OID: binaryInteger(4), pgtype.Int8OID: binaryInteger(8),
	pgtype.NumericOID: binaryNumeric, pgtype.DateOID: binaryDate, pgtype.TimeOID: binaryTime,
	pgtype.TimestampOID: binaryTimestamp, pgtype.TimestamptzOID: binaryTimestamp, pgtype.IntervalOID: binaryInterval,
	pgtype.BoolOID: func(to []byte, text string) ([]byte, error) {
		if text == "true" {
			return append(to, 1), nil
		}
		return append(to, 0), nil
	},
	pgtype.Float4OID: func(to []byte, text string) ([]byte, error) {
		f, err := strconv.ParseFloat(text, 32)
		return binary.BigEndian.AppendUint32(to, math.Float32bits(float32(f))), err
	},
	pgtype.Float8OID: func(to []byte, text string) ([]byte, error) {
		f, err := strconv.ParseFloat(text, 64)
		return binary.BigEndian.AppendUint64(to, math.Float64bits(f)), err
	},
	pgtype.UUIDOID: func(to []byte, text string) ([]byte, error) {
		id, err := uuid.Parse(text)
		return append(to, id[:]...), err
	},
	pgtype.ByteaOID: func(to []byte, text string) ([]byte, error) { return base64.StdEncoding.AppendDecode(to, []byte(text)) },
}

func binaryInteger(size int) encoder {
	return func(to []byte, text string) ([]byte, error) {
		n, err := strconv.ParseInt(text, 10, 8*size)
		var all [8]byte
		binary.BigEndian.PutUint64(all[:], uint64(n))
		return append(to, all[8-size:]...), err
	}
}

// binaryNumeric writes digits in groups of four, counted from the point. pgtype's way through big.Int would take longer
// than all the rest of a row.
func binaryNumeric(to []byte, text string) ([]byte, error) {
	const negative, notANumber, infinite, negativeInfinite = 0x4000, 0xc000, 0xd000, 0xf000
	sign := 0
	switch {
	case text == "NaN":
		sign, text = notANumber, ""
	case text == "Infinity":
		sign, text = infinite, ""
	case text == "-Infinity":
		sign, text = negativeInfinite, ""
	case text[0] == '-':
		sign, text = negative, text[1:]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	header, weight := len(to), (len(whole)+3)/4-1
	to = append(to, make([]byte, 8)...)
	for start := len(whole) - 4*(weight+1); start < len(whole)+len(fraction); start += 4 {
		group := uint16(0)
		for i := start; i < start+4; i++ {
			if group *= 10; 0 <= i && i < len(whole) {
				group += uint16(whole[i] - '0')
			} else if len(whole) <= i && i < len(whole)+len(fraction) {
				group += uint16(fraction[i-len(whole)] - '0')
			}
		}
		if group == 0 && len(to) == header+8 {
			weight--
		} else {
			to = binary.BigEndian.AppendUint16(to, group)
		}
	}
	for len(to) > header+8 && binary.BigEndian.Uint16(to[len(to)-2:]) == 0 {
		to = to[:len(to)-2]
	}
	groups := (len(to) - header - 8) / 2
	if groups == 0 {
		weight = 0
	}
	for i, field := range [...]int{groups, weight, sign, len(fraction)} {
		binary.BigEndian.PutUint16(to[header+2*i:], uint16(field))
	}
	return to, nil
}
