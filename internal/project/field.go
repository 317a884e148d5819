package project

import "freshet/internal/record"

// field reads `name: type`, or the long form, which may have further settings.
func (r *reader) field(n node, field *Field, known settings) {
	r.checkFieldName(n)
	field.Name, field.At = n.key, n.at
	known["type"] = into(&field.Type, r.fieldType)
	known["description"] = func(n node) { r.description(n) }
	if n.shape == scalar || n.shape == list {
		field.Type = r.fieldType(n)
		return
	}
	r.read(n, known)
	r.require(n, "type", "text")
}

func (r *reader) fieldType(n node) record.Type {
	text := r.text(n)
	t, err := record.ParseType(text.Value)
	if err != nil && text.Value != "" {
		r.refuse(text, err)
	}
	return t
}

func (r *reader) storeField(n node) Field {
	field := Field{From: n.key}
	r.field(n, &field, settings{})
	return field
}

func (r *reader) sourceField(n node) Field {
	const mostAlpha = 1000
	field := Field{From: n.key}
	var format Text
	r.field(n, &field, settings{
		"required": parsed(r, &field.Required, parseBool),
		"from":     into(&field.From, r.plain),
		"format":   into(&format, r.text),
		"alpha":    parsed(r, &field.Alpha, between(1, mostAlpha)),
	})
	if field.Type.Kind == 0 {
		return field
	}
	if field.Alpha > 0 && field.Type.Kind != record.Text {
		r.fail(n.at, "alpha pads text, and this field is %s; make it text or remove alpha", field.Type)
	}
	if format.Value != "" {
		var err error
		if field.Pattern, err = record.ParsePattern(format.Value, field.Type); err != nil {
			r.refuse(format, err)
		}
	}
	return field
}
