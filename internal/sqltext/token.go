package sqltext

import (
	"regexp"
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

// scan lists the tokens that are not comments.
func scan(sql string) (spans []span) {
	for end := 0; ; {
		at := token.FindStringIndex(sql[end:])
		if at == nil {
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
