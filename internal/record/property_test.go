package record

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The same cases run every time, unless -rapid.seed or -rapid.checks says otherwise.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
}

func drawDecimal(t *rapid.T) Type {
	precision := rapid.IntRange(1, MaxPrecision).Draw(t, "precision")
	return Type{Decimal, precision, rapid.IntRange(0, precision).Draw(t, "scale")}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func TestExactNumbersAgreeWithBig(t *testing.T) {
	numbers := rapid.StringMatching(`[-+]?0{0,2}[0-9]{1,40}(\.[0-9]{0,20}0{0,5})?([eE][-+]?[0-3]?[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		typ := rapid.SampledFrom([]Type{drawDecimal(t), {Kind: SmallInt}, {Kind: Integer}, {Kind: BigInt}}).Draw(t, "type")
		text, negate := numbers.Draw(t, "text"), rapid.Bool().Draw(t, "negate")
		want, _ := new(big.Rat).SetString(text)
		if negate {
			want.Neg(want)
		}
		scaled := new(big.Rat).Mul(want, new(big.Rat).SetInt(powerOfTen(typ.Scale)))
		fits := scaled.IsInt() && scaled.Num().CmpAbs(powerOfTen(typ.Precision)) < 0
		if typ.IsInteger() {
			_, err := strconv.ParseInt(want.RatString(), 10, 8*typ.width())
			fits = err == nil
		}
		got := convert(typ, text, Notation{}, negate)
		if fits && got != want.FloatString(typ.Scale) || !fits && got[0] != '!' {
			t.Fatalf("got %s for %s, fits: %t", got, want.RatString(), fits)
		}
	})
}

// drawValue gives a value of the type in its standard form.
func drawValue(t *rapid.T, typ Type) string {
	moment := time.UnixMicro(rapid.Int64Range(-62135596800e6, 253402300800e6-1).Draw(t, "moment")).UTC()
	switch typ.Kind {
	case Text:
		return strings.ReplaceAll(rapid.String().Draw(t, "text"), "\x00", "")
	case Boolean:
		return fmt.Sprint(rapid.Bool().Draw(t, "boolean"))
	case Double:
		return fmt.Sprint(rapid.Float64().Draw(t, "double"))
	case Decimal:
		scaled, _ := new(big.Int).SetString(rapid.StringMatching(fmt.Sprintf(`-?\d{1,%d}`, typ.Precision)).Draw(t, "n"), 10)
		return new(big.Rat).SetFrac(scaled, powerOfTen(typ.Scale)).FloatString(typ.Scale)
	case Date:
		return moment.Format(time.DateOnly)
	case Time:
		return moment.Format("15:04:05.999999")
	case Timestamp:
		return strings.TrimSuffix(moment.Format(time.RFC3339Nano), "Z")
	case TimestampTZ:
		return moment.Format(time.RFC3339Nano)
	case UUID:
		return rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`).Draw(t, "uuid")
	case Bytes:
		return base64.StdEncoding.EncodeToString(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
	default:
		return fmt.Sprint(rapid.Int64().Draw(t, "integer") >> (64 - 8*max(typ.width(), 1)))
	}
}

// Rows go through Convert, Reserve, Append, Encode, DecodeBatch and AppendText, and have to come out as they went in.
func TestRowsSurviveStaging(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		columns := make([]Column, rapid.IntRange(1, 4).Draw(t, "columns"))
		for i := range columns {
			columns[i] = Column{fmt.Sprint("c", i), Type{Kind: Kind(rapid.IntRange(int(Text), int(Bytes)).Draw(t, "kind"))}}
			if columns[i].Type.Kind == Decimal {
				columns[i].Type = drawDecimal(t)
			}
		}
		var want [][]Value
		joined := NewBuilder(columns)
		for range rapid.IntRange(0, 3).Draw(t, "parts") {
			part := NewBuilder(columns)
			for range rapid.IntRange(0, 10).Draw(t, "rows") {
				row := make([]Value, len(columns))
				for i, column := range columns {
					if rapid.Bool().Draw(t, "set") {
						row[i] = Value{drawValue(t, column.Type), true}
						if err := part.Convert(i, []byte(row[i].Text), &Notation{Zone: time.UTC}, false); err != nil {
							t.Fatalf("%s %q %v", column.Type, row[i].Text, err)
						}
					}
				}
				part.Reserve(5)
				part.EndRow()
				want = append(want, row)
			}
			joined.Append(part)
		}
		var encoded bytes.Buffer
		if err := joined.Batch().Encode(&encoded); err != nil {
			t.Fatal(err)
		}
		batch, err := DecodeBatch(encoded.Bytes(), columns)
		if err != nil || batch.Len() != len(want) {
			t.Fatalf("got %d of %d rows, %v", batch.Len(), len(want), err)
		}
		for i, row := range want {
			if got := batch.Row(i); !slices.Equal(got, row) {
				t.Fatalf("row %d: got %v, want %v", i, got, row)
			}
		}
	})
}
