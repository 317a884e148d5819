package odp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"
	"unicode/utf8"

	"freshet/internal/format"
	"freshet/internal/record"
)

// A page that is taken has the rows that encoding/json finds in it, and each can be read as any type.
func FuzzPage(f *testing.F) {
	f.Add([]byte(`{"d": {"results": [{"A": "/Date(-1+0060)/", "ODQ_CHANGEMODE": "U", "ODQ_ENTITYCNTR": "1-"}, {"A": "PT1H2M3.5S"}], "__next": null}}`))
	f.Add([]byte(`{"d": [{"A": "1.50-"}, {"A": {"b": [1]}}, {"A": "AAE="}, {"A": "00000000"}]}`))
	r := &rowReader{byProperty: map[string][]int{}}
	for native, kind := range map[string]record.Kind{
		edmDateTime: record.Date, edmInstant: record.TimestampTZ, edmTime: record.Time, "Edm.Binary": record.Bytes, "Edm.Decimal": record.Decimal,
		"Edm.String": record.Timestamp, "Edm.Boolean": record.Boolean, "Other": record.JSON,
	} {
		r.byProperty["A"], r.cells = append(r.byProperty["A"], len(r.cells)), append(r.cells, cell{native: native, kind: kind})
	}
	r.row = format.Row{Values: make([][]byte, len(r.cells))}
	f.Fuzz(func(t *testing.T, body []byte) {
		rows := 0
		p := page{limit: 1 << 20, visit: func(object []byte) error {
			if rows++; utf8.Valid(object) && !json.Valid(object) {
				t.Fatalf("%q is taken for a row", object)
			}
			_, err := r.read(object)
			return err
		}}
		var plain map[string][]map[string]any
		if err := p.read(bytes.NewReader(body)); err == nil && json.Unmarshal(body, &plain) == nil && rows < len(plain["d"]) {
			t.Fatalf("got %d of %d rows", rows, len(plain["d"]))
		}
	})
}

func FuzzMoment(f *testing.F) {
	f.Add(int64(1767225600123), int16(-90))
	f.Fuzz(func(t *testing.T, milliseconds int64, minutes int16) {
		text, ok := appendMoment(nil, fmt.Appendf(nil, "/Date(%d%+05d)/", milliseconds, minutes), true)
		if got, err := time.Parse(time.RFC3339Nano, string(text)); ok && err == nil && got.UnixMilli() != milliseconds-60_000*int64(minutes) {
			t.Fatalf("got %s", text)
		}
	})
}
