package format

import (
	"bytes"
	"slices"
	"strings"

	"freshet/internal/record"
)

// RenderJSON gives a row with the schema's columns as the record that users know.
func RenderJSON(schema record.Schema, row []record.Value) []byte {
	parts := splitRest(row)
	rest := append(parts.converted, parts.asSent...)
	if parts.unaligned != nil {
		rest = append(rest, newPair(cellsKey, marshal(parts.unaligned.Row)))
	}
	var shown []pair
	// In an invalid record, what _rest has under a field's name is the value that the field did not take.
	showBad := func(name string) bool {
		i := slices.IndexFunc(rest, func(p pair) bool { return strings.EqualFold(p.name, name) })
		if i < 0 || !row[record.ReasonColumn].Set {
			return false
		}
		shown = append(shown, newPair(name, rest[i].raw))
		rest = slices.Delete(rest, i, i+1)
		return true
	}
	if mode := row[record.ModeColumn]; mode.Set && mode.Text != string(record.After) {
		shown = append(shown, newPair(modeKey, quote(mode.Text)))
	} else {
		showBad(modeKey)
	}
	if oldKey := oldKeyOf(schema, row); oldKey != nil {
		shown = append(shown, newPair(oldKeyKey, objectOf(oldKey)))
	} else {
		showBad(oldKeyKey)
	}
	for i, field := range schema.Fields {
		if value := row[record.FirstFieldColumn+i]; value.Set || !record.Lacks(row, field) && !showBad(field.Name) {
			shown = append(shown, newPair(field.Name, standardJSON(value, field.Type)))
		}
	}
	for _, p := range rest {
		shown = appendDistinct(shown, p)
	}
	return objectOf(shown)
}

func oldKeyOf(schema record.Schema, row []record.Value) (pairs []pair) {
	for i, field := range schema.Key {
		if value := row[schema.OldKeyColumn(i)]; value.Set {
			pairs = append(pairs, newPair(field.Name, standardJSON(value, field.Type)))
		}
	}
	return pairs
}

// appendDistinct avoids a repeated key, since most readers of JSON would show only one of the values.
func appendDistinct(shown []pair, p pair) []pair {
	i := slices.IndexFunc(shown, func(other pair) bool { return other.name == p.name })
	inner := pairsOf(p.raw)
	switch {
	case i < 0:
		return append(shown, p)
	case bytes.Equal(shown[i].raw, p.raw):
		return shown
	case len(inner) == 0:
		return append(shown, newPair(p.name+" (also sent)", p.raw))
	}
	for _, part := range inner {
		shown = appendDistinct(shown, newPair(p.name+"."+part.name, part.raw))
	}
	return shown
}
