package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

var bareName = regexp.MustCompile(`^[\pL_][\pL\pN_$]*$`)

// Reference is a name as it stands in SQL, such as amount, fx.rate or now(). Keywords are among them.
type Reference struct {
	Parts []string
	Call  bool // a parenthesis follows
	ends  []int
	start int
}

// References lists the names in sql, in order.
func References(sql string) []Reference {
	spans := scan(sql)
	text := func(i int) string {
		if i >= len(spans) {
			return ""
		}
		return sql[spans[i].start:spans[i].end]
	}
	var found []Reference
	for i := 0; i < len(spans); i++ {
		reference := Reference{start: spans[i].start}
		for name, ok := unquote(text(i)); ok; name, ok = unquote(text(i)) {
			reference.Parts = append(reference.Parts, name)
			reference.ends = append(reference.ends, spans[i].end)
			if reference.Call = text(i+1) == "("; text(i+1) != "." {
				break
			}
			i += 2
		}
		if len(reference.Parts) > 0 {
			found = append(found, reference)
		}
	}
	return found
}

func unquote(text string) (string, bool) {
	if len(text) > 2 && text[0] == '"' {
		return strings.ReplaceAll(text[1:len(text)-1], `""`, `"`), true
	}
	return text, bareName.MatchString(text)
}

// ReplaceQualified replaces the first two parts of each qualified name, as in fx.rate, for which replace gives a text.
func ReplaceQualified(sql string, replace func(qualifier, name string) string) string {
	return replaceParts(sql, 2, func(parts []string) string { return replace(parts[0], parts[1]) })
}

// ReplaceFirstNames is ReplaceQualified for the first part of every name.
func ReplaceFirstNames(sql string, replace func(name string) string) string {
	return replaceParts(sql, 1, func(parts []string) string { return replace(parts[0]) })
}

func replaceParts(sql string, count int, replace func(parts []string) string) string {
	var out strings.Builder
	copied := 0
	for _, reference := range References(sql) {
		if len(reference.Parts) < count {
			continue
		}
		if text := replace(reference.Parts); text != "" {
			out.WriteString(sql[copied:reference.start] + text)
			copied = reference.ends[count-1]
		}
	}
	return out.String() + sql[copied:]
}

// HasWord reports whether one of some words is in a statement, outside its strings and comments.
func HasWord(sql string, words ...string) bool {
	return slices.ContainsFunc(References(sql), func(r Reference) bool {
		return slices.Contains(words, strings.ToLower(r.Parts[len(r.Parts)-1]))
	})
}

// Statements cuts a script at its semicolons, and leaves out what is empty.
func Statements(script string) (statements []string) {
	start := -1
	for _, at := range scan(script) {
		if script[at.start:at.end] == ";" {
			start = -1
			continue
		} else if start < 0 {
			start, statements = at.start, append(statements, "")
		}
		statements[len(statements)-1] = script[start:at.end]
	}
	return statements
}

// Trim removes the semicolons and comments that end a statement, so that it can stand inside another.
func Trim(sql string) string {
	spans := scan(sql)
	for i := len(spans) - 1; i >= 0; i-- {
		if sql[spans[i].start:spans[i].end] != ";" {
			return sql[:spans[i].end]
		}
	}
	return ""
}

// SelfContained reports whether sql stays inside parentheses put around it: its own are balanced, its quotes
// and comments are closed, and it has no semicolon.
func SelfContained(sql string) bool {
	depth := 0
	for _, at := range scan(sql) {
		if at.unclosed {
			return false
		}
		switch sql[at.start:at.end] {
		case "(":
			depth++
		case ")":
			if depth--; depth < 0 {
				return false
			}
		case ";":
			return false
		}
	}
	return depth == 0
}

// HasStar reports whether sql selects all columns somewhere, as opposed to multiplying or counting.
func HasStar(sql string) bool {
	previous := ""
	for _, at := range scan(sql) {
		text := strings.ToLower(sql[at.start:at.end])
		if text == "*" && (previous == "select" || previous == "distinct" || previous == "," || previous == ".") {
			return true
		}
		previous = text
	}
	return false
}

// ReplaceVariables replaces each $name by what replace gives for the name.
func ReplaceVariables(sql string, replace func(name string) string) string {
	var out strings.Builder
	spans, copied := scan(sql), 0
	for i := 1; i < len(spans); i++ {
		sign, name := spans[i-1], sql[spans[i].start:spans[i].end]
		if sql[sign.start:sign.end] == "$" && sign.end == spans[i].start && bareName.MatchString(name) {
			out.WriteString(sql[copied:sign.start] + replace(name))
			copied = spans[i].end
		}
	}
	return out.String() + sql[copied:]
}
