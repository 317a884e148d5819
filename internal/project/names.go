package project

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxNameBytes is where PostgreSQL cuts an identifier.
const maxNameBytes = 63

var (
	objectName    = regexp.MustCompile(`^\pL[\pL\p{Nd}_-]*$`)
	reservedNames = []string{"_record", "_mode", "_old_key", "_seq", "_request", "_at", "_sign", "_from", "_to", "_store"}
)

func (r *reader) checkObjectName(n node) {
	switch {
	case !objectName.MatchString(n.key):
		r.fail(n.at, "a name starts with a letter, and goes on with letters, digits, _ or -")
	case len(n.key) > maxNameBytes:
		r.fail(n.at, "the name is longer than %d bytes; shorten it", maxNameBytes)
	case strings.EqualFold(n.key, "package"):
		r.fail(n.at, "the name is reserved for the records that a transfer's SQL reads; choose another")
	}
}

// claimName checks an object's name. Sources, stores and views share one set of names, since a transfer reads any.
func (r *reader) claimName(kind string, n node) {
	if kind != "daemon" {
		r.checkObjectName(n)
	}
	name := strings.ToLower(n.key)
	if kind == "transfer" || kind == "chain" || kind == "daemon" || kind == ConnectionKind {
		name = kind + "/" + name
	}
	if owner, taken := r.names[name]; taken {
		r.fail(n.at, "the name is taken by %s; rename one of them", owner)
	} else {
		r.names[name] = fmt.Sprintf("%s %q at %s:%d", kind, n.key, n.at.File, n.at.Line)
	}
}

// IsReserved reports whether no field may have a name.
func IsReserved(name string) bool {
	return strings.HasPrefix(name, "__") || slices.Contains(reservedNames, strings.ToLower(name))
}

func (r *reader) checkFieldName(n node) {
	switch {
	case n.key == "" || strings.ContainsFunc(n.key, unicode.IsControl):
		r.fail(n.at, "a name cannot be empty or contain control characters")
	case len(n.key) > maxNameBytes:
		r.fail(n.at, "the name is longer than %d bytes; shorten it", maxNameBytes)
	case IsReserved(n.key):
		r.fail(n.at, "the name is reserved; choose another")
	}
}

// named reads a mapping whose keys are names that have to differ in more than their case.
func named[T any](r *reader, what string, read func(node) T) func(node) []T {
	return func(n node) (all []T) {
		seen := map[string]node{}
		for _, entry := range r.entries(n) {
			r.within(what, entry.key, func() {
				if first, repeated := seen[strings.ToLower(entry.key)]; repeated {
					r.fail(entry.at, "the name differs only in case from %q on line %d; rename one of them",
						first.key, first.at.Line)
					return
				}
				seen[strings.ToLower(entry.key)], all = entry, append(all, read(entry))
			})
		}
		return all
	}
}
