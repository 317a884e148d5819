package project

import (
	"slices"
	"strings"

	"freshet/internal/record"
)

func (r *reader) mask(s *Source, n node) {
	mask := Mask{Path: s.Path(n.key)}
	if parsed(r, &mask.Masking, oneOf(Drop, Redact, Hash))(n); mask.Masking == "" {
		return
	}
	if slices.ContainsFunc(s.Masks, func(other Mask) bool { return strings.EqualFold(other.Path, mask.Path) }) {
		r.fail(n.at, "another mask is for the same value; remove one of them")
		return
	}
	for _, path := range []string{"_mode", s.Path(s.ModeField)} {
		if path != "" && (strings.EqualFold(path, mask.Path) || inside(path, mask.Path)) {
			r.fail(n.at, "it would hide the record's mode; remove the mask")
		}
	}
	if strings.EqualFold(mask.Path, "_old_key") || inside(mask.Path, "_old_key") {
		r.fail(n.at, "the old key is masked like the key; mask the key's fields instead")
	}
	for _, field := range s.Fields {
		r.checkMasked(n.at, mask, field, Lists(s.Key, field.Name))
	}
	s.Masks = append(s.Masks, mask)
}

func (r *reader) checkMasked(at Place, mask Mask, field Field, isKey bool) {
	switch {
	case field.Type.Kind == record.JSON && inside(mask.Path, field.From):
		r.fail(at, "json field %q would keep the masked value; declare the parts that you need as fields instead",
			field.Name)
	case inside(field.From, mask.Path):
		r.fail(at, "field %q is read from inside the masked value; mask its parts one by one", field.Name)
	case !strings.EqualFold(field.From, mask.Path):
	case isKey && mask.Masking != Hash:
		r.fail(at, "%s would make all values of key field %q the same; use hash", mask.Masking, field.Name)
	case mask.Masking == Drop && field.Required:
		r.fail(at, "field %q is required, so every record would fail once it is dropped; remove required", field.Name)
	case mask.Masking != Drop && field.Type.Kind != 0 && field.Type.Kind != record.Text:
		r.fail(at, "%s gives text, and field %q is %s; make it text or use drop", mask.Masking, field.Name, field.Type)
	}
}

func inside(path, outer string) bool {
	return strings.HasPrefix(strings.ToLower(path), strings.ToLower(outer)+".")
}
