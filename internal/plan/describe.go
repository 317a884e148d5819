package plan

import (
	"cmp"
	"slices"

	"freshet/internal/record"
)

// Field describes a field of a source or store, a column of a view, or a field that a transfer writes.
type Field struct {
	Name      string        `json:"name"`
	Type      string        `json:"type"`
	Key       bool          `json:"key,omitempty"`
	WrittenBy []FieldWriter `json:"written_by,omitempty"`
}

func describeFields(fields, key record.Fields, writers map[string][]FieldWriter) []Field {
	return mapped(fields, func(f record.Field) Field { return Field{f.Name, f.Type.String(), key.Has(f), writers[f.Name]} })
}

// Fields describes those of an object that the plan has.
func (p *Plan) Fields(of Ref) []Field {
	switch of.Kind {
	case SourceKind:
		source, _ := p.Source(of.Name)
		return describeFields(source.Schema.Fields, source.Schema.Key, nil)
	case StoreKind:
		s, _ := p.Store(of.Name)
		return describeFields(s.Fields, s.RowKey(), fieldWriters(p.Into(s)...))
	case TransferKind:
		if view := p.Direct(of.Name); view != nil {
			return p.Fields(Ref{ViewKind, view.Name})
		}
		t, _ := p.Transfer(of.Name)
		return describeFields(mapped(t.Rules, func(r Rule) record.Field { return r.Field }), t.To.RowKey(), fieldWriters(t))
	}
	var fields []Field
	for _, column := range p.Views[slices.IndexFunc(p.Views, func(v *View) bool { return v.Name == of.Name })].Columns {
		name := column.Native
		if column.Type.Kind != 0 {
			name = column.Type.String()
		}
		fields = append(fields, Field{Name: column.Name, Type: name})
	}
	return fields
}

// StoredFields describes those under which an object that is left out keeps its data.
func (p *Plan) StoredFields(held Holding) []Field {
	var schema record.Schema
	switch held.Kind {
	case SourceKind:
		versions := p.catalog.schemas[held.Name]
		schema = versions[len(versions)-1]
	case StoreKind:
		s := p.storedStore(held)
		schema = record.Schema{Fields: s.Fields, Key: s.RowKey()}
	}
	return describeFields(schema.Fields, schema.Key, nil)
}

// FieldWriter is a transfer's rule for one field of its store.
type FieldWriter struct {
	Transfer    string   `json:"transfer"`
	Rule        string   `json:"rule,omitempty" doc:"As it was written. Empty where the field maps by its name"`
	Aggregation string   `json:"aggregation" enum:"overwrite,sum,min,max"`
	Inputs      []string `json:"inputs" doc:"The fields that it reads, each as OBJECT.FIELD"`
}

// fieldWriters gives the transfers' rules by the name of their field.
func fieldWriters(transfers ...*Transfer) map[string][]FieldWriter {
	writers := map[string][]FieldWriter{}
	for _, t := range transfers {
		for _, rule := range t.Rules {
			writer, reads := FieldWriter{Transfer: t.Name, Aggregation: string(rule.Aggregation), Inputs: []string{}}, rule.Expression
			if t.SQL != nil {
				writer.Rule, reads = "(its sql)", &t.SQL.Expression
			} else if !rule.Exact {
				writer.Rule = cmp.Or(rule.Written.Template, rule.Written.Value) // the value may hold a secret
			}
			for _, operand := range reads.Operands {
				if input := t.origin(operand); !slices.Contains(writer.Inputs, input) {
					writer.Inputs = append(writer.Inputs, input)
				}
			}
			writers[rule.Field.Name] = append(writers[rule.Field.Name], writer)
		}
	}
	return writers
}

func (t *Transfer) origin(operand Operand) string {
	switch {
	case operand.Lookup != nil:
		return operand.Lookup.Store.Name + operand.Name[len(operand.Lookup.Name):]
	case operand.Field != nil:
		return t.From.Name + "." + operand.Field.Name
	default:
		return operand.Name
	}
}
