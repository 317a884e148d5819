package project

import (
	"slices"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/record"
)

func (r *reader) source(n node) *Source {
	s := &Source{}
	var masks node
	var withoutData bool
	r.read(n, settings{
		"description":  into(&s.Description, r.description),
		"push":         func(n node) { r.read(n, nil) },
		"files":        into(&s.Files, r.files),
		"cdc":          into(&s.Pull, r.pull),
		"poll":         into(&s.Pull, r.pull),
		"odp":          into(&s.Pull, r.pull),
		"init":         parsed(r, &withoutData, either("with_data", "without_data")),
		"types":        func(node) {}, // see withTable
		"key":          into(&s.Key, r.texts),
		"partial":      parsed(r, &s.Partial, parseBool),
		"mode_field":   into(&s.ModeField, r.plain),
		"negated":      into(&s.Negated, r.texts),
		"fields":       into(&s.Fields, named(r, "field", r.sourceField)),
		"mask":         func(n node) { masks = n }, // masks name fields, which may come later
		"request":      r.thresholds(&s.Request),
		"max_attempts": parsed(r, &s.MaxAttempts, parseAttempts),
		"start":        parsed(r, &s.ManualStart, either("automatic", "manual")),
	})
	r.checkKind(n)
	if _, pulled := n.pullSetting(); pulled {
		if s.Pull == nil || !r.fitTable(s, n) {
			return s
		}
		if s.Pull.WithoutData = withoutData; s.Pull.ODP != nil {
			r.fitEntitySet(s, n)
		} else if withoutData && !s.Pull.CDC && s.Pull.Cursor.Value == "" {
			r.fail(n.at, "init: without_data sets a position, and without a cursor there is none; add one, or remove init")
		}
	}
	for _, name := range s.Key {
		if field := r.declared(s, "key", name); field.Type.Kind == record.JSON || field.Type.Kind == record.Double {
			r.fail(name.At, "key field %q is %s, whose values do not compare exactly; use text, an integer or a decimal",
				field.Name, field.Type)
		}
	}
	for _, name := range s.Negated {
		if field := r.declared(s, "negated", name); field.Type.Kind != 0 && !field.Type.IsNumber() {
			r.fail(name.At, "negated field %q is %s; only numbers can be negated", field.Name, field.Type)
		}
	}
	for _, entry := range r.entries(masks) {
		r.within("mask", entry.key, func() { r.mask(s, entry) })
	}
	if s.Pull != nil && s.Pull.Cursor.Value != "" {
		r.checkCursor(s)
	}
	return s
}

func (r *reader) checkKind(n node) {
	kinds := slices.DeleteFunc([]string{"push", "files", "cdc", "poll", "odp"}, func(kind string) bool { return !n.has(kind) })
	switch {
	case slices.Equal(kinds, []string{"push", "files"}):
		r.fail(n.at, "it has both push and files; keep one, since freshet load also takes files for a push source")
	case len(kinds) > 1:
		r.fail(n.at, "it has both %s and %s; keep one", kinds[0], kinds[1])
	case len(kinds) == 0 && n.flaw == "" && (n.shape == nothing || n.shape == mapping):
		r.fail(n.at, "its kind is missing; add push: {}, files: {path: \"inbox/*.csv\"}, cdc, poll or odp")
	}
	_, pulled := n.pullSetting()
	for _, setting := range n.children {
		if key := setting.key; (key == "init" || key == "types") && !pulled {
			r.fail(setting.at, "%s is for sources that read a database; remove it", key)
		}
	}
}

// declared finds the field that a setting names. After a mistake it gives the zero Field.
func (r *reader) declared(s *Source, setting string, name Text) Field {
	field, ok := s.field(name.Value)
	if !ok {
		var names []string
		for _, field := range s.Fields {
			names = append(names, field.Name)
		}
		r.fail(name.At, "%s names %q, which is not among the fields%s",
			setting, r.shown(name), problem.Suggest(name.Value, names))
	}
	return field
}

func (s *Source) field(name string) (Field, bool) {
	if i := slices.IndexFunc(s.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
		return s.Fields[i], true
	}
	return Field{}, false
}

// Path gives the place in a record that a setting means: that of the field with this name, or else the name itself.
func (s *Source) Path(name string) string {
	if field, ok := s.field(name); ok {
		return field.From
	}
	return name
}

// Lists reports whether the name is among the texts, whatever its case.
func Lists(texts []Text, name string) bool {
	return slices.ContainsFunc(texts, func(text Text) bool { return strings.EqualFold(text.Value, name) })
}

func (r *reader) checkFieldLimit(s *Source) {
	if limit := r.project.Limits.Fields; len(s.Fields) > limit {
		r.fail(s.At, "source %q: it has %d fields, and the limit is %d; raise limits.fields", s.Name, len(s.Fields), limit)
		s.Broken = true
	}
}
