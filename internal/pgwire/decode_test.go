package pgwire

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/plan"
	"freshet/internal/project"
	"freshet/internal/query"
	"freshet/internal/record"
	"freshet/internal/transfer"
)

// A parameter is refused, or becomes text that SQL can hold. A number then reads as itself.
func FuzzParameter(f *testing.F) {
	types := []uint32{
		pgtype.Int2OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.NumericOID, pgtype.BoolOID, pgtype.ByteaOID, pgtype.TextOID, pgtype.DateOID,
		pgtype.TimeOID, pgtype.TimestamptzOID, pgtype.IntervalOID, pgtype.UUIDOID, pgtype.JSONBOID, pgtype.Int4ArrayOID, pgtype.TextArrayOID,
		pgtype.NumericArrayOID,
	}
	for i := range types {
		for _, text := range []string{" 1.5e1", `\x00`, "2026-01-31 +01", `{1,NULL,"2"}`} {
			f.Add(uint8(i), false, []byte(text))
		}
		for _, value := range []string{"\x00\x01\x00\x00\x00\x00\x00\x02", "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x04\x00\x00\x00\x07"} {
			f.Add(uint8(i), true, []byte(value))
		}
	}
	queries := query.New(&transfer.Runner{Plan: &plan.Plan{Project: &project.Project{}}}, nil)
	s := &session{types: pgtype.NewMap(), server: &Server{Queries: func() *query.Service { return queries }}}
	f.Fuzz(func(t *testing.T, choice uint8, binary bool, value []byte) {
		oid, format := types[int(choice)%len(types)], int16(pgtype.TextFormatCode)
		if binary {
			format = pgtype.BinaryFormatCode
		}
		parameter, err := s.decode(oid, format, value)
		for i := 0; err == nil && i < len(parameter.Values); i++ {
			text := parameter.Values[i].Text
			if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
				t.Fatalf("it is taken as %q", text)
			}
			if (record.Type{Kind: parameter.Kind}).IsNumber() && !parameter.List && len(text) < 1000 {
				if again, err := s.decode(oid, pgtype.TextFormatCode, []byte(text)); err != nil || again.Values[0].Text != text {
					t.Fatalf("%q is then %v, %v", text, again.Values, err)
				}
			}
		}
	})
}
