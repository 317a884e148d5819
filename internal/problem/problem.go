// Package problem holds the errors that users are meant to read. Each says what happened, where, and what to do, and
// has a kind from which the API and the commands derive their status.
package problem

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Kind says what sort of refusal an error is.
type Kind int

// The kinds. Every error that is not a problem counts as Internal.
const (
	Internal Kind = iota
	Invalid
	Forbidden
	NotFound
	Conflict
	TooLarge
	Unsupported
	Timeout
	Unavailable
)

type kindError struct {
	error
	kind Kind
}

func (e kindError) Unwrap() error { return e.error }

// New formats an error of the given kind.
func New(kind Kind, format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), kind}
}

// KindOf returns the kind of the first problem in err's chain.
func KindOf(err error) Kind {
	found, _ := errors.AsType[kindError](err)
	return found.kind
}

// Unknown says that there is no such object, and which one may have been meant.
func Unknown(what, name string, known []string) error {
	return New(NotFound, "there is no %s %q%s", what, name, Suggest(name, known))
}

// Suggest ends a message about an unknown name with the closest known one, or else with the choices.
func Suggest(name string, known []string) string {
	const mostListed = 16
	best, bestDistance := "", len(name)/3+2
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < bestDistance && distance < len(name) {
			best, bestDistance = candidate, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("; did you mean %q?", best)
	case len(known) == 0:
		return ""
	case len(known) > mostListed:
		return "; use one of: " + strings.Join(known[:mostListed], ", ") + ", …"
	default:
		return "; use one of: " + strings.Join(known, ", ")
	}
}

// Excerpt shortens a value for use in a message.
func Excerpt(value string) string {
	const mostBytes = 200
	if len(value) <= mostBytes {
		return value
	}
	return strings.ToValidUTF8(value[:mostBytes], "") + "…"
}
