package backup

import (
	"fmt"
	"reflect"
	"testing"
)

// Under a right checksum, any manifest is refused or reads back the same. Under a wrong one it is refused.
func FuzzManifest(f *testing.F) {
	f.Add(`{"layout":1,"taken_at":"2026-01-31T12:00:00Z","tables":[{"name":"a","columns":[{"name":"b","type":"decimal(9,2)"}],"parts":[{"file":"a.1.arrows.zst","rows":1}]}]}`)
	f.Add(`{"tables":[{"name":"a\"; drop"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		const sealed = `{"sha256": %q, "backup": %s}`
		if _, err := decodeManifest(fmt.Appendf(nil, sealed, checksum([]byte(text+"x")), text)); err == nil {
			t.Fatal("it is taken with the checksum of another")
		}
		m, err := decodeManifest(fmt.Appendf(nil, sealed, checksum([]byte(text)), text))
		if err != nil {
			return
		}
		encoded, err := m.encode()
		if err != nil {
			return
		}
		again, err := decodeManifest(encoded)
		if err != nil || !reflect.DeepEqual(again.Formats, m.Formats) || again.Summary().Rows != m.Summary().Rows || len(again.Tables) != len(m.Tables) {
			t.Fatalf("%s reads back as %+v, %v", encoded, again, err)
		}
	})
}
