package sqltext

import (
	"regexp"
	"strconv"
	"strings"
)

// token splits SQL far enough to tell names from constants and comments. The engines do the real parsing. Of block
// comments and dollar quotes it matches only the start, since a regular expression cannot find their end.
var token = regexp.MustCompile(`(?s)--[^\r\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$(?:[\pL_][\pL\pN_]*)?\$` +
	`|"(?:[^"]|"")*"|[\pL_][\pL\pN_$]*|\pN[\pL\pN_.]*|\S`)

type span struct {
	start, end int
	unclosed   bool // a quote or comment that runs to the end of the text
}

// Token is a word, a constant or a sign, with the space and the comments before it.
type Token struct{ Before, Text string }

// Tokens splits SQL. Each character of an operator is a token of its own, but :: and a parameter such as $1 are one.
func Tokens(sql string) (tokens []Token) {
	var last span
	for _, at := range scan(sql) {
		text, previous := sql[at.start:at.end], sql[last.start:last.end]
		if at.start == last.end && (previous == ":" && text == ":" || previous == "$" && strings.Trim(text, "0123456789") == "") {
			last.end = at.end
			tokens[len(tokens)-1].Text = sql[last.start:last.end]
			continue
		}
		tokens, last = append(tokens, Token{sql[last.end:at.start], text}), at
	}
	return tokens
}

// Parameter gives n for the token $n, and otherwise 0.
func (t Token) Parameter() int {
	if digits, ok := strings.CutPrefix(t.Text, "$"); ok {
		n, _ := strconv.Atoi(digits)
		return n
	}
	return 0
}

// Name gives the identifier or keyword that the token is, in lower case unless it is quoted, or else "".
func (t Token) Name() string {
	name, ok := unquote(t.Text)
	if !ok {
		return ""
	} else if name == t.Text {
		return strings.ToLower(name)
	}
	return name
}

// Constant gives the text of a constant in plain single quotes.
func (t Token) Constant() (text string, ok bool) {
	if len(t.Text) < 2 || t.Text[0] != '\'' || strings.Count(t.Text, "'")%2 == 1 {
		return "", false
	}
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "''", "'"), true
}

// scan lists the tokens that are not comments.
func scan(sql string) []span { return scanUpTo(sql, len(sql)) }

// MostTokens bounds a user's query, since each token costs far more time and memory than its bytes.
const MostTokens = 1_000_000

// HasTooManyTokens reads no more than it takes to tell.
func HasTooManyTokens(sql string) bool {
	return len(sql) > MostTokens && len(scanUpTo(sql, MostTokens+1)) > MostTokens
}

func scanUpTo(sql string, most int) (spans []span) {
	for end := 0; ; {
		at := token.FindStringIndex(sql[end:])
		if at == nil || len(spans) == most {
			return spans
		}
		start := end + at[0]
		end += at[1]
		text, more := sql[start:end], 0
		switch {
		case text == "/*":
			more = commentEnd(sql[end:])
		case len(text) > 1 && text[0] == '$':
			if more = strings.Index(sql[end:], text); more >= 0 {
				more += len(text)
			}
		case text == "'" || text == `"`:
			more = -1
		}
		if more < 0 {
			return append(spans, span{start, len(sql), true})
		}
		if end += more; text != "/*" && !strings.HasPrefix(text, "--") {
			spans = append(spans, span{start: start, end: end})
		}
	}
}

// commentEnd gives the length of the rest of a block comment, or -1 if it has no end. Comments nest in both engines.
func commentEnd(rest string) int {
	for i, depth := 0, 1; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
