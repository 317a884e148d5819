package warehouse

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"freshet/internal/problem"
	"freshet/internal/sqltext"
)

// This file has what the engines share, so that they answer in the same words.

// ErrNotOneSelect is the sandbox's answer to any other statement, and to several.
var ErrNotOneSelect = problem.New(problem.Forbidden, "a query has to be a single SELECT that only reads")

// Refuse is the sandbox's answer to a part of a SELECT, such as "the function nextval".
func Refuse(part string) error { return problem.New(problem.Forbidden, "a query may not use %s", part) }

// NewSQLError puts an engine's message on one line.
func NewSQLError(message string, data bool) *SQLError {
	return &SQLError{Message: strings.Join(strings.Fields(message), " "), Data: data}
}

// CheckText refuses a query that an engine would not see whole. A NUL ends the text in some calls and not in others.
func CheckText(query string) error {
	if strings.ContainsRune(query, 0) || !utf8.ValidString(query) {
		return &SQLError{Message: "the query contains a NUL character or is not UTF-8"}
	}
	return nil
}

// Subquery encloses a statement. It leaves comments alone, since only the engine knows for sure where they end.
func Subquery(query string) string { return sqltext.Enclose(strings.TrimRight(query, "; \t\r\n")) }

// Distinct sorts relations and drops the repeats.
func Distinct(relations []Relation) []Relation {
	slices.SortFunc(relations, func(a, b Relation) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(relations)
}
