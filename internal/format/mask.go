package format

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"freshet/internal/project"
)

const redacted = "***"

// masks has the maskings by their folded path.
type masks map[string]project.Masking

// maskedInside marks a path that is not masked itself, but leads to one that is.
const maskedInside project.Masking = "inside"

func newMasks(source *project.Source) masks {
	m := masks{}
	for _, mask := range source.Masks {
		// An old key goes by the fields' names, and some senders put the whole old row there.
		paths := []string{mask.Path, oldKeyKey + "." + mask.Path}
		for _, field := range source.Fields {
			if strings.EqualFold(field.From, mask.Path) {
				paths = append(paths, oldKeyKey+"."+field.Name)
			}
		}
		for _, path := range paths {
			path = fold(path)
			m[path] = mask.Masking
			for end, c := range path {
				if c == '.' && m[path[:end]] == "" {
					m[path[:end]] = maskedInside
				}
			}
		}
	}
	return m
}

// at gives the masking of a path or of what contains it, or maskedInside, or none.
func (m masks) at(path string) project.Masking {
	if len(m) == 0 {
		return ""
	}
	path = fold(path)
	for end, c := range path {
		if c == '.' && hides(m[path[:end]]) {
			return m[path[:end]]
		}
	}
	return m[path]
}

func hides(masking project.Masking) bool { return masking != "" && masking != maskedInside }

// appendHidden appends what takes the place of a redacted or hashed text. Staged text may have been masked already.
func (d *decoder) appendHidden(to []byte, masking project.Masking, text []byte, staged bool) []byte {
	switch {
	case masking == project.Redact:
		return append(to, redacted...)
	case staged && looksMasked(text):
		return append(to, text...)
	}
	d.hasher.Reset()
	d.hasher.Write(text)
	return hex.AppendEncode(to, d.hasher.Sum(d.digest[:0]))
}

func looksMasked(text []byte) bool {
	return string(text) == redacted ||
		len(text) == hex.EncodedLen(sha256.Size) && strings.Trim(string(text), "0123456789abcdef") == ""
}

// appendMasked appends the value at a path as it came, but for the masks. The caller leaves out a dropped one.
func (d *decoder) appendMasked(to []byte, path string, raw []byte) []byte {
	switch masking := d.masks.at(path); {
	case masking == "" || isNull(raw):
	case hides(masking):
		text, _ := textOf(raw, &d.text)
		return append(d.appendHidden(append(to, '"'), masking, text, d.staged), '"')
	case raw[0] == '{':
		to = append(to, '{')
		for _, p := range pairsOf(raw) {
			if inner := path + "." + p.name; d.masks.at(inner) != project.Drop {
				to = d.appendMasked(appendKey(to, p.key), inner, p.raw)
			}
		}
		return append(to, '}')
	case raw[0] == '[':
		to = append(to, '[')
		_ = jx.DecodeBytes(raw).Arr(func(in *jx.Decoder) error {
			in.Next() // skips the spaces before the item
			item, err := in.Raw()
			if to[len(to)-1] != '[' {
				to = append(to, ',')
			}
			to = d.appendMasked(to, path, item)
			return err
		})
		return append(to, ']')
	}
	return append(to, raw...)
}

// appendRefused appends the value of a slot that did not take it.
func (d *decoder) appendRefused(to []byte, slot int, raw []byte) []byte {
	s := &d.slots[slot]
	switch {
	case hides(s.masking) && isContainer(raw):
		// Masked as a whole it would be text, and pass the next time.
		return append(to, `["`+redacted+`"]`...)
	case slot == d.oldKeySlot && raw[0] != '{' && d.hasMaskedKey():
		return append(to, `"`+redacted+`"`...)
	default:
		return d.appendMasked(to, s.path, raw)
	}
}

func (l *Layout) hasMaskedKey() bool {
	return slices.ContainsFunc(l.keySlots, func(slot int) bool { return hides(l.slots[slot].masking) })
}
