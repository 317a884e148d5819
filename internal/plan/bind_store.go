package plan

import (
	"slices"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/store"
)

func (b *binder) store(name string) *store.Store {
	if bound, done := b.stores[name]; done || b.underWay[name] {
		return bound
	}
	b.underWay[name] = true
	defer delete(b.underWay, name)
	bound := b.bindStore(b.storeSpec(name))
	if b.stores[name] = bound; bound != nil {
		b.Stores = append(b.Stores, bound)
	}
	return bound
}

func (b *binder) bindStore(spec *project.Store) *store.Store {
	if spec.Broken {
		return nil
	}
	mistakes := len(b.mistakes)
	fields := declared(spec.Fields)
	if len(fields) == 0 {
		if fields = b.producedFields(spec); fields == nil {
			return nil
		}
	}
	s := &store.Store{Name: spec.Name, Kind: spec.Kind, Replicated: spec.Replicated, HashSample: b.catalog.hashSample}
	earlier := b.catalog.store(spec.Name)
	if earlier == nil {
		b.lastStore++
		s.ID, s.Fields = b.lastStore, numbered(fields, nil)
	} else {
		s.ID, s.Writers = earlier.id, slices.Clone(earlier.definition.Writers)
		b.carryOver(spec, s, fields, &earlier.definition)
	}
	b.bindRoles(spec, s)
	if !b.fits("store", spec.Object, s.Stored()) || len(b.mistakes) > mistakes {
		return nil
	}
	if earlier != nil && !sameShape(s, &earlier.definition) {
		was := earlier.definition
		b.mistakes.Add(spec.At, "store %q holds data as a %s store with the key %v, and neither can change; "+
			"give the new store another name, or lose its rows and history and load it again from staging: %s",
			spec.Name, was.Kind, was.RowKey().Names(), b.dropCommand(spec.Name))
	}
	return s
}

func sameShape(a, b *store.Store) bool {
	sameID := func(x, y record.Field) bool { return x.ID == y.ID }
	return a.Kind == b.Kind && slices.EqualFunc(a.Key, b.Key, sameID) && slices.EqualFunc(a.Valid, b.Valid, sameID)
}

// producedFields gives a store that declares no fields those of its transfers.
func (b *binder) producedFields(spec *project.Store) (fields record.Fields) {
	for _, transfer := range b.Project.Transfers {
		if transfer.To.Value != spec.Name {
			continue
		}
		d := b.draft(transfer)
		if d == nil {
			return nil
		}
		for _, out := range d.outputs {
			isKey := slices.ContainsFunc(spec.Key, func(k project.Text) bool { return equalNames(k.Value, out.name) })
			if spec.Kind == project.Aggregate && !isKey && out.byName {
				continue
			}
			t := out.Type
			if out.aggregation == project.Sum {
				t = t.ForSums()
			}
			t = b.settledType(d, out, t)
			i := fields.Index(out.name)
			if t.Kind == 0 {
				b.mistakes.Add(out.Written.At, "transfer %q: %q has a type that no field can have; cast it, as to text or json",
					transfer.Name, out.name)
				return nil
			} else if i < 0 {
				fields = append(fields, record.Field{Name: out.name, Type: t})
			} else if common, ok := record.Common(fields[i].Type, t); ok {
				fields[i].Type = common
			} else {
				b.mistakes.Add(out.Written.At, "transfer %q: %q is %s here and %s in another transfer into store %q; "+
					"cast one of them, or declare the store's fields", transfer.Name, out.name, t, fields[i].Type, spec.Name)
				return nil
			}
		}
	}
	if fields == nil {
		b.mistakes.Add(spec.At, "store %q has no fields; declare them, or add a transfer into it", spec.Name)
	}
	return fields
}

// carryOver fits the fields to the data that the store already has.
func (b *binder) carryOver(spec *project.Store, s *store.Store, fields record.Fields, earlier *store.Store) {
	s.Fields = numbered(fields, earlier.Stored())
	for _, was := range earlier.Stored() {
		i := s.Fields.Index(was.Name)
		if i < 0 {
			s.Retired = append(s.Retired, was)
			continue
		}
		switch common, ok := record.Common(was.Type, s.Fields[i].Type); {
		case s.Fields[i].Type.Holds(was.Type):
		case ok && len(spec.Fields) == 0:
			s.Fields[i].Type = common
		default:
			at := spec.At
			if len(spec.Fields) > 0 {
				at = spec.Fields[i].At
			}
			b.mistakes.Add(at, "store %q: field %q holds data of type %s, which %s would not keep; "+
				"use a wider type or a new name, or lose the store's rows and history and load it again from staging: %s",
				spec.Name, was.Name, was.Type, s.Fields[i].Type, b.dropCommand(spec.Name))
		}
	}
}

// bindRoles finds the fields that the store's key, version and valid name.
func (b *binder) bindRoles(spec *project.Store, s *store.Store) {
	role := func(setting string, names []project.Text, fits func(record.Type) bool, wanted string) (fields record.Fields) {
		for _, name := range names {
			field, ok := s.Fields.Find(name.Value)
			if !ok {
				b.mistakes.Add(name.At, "store %q: %s names %q, which is not one of its fields%s",
					spec.Name, setting, name.Value, problem.Suggest(name.Value, s.Fields.Names()))
			} else if !fits(field.Type) {
				b.mistakes.Add(name.At, "store %q: %s field %q is %s; it has to be %s", spec.Name, setting, field.Name, field.Type, wanted)
			}
			fields = append(fields, field)
		}
		return fields
	}
	s.Key = role("key", spec.Key, func(t record.Type) bool { return t.Kind != record.JSON && t.Kind != record.Double },
		"of a type whose values are either equal or not, such as bigint, text or decimal(p,s)")
	s.Valid = role("valid", spec.Valid, func(t record.Type) bool { return t.Kind == record.Date }, "a date")
	if spec.Version.Value != "" {
		s.Version = &role("version", []project.Text{spec.Version}, isOrdered, "a number, a time or a text")[0]
	}
	if len(s.Valid) > 0 {
		s.Key = slices.DeleteFunc(s.Key, s.Valid.Has) // SAP has the last day in the key
	}
	if len(spec.Key) > 0 && len(s.Key) == 0 || s.Version != nil && s.Key.Has(*s.Version) && s.Version.ID > 0 {
		b.mistakes.Add(spec.At, "store %q: the key needs fields of its own, apart from those of version and valid", spec.Name)
	}
}

func isOrdered(t record.Type) bool {
	return !slices.Contains([]record.Kind{record.JSON, record.Boolean, record.UUID, record.Bytes}, t.Kind)
}
