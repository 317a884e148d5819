package project

import "maps"

func (r *reader) transfer(n node) *Transfer {
	t := &Transfer{Errors: Errors{Mode: Load, Max: NoLimit}, Batch: Batch{PackageSize: 100_000, Parallel: 4}}
	kind := realtimeType
	known := settings{
		"description":  into(&t.Description, r.description),
		"from":         into(&t.From, r.text),
		"to":           into(&t.To, r.text),
		"type":         parsed(r, &kind, oneOf(realtimeType, standardType, directType)),
		"once":         parsed(r, &t.Once, parseBool),
		"request":      r.thresholds(&t.Request),
		"max_attempts": parsed(r, &t.MaxAttempts, parseAttempts),
		"filter":       into(&t.Filter, r.text),
		"lookups":      into(&t.Lookups, named(r, "lookup", r.lookup)),
		"rules":        into(&t.Rules, named(r, "rule", r.rule)),
		"sql":          into(&t.SQL, r.text),
		"checks":       into(&t.Checks, named(r, "check", r.check)),
		"group_by":     into(&t.GroupBy, r.texts),
		"errors": func(n node) {
			r.read(n, settings{
				"mode":      parsed(r, &t.Errors.Mode, oneOf(Load, Hold, Stop)),
				"max":       parsed(r, &t.Errors.Max, atLeast(0)),
				"supersede": parsed(r, &t.Errors.Supersede, parseBool),
			})
		},
	}
	maps.Copy(known, r.batchSettings(&t.Batch))
	r.read(n, known)
	if t.Standard, t.Direct = kind == standardType, kind == directType; t.Standard && t.Errors.Max == NoLimit {
		t.Errors.Max = standardMaxErrors
	}
	if t.Direct {
		r.checkDirect(n, t)
	} else {
		r.checkBatch(n, t)
	}
	r.require(n, "from", "SOURCE")
	r.require(n, "to", "STORE")
	if n.has("rules") && n.has("sql") {
		r.fail(n.at, "sql takes the place of rules; remove one of them")
	}
	return t
}

func (r *reader) lookup(n node) Lookup {
	r.checkObjectName(n)
	lookup := Lookup{Name: n.key, At: n.at}
	missing := "error"
	r.read(n, settings{
		"store":   into(&lookup.Store, r.text),
		"key":     into(&lookup.Key, named(r, "key", func(n node) LookupKey { return LookupKey{n.key, r.text(n)} })),
		"at":      into(&lookup.Day, r.text),
		"missing": parsed(r, &missing, oneOf("error", "ignore")),
	})
	r.require(n, "store", "STORE")
	r.require(n, "key", "{currency: currency}")
	lookup.IgnoreMissing = missing == "ignore"
	return lookup
}

func (r *reader) rule(n node) Rule {
	r.checkFieldName(n)
	rule := Rule{Field: n.key, SQL: Text{At: n.at}, Aggregation: Overwrite}
	switch {
	case n.shape == nothing && n.flaw == "":
	case n.shape != mapping:
		rule.SQL = r.text(n)
	default:
		known := settings{}
		for _, aggregation := range []Aggregation{Overwrite, Sum, Min, Max} {
			known[string(aggregation)] = func(n node) { rule.SQL, rule.Aggregation = r.text(n), aggregation }
		}
		if r.read(n, known); len(n.children) != 1 {
			r.fail(n.at, "give exactly one of overwrite, sum, min and max, as in {sum: amount}")
		}
	}
	return rule
}

func (r *reader) check(n node) Check {
	r.checkFieldName(n)
	check := Check{Name: n.key, Warn: n.shape == mapping}
	if !check.Warn {
		check.SQL = r.text(n)
		return check
	}
	if r.read(n, settings{"warn": into(&check.SQL, r.text)}); len(n.children) == 0 {
		r.require(n, "warn", "amount < 100000")
	}
	return check
}
