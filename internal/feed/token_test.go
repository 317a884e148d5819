package feed

import (
	"reflect"
	"testing"

	"freshet/internal/control"
)

// A token gives its position back, and no other text gives any.
func FuzzToken(f *testing.F) {
	f.Add(int64(1), int64(-1<<63), true, uint8(3), "A")
	f.Add(int64(1<<40), int64(7), false, uint8(255), "\n")
	s := &Service{db: &control.DB{Secret: []byte("secret")}}
	f.Fuzz(func(t *testing.T, a, b int64, flag bool, at uint8, inserted string) {
		want := &position{born: a, serial: b, offset: a ^ b, left: -a, done: flag, lacks: []int64{b, a}}
		want.UpTo, want.Cut, want.First = b, a, !flag
		token := s.token(want)
		if got, err := s.parse(token); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v comes back as %+v, %v", want, got, err)
		}
		cut := int(at) % len(token)
		for _, changed := range []string{token[:cut] + inserted + token[cut:], token[:cut] + inserted, inserted} {
			if got, err := s.parse(changed); err == nil && changed != "" && !reflect.DeepEqual(got, want) {
				t.Fatalf("%q is taken for %+v", changed, got)
			}
		}
	})
}
