package cdc

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jackc/pglogrepl"
)

// A change that is taken has the tuple that its kind needs, with the values that pglogrepl finds in it.
func FuzzChange(f *testing.F) {
	const tuple = "\x00\x02t\x00\x00\x00\x01an"
	for _, seed := range []string{"IN" + tuple, "UO" + tuple + "N\x00\x02ut\x00\x00\x00\x00", "DK" + tuple, "I", "DN" + tuple, "UO" + tuple, "IN\x00\x02bn"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var c change
		if len(message) == 0 || !bytes.ContainsAny(message[:1], "IUD") || c.read(pglogrepl.MessageType(message[0]), message[1:], 2) != nil {
			return
		}
		got := c.new.values
		if c.kind == pglogrepl.MessageTypeDelete {
			got = c.old.values
		}
		if len(got) != 2 {
			t.Fatalf("it is taken with %d values", len(got))
		}
		var want *pglogrepl.TupleData
		switch parsed, _ := pglogrepl.Parse(slices.Concat(message[:1], []byte("\x00\x00\x00\x01"), message[1:])); parsed := parsed.(type) {
		case *pglogrepl.InsertMessage:
			want = parsed.Tuple
		case *pglogrepl.UpdateMessage:
			want = parsed.NewTuple
		case *pglogrepl.DeleteMessage:
			want = parsed.OldTuple
		default:
			t.Fatal("pglogrepl refuses it")
		}
		for i, column := range want.Columns {
			if !bytes.Equal(got[i], column.Data) || (got[i] != nil) != (column.DataType == pglogrepl.TupleDataTypeText) {
				t.Fatalf("value %d is %q, and for pglogrepl %c %q", i, got[i], column.DataType, column.Data)
			}
		}
	})
}
