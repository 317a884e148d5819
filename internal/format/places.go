package format

import (
	"unicode"
	"unicode/utf8"
)

// place is a path in a record that means something. Paths are joined with dots, so a nested object and a key with a
// dot in it lead to the same place.
type place struct {
	slots  []int // that read the value
	inside []int // that read a part of it
}

type places struct{ exact, folded map[string]*place }

func newPlaces(slots []slot) places {
	p := places{map[string]*place{}, map[string]*place{}}
	inside := map[string][]int{}
	for i, s := range slots {
		if s.path == "" {
			continue
		}
		if p.exact[s.path] == nil {
			p.exact[s.path] = &place{}
		}
		p.exact[s.path].slots = append(p.exact[s.path].slots, i)
		folded := fold(s.path)
		if p.folded[folded] == nil {
			p.folded[folded] = p.exact[s.path]
		}
		for end, c := range folded {
			if c == '.' {
				inside[folded[:end]] = append(inside[folded[:end]], i)
			}
		}
	}
	for path, found := range p.exact {
		found.inside = inside[fold(path)]
	}
	for path, slots := range inside {
		if p.folded[path] == nil {
			p.folded[path] = &place{inside: slots}
		}
	}
	return p
}

// find gives nil for a path that means nothing.
func (p places) find(path []byte) *place {
	if found := p.exact[string(path)]; found != nil {
		return found
	}
	var room [128]byte
	return p.folded[string(appendFolded(room[:0], path))]
}

func fold(path string) string { return string(appendFolded(nil, []byte(path))) }

func appendFolded(to, path []byte) []byte {
	for len(path) > 0 {
		c, size := utf8.DecodeRune(path)
		to, path = utf8.AppendRune(to, unicode.ToLower(c)), path[size:]
	}
	return to
}
