package project

func (r *reader) store(n node) *Store {
	s := &Store{Kind: Standard}
	r.read(n, settings{
		"description": into(&s.Description, r.description),
		"key":         into(&s.Key, r.texts),
		"version":     into(&s.Version, r.text),
		"fields":      into(&s.Fields, named(r, "field", r.storeField)),
		"replicated":  parsed(r, &s.Replicated, parseBool),
		"kind": func(n node) {
			s.Kind = "" // a kind that is not known has no needs to check
			parsed(r, &s.Kind, oneOf(Standard, Append, Aggregate))(n)
		},
		"valid": func(n node) {
			if s.Valid = r.texts(n); len(n.items()) != 2 {
				r.fail(n.at, "valid needs the fields with the first and the last day, as in valid: [valid_from, valid_to]")
			}
		},
	})
	if s.Kind == Standard || s.Kind == Aggregate {
		r.require(n, "key", "[id], or use kind: append for a store without one")
	}
	for _, setting := range n.children {
		switch key := setting.key; {
		case key == "key" && s.Kind == Append:
			r.fail(setting.at, "an append store keeps every record, so it has no key; remove key, or use kind: standard")
		case key == "key" && len(setting.items()) == 0:
			r.fail(setting.at, "key needs at least one field, as in key: [id]")
		case (key == "version" || key == "valid") && (s.Kind == Append || s.Kind == Aggregate):
			r.fail(setting.at, "%s is for standard stores only; remove it, or use kind: standard", key)
		case key == "valid" && n.has("version"):
			r.fail(setting.at, "a store cannot have both version and valid; remove one of them")
		}
	}
	return s
}

func (r *reader) view(n node) *View {
	v := &View{}
	r.read(n, settings{
		"description": into(&v.Description, r.description),
		"sql":         into(&v.SQL, r.text),
		"key":         into(&v.Key, r.texts),
		"union": func(n node) {
			if v.Union = r.texts(n); len(n.items()) == 0 {
				r.fail(n.at, "union needs at least one store, as in union: [bookings, archive]")
			}
		},
	})
	switch {
	case !n.has("union"):
		r.require(n, "sql", "select …, or list stores under union")
		if n.has("sql") && n.has("key") {
			r.fail(n.at, "key is for a union only; remove it")
		}
	case n.has("sql"):
		r.fail(n.at, "a view has either sql or union; remove one of them")
	}
	return v
}
