// Package rewrite adapts the SQL that is written for PostgreSQL, a few tokens at a time. Its result goes through a
// sandbox like any other query, so nothing here has to be trusted.
package rewrite

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/problem"
	"freshet/internal/sqltext"
)

// Node is a token, or a group in parentheses or brackets. The Text of a group is its opening sign.
type Node struct {
	sqltext.Token
	Inner []Node // it ends with the closing sign
}

// Tree is a statement, or a part of one.
type Tree []Node

const deepest = 1000

// Parse groups tokens. Signs that do not pair up are left for the engine to refuse.
func Parse(tokens []sqltext.Token) (Tree, error) {
	open := []Tree{nil}
	closeGroup := func() {
		last := len(open) - 1
		open[last-1][len(open[last-1])-1].Inner, open = open[last], open[:last]
	}
	for _, token := range tokens {
		open[len(open)-1] = append(open[len(open)-1], Node{Token: token})
		switch token.Text {
		case "(", "[":
			if open = append(open, nil); len(open) > deepest {
				return nil, problem.New(problem.TooLarge, "the query nests more than %d parentheses", deepest)
			}
		case ")", "]":
			if len(open) > 1 {
				closeGroup()
			}
		}
	}
	for len(open) > 1 {
		closeGroup()
	}
	return open[0], nil
}

func (t Tree) String() string {
	var sql strings.Builder
	t.write(&sql)
	return sql.String()
}

func (t Tree) write(to *strings.Builder) {
	for _, node := range t {
		to.WriteString(node.Before)
		to.WriteString(node.Text)
		Tree(node.Inner).write(to)
	}
}

// Content is a group without its signs.
func (n Node) Content() Tree { return n.Inner[:max(len(n.Inner)-1, 0)] }

// Arguments splits a group at its commas.
func (n Node) Arguments() (arguments []Tree) {
	for rest := n.Content(); len(rest) > 0; {
		end := slices.IndexFunc(rest, func(n Node) bool { return n.Text == "," })
		if end < 0 {
			return append(arguments, rest)
		}
		arguments, rest = append(arguments, rest[:end]), rest[end+1:]
	}
	return arguments
}

// Array gives the elements of a constant such as '{a,b}'.
func (n Node) Array() (elements []string, ok bool) {
	text, _ := n.Constant()
	ok = strings.HasPrefix(text, "{") && pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &elements) == nil
	return elements, ok
}

// Is reports whether the node is one of some signs, or keywords without quotes.
func (n Node) Is(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(n.Text, text) })
}

// Rule looks at a place, and may replace what is there.
type Rule func(*Place)

// Place is where a pass over a tree has got to.
type Place struct {
	Clause string // the latest keyword that began one, at this level
	Within string // the name before the group that this is in
	done   Tree
	rest   Tree
}

var clauses = []string{"select", "from", "join", "on", "where", "group", "having", "order", "limit", "union", "except", "intersect"}

// Apply makes one pass for each rule. A rule sees a group after it has been through the group's content.
func (t Tree) Apply(rules ...Rule) Tree {
	for _, rule := range rules {
		t = t.pass(rule, "")
	}
	return t
}

func (t Tree) pass(rule Rule, within string) Tree {
	p := &Place{Within: within, rest: slices.Clone(t), done: make(Tree, 0, len(t))}
	for i, node := range t {
		if node.Inner != nil {
			p.rest[i].Inner = Tree(node.Inner).pass(rule, p.At(i-1).Name())
		}
	}
	for len(p.rest) > 0 {
		if node := p.At(0); node.Is(clauses...) && !p.At(-1).Is("as", ".", "distinct") {
			p.Clause = node.Name()
		}
		left := len(p.rest)
		if rule(p); len(p.rest) == left {
			p.done, p.rest = append(p.done, p.rest[0]), p.rest[1:]
		}
	}
	return p.done
}

// At gives a node before or after the place, or the zero Node.
func (p *Place) At(offset int) Node {
	switch {
	case offset >= 0 && offset < len(p.rest):
		return p.rest[offset]
	case offset < 0 && -offset <= len(p.done):
		return p.done[len(p.done)+offset]
	default:
		return Node{}
	}
}

// Replace puts text, which later rules see as one token, in the place of the next nodes.
func (p *Place) Replace(nodes int, text string) {
	node := Node{Token: sqltext.Token{Before: p.rest[0].Before, Text: text}}
	if p.rest = p.rest[nodes:]; text == "" && len(p.rest) > 0 {
		p.rest[0].Before = node.Before + p.rest[0].Before
	} else {
		p.done = append(p.done, node)
	}
}

// ReplaceNamed is Replace for an expression. If that is a whole column of a result, the column gets the name.
func (p *Place) ReplaceNamed(nodes int, text, name string) {
	next := p.At(nodes)
	if p.Clause == "select" && p.At(-1).Is("select", "distinct", ",") && (next.Is("", ",", ")") || next.Is(clauses...)) {
		text += " as " + sqltext.Name(name)
	}
	p.Replace(nodes, " "+text+" ")
}

// Calls reports whether the place is a call of one of some functions.
func (p *Place) Calls(names ...string) bool {
	return p.At(1).Text == "(" && !p.At(-1).Is(".") && slices.Contains(names, p.At(0).Name())
}

// IsType reports whether the place is the type of a cast.
func (p *Place) IsType() bool { return p.At(-1).Is("::") || p.At(-1).Is("as") && p.Within == "cast" }

// AtRelation reports whether a table is expected at the place.
func (p *Place) AtRelation() bool {
	before := p.At(-1)
	return before.Is("join", "table", "describe") || before.Is("from") && p.Clause == "from" && p.Within != "extract" ||
		before.Is(",") && (p.Clause == "from" || p.Clause == "join" || p.Clause == "on") ||
		before.Text == "" && (p.Within == "from" || p.Within == "join")
}

// TakeOperand removes the expression before the place to which a :: there applies.
func (p *Place) TakeOperand() Tree {
	start := max(len(p.done)-p.operandLength(), 0)
	operand := slices.Clone(p.done[start:])
	p.done = p.done[:start]
	return operand
}

func (p *Place) operandLength() int {
	length := 1
	for ; length < len(p.done); length++ {
		node, before := p.At(-length), p.At(-length-1)
		called := node.Inner != nil && (before.Inner != nil || before.Name() != "" && !before.Is(clauses...) && !before.Is(beforeOperands...))
		if !called && !node.Is(".", "::") && !before.Is(".", "::") {
			break
		}
	}
	return length
}

var beforeOperands = []string{"and", "or", "not", "when", "then", "else", "case", "by", "distinct", "in", "between"}
