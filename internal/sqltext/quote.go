// Package sqltext handles SQL as text: quoting, templates, and finding the names in what users wrote. It knows only
// what DuckDB and PostgreSQL have in common.
package sqltext

import "strings"

// Name quotes an identifier. Every name that comes from a user reaches SQL through here.
func Name(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// String quotes a text constant.
func String(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Enclose puts a user's expression or query in parentheses. The line break ends a trailing comment.
func Enclose(sql string) string {
	return "(" + sql + "\n)"
}

// With puts named queries, each `name as (…)`, in front of a query.
func With(named []string, query string) string {
	if len(named) == 0 {
		return query
	}
	return "with " + strings.Join(named, ",\n") + "\n" + query
}

// Fingerprint is an expression that gives equal text exactly for equal lists of values. Each value is prefixed with its
// length, which keeps ('4', '56') apart from ('45', '6'). Long lists are digested so that they fit an index.
func Fingerprint(values []string) string {
	parts := make([]string, len(values))
	for i, value := range values {
		text := "cast(" + value + " as text)"
		parts[i] = "coalesce(cast(length(" + text + ") as text) || ':' || " + text + ", '-')"
	}
	joined := strings.Join(parts, " || ")
	return "case when length(" + joined + ") > 200 then md5(" + joined + ") else " + joined + " end"
}
