package project

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type shape int

const (
	nothing shape = iota
	scalar
	list
	mapping
)

// node is a YAML value with its aliases and merge keys resolved.
type node struct {
	key      string // under which it, or its list, was written
	at       Place
	shape    shape
	text     string
	children []node
	flow     bool   // a mapping that was written in {…}
	plain    bool   // a scalar that was written without quotes
	flaw     string // reported when the node is read, so that it counts against the right object
	exact    bool   // it comes from a database, where spaces around a name count
}

// document turns the syntax tree of one file into nodes.
type document struct {
	file    string
	anchors map[string]node
}

// parseYAML gives the content of a file, or the mistake that makes it unreadable.
func parseYAML(file string, content []byte) (node, *Mistake) {
	if !utf8.Valid(content) {
		return node{}, &Mistake{Place{File: file}, "the file is not UTF-8 text; save it as UTF-8"}
	}
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n", "\n")
	parsed, err := parser.ParseBytes([]byte(text), 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return node{}, syntaxMistake(file, text, err)
	}
	d := document{file, map[string]node{}}
	var root node
	for _, part := range parsed.Docs {
		if part.Body == nil || part.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.shape != nothing {
			return node{}, &Mistake{d.place(part.Body), "a second YAML document starts here; remove the --- above it"}
		}
		root = d.convert(part.Body, "the file", d.place(part.Body))
	}
	return root, nil
}

var openBracket = regexp.MustCompile(`(^|[^$])\{|\[`)

func syntaxMistake(file, text string, err error) *Mistake {
	at, cause := Place{File: file}, "it cannot be parsed"
	// The error's own text would quote the lines around it, which may hold a password.
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		at.Line, cause = syntax.GetToken().Position.Line, syntax.GetMessage()
	}
	hint := `check the indentation, and put a value in quotes if it contains ": " or starts with a quote`
	if lines := strings.Split(text, "\n"); at.Line > 0 && at.Line <= len(lines) &&
		openBracket.MatchString(lines[at.Line-1]) {
		hint = "close each {…} and […], and inside them put a value in quotes if it has a comma or ${NAME}"
	}
	return &Mistake{at, fmt.Sprintf("this is not valid YAML: %s; %s", cause, hint)}
}

func (d document) place(n ast.Node) Place { return Place{d.file, n.GetToken().Position.Line} }

func (d document) convert(from ast.Node, key string, at Place) (n node) {
	switch from := from.(type) {
	case nil, *ast.NullNode:
	case *ast.AnchorNode:
		n = d.convert(from.Value, key, at)
		d.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name, known := from.Value.GetToken().Value, false
		if n, known = d.anchors[name]; !known {
			n.flaw = fmt.Sprintf("there is no anchor &%s above this line; if *%[1]s is text, put it in quotes", name)
		}
	case *ast.TagNode:
		if n = d.convert(from.Value, key, at); from.Start.Value != "!!str" {
			n.flaw = "YAML reads a value that starts with ! as a tag; put it in quotes"
		}
	case *ast.MappingKeyNode:
		n = d.convert(from.Value, key, at)
	case *ast.MappingNode:
		n = node{shape: mapping, children: d.entries(from), flow: from.IsFlowStyle}
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range from.Values {
			n.children = append(n.children, d.convert(item, key, d.place(item)))
		}
	case *ast.LiteralNode:
		n = node{shape: scalar, text: from.Value.Value}
	default:
		kind := from.GetToken().Type
		n = node{shape: scalar, text: from.GetToken().Value, plain: kind != token.SingleQuoteType && kind != token.DoubleQuoteType}
	}
	n.key, n.at = key, at
	return n
}

func (d document) entries(from *ast.MappingNode) []node {
	var entries, merged []node
	for _, pair := range from.Values {
		at := d.place(pair.Key)
		key := cmp.Or(d.convert(pair.Key, "", at).text, pair.Key.GetToken().Value)
		entry := d.convert(pair.Value, key, at)
		switch last := len(entries) - 1; {
		case pair.Key.IsMergeKey() && entry.flaw == "":
			merged = append(merged, mergedEntries(entry)...)
		case from.IsFlowStyle && last >= 0 && lacksColon(pair) && strings.ContainsAny(entries[last].text, "(' "):
			entries[last].flaw = fmt.Sprintf(
				"inside {…} YAML splits the value of %q at its comma; put the value in quotes", entries[last].key)
		default:
			entries = append(entries, entry)
		}
	}
	for _, entry := range merged {
		if !slices.ContainsFunc(entries, func(own node) bool { return own.key == entry.key }) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func lacksColon(pair *ast.MappingValueNode) bool {
	next := pair.Key.GetToken().Next
	for next != nil && next.Type == token.CommentType {
		next = next.Next
	}
	return pair.Value.Type() == ast.NullType && (next == nil || next.Type != token.MappingValueType)
}

func mergedEntries(merge node) (entries []node) {
	for _, part := range merge.items() {
		if part.shape != mapping {
			part.flaw = cmp.Or(part.flaw, "<< needs a mapping, as in <<: *defaults")
			return []node{part}
		}
		entries = append(entries, part.children...)
	}
	return entries
}

// items reads a single value as a list of one.
func (n node) items() []node {
	switch {
	case n.flaw == "" && n.shape == nothing:
		return nil
	case n.flaw == "" && n.shape == list:
		return n.children
	default:
		return []node{n}
	}
}

// has reports whether a mapping has the key, whatever its value.
func (n node) has(key string) bool {
	_, found := n.child(key)
	return found
}

// child finds an entry of a mapping.
func (n node) child(key string) (node, bool) {
	if i := slices.IndexFunc(n.children, func(child node) bool { return child.key == key }); i >= 0 && n.shape == mapping {
		return n.children[i], true
	}
	return node{}, false
}

// with gives a mapping with an entry added, in place of any of that key.
func (n node) with(entry node) node {
	n.children = append(slices.DeleteFunc(slices.Clone(n.children), func(child node) bool { return child.key == entry.key }), entry)
	return n
}

func mappingOf(key string, at Place, entries ...node) node {
	return node{key: key, at: at, shape: mapping, children: entries}
}

// scalarOf makes a value that is read as it stands.
func scalarOf(key, text string, at Place) node {
	return node{key: key, at: at, shape: scalar, text: strings.ReplaceAll(text, "${", "$${"), plain: plainKey.MatchString(text), exact: true}
}
