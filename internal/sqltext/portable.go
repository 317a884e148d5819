package sqltext

import (
	"slices"
	"strings"
)

var (
	portableWords = strings.Fields(`( ) , + - * = and or not is null true false in case when then else end coalesce nullif
		distinct from abs length`)
	orderingWords = strings.Fields("< > <= >= between least greatest")
)

// Portable reports whether an expression is sure to give the same on both engines. Division, casts and most functions do
// not, and neither does the order of texts. The function isOperand tells the names of values.
func Portable(sql string, isOperand func(name string) bool, hasText bool) bool {
	spans := scan(sql)
	for i := 0; i < len(spans); i++ {
		word := strings.ToLower(sql[spans[i].start:spans[i].end])
		name, isName := unquote(word)
		switch rest := sql[spans[i].start:]; {
		case strings.HasPrefix(rest, "<>") || strings.HasPrefix(rest, "!="):
			i++
		case strings.HasPrefix(rest, "**") || strings.HasPrefix(rest, "<<") || strings.HasPrefix(rest, ">>") || strings.HasPrefix(rest, "->"):
			return false
		case slices.Contains(portableWords, word) || !hasText && slices.Contains(orderingWords, word):
		case word[0] == '\'' || strings.Trim(word, "0123456789.") == "":
		case !isName || !isOperand(name):
			return false
		}
	}
	return true
}
