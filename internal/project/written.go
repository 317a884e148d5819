package project

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// SettingsKind is the Kind of the one Written that is no object, and has the settings of the whole project.
const SettingsKind = "project"

// keptSettings leaves out the warehouse's address, which may have its password in plain text.
var keptSettings = []string{"timezone", "memory", "limits", "retention", "alerts"}

// Written is an object's definition as it stands in the file: with ${NAME} in place, aliases filled in, and no comments.
type Written struct {
	Kind, Name string
	YAML       string
	// Variables has the value of each ${NAME} in it. They may be secrets.
	Variables map[string]string
}

// noteWritten keeps a definition that has been read.
func (r *reader) noteWritten(kind, name string, n node) {
	written := Written{Kind: kind, Name: name, YAML: "{}\n", Variables: map[string]string{}}
	if kind == "chain" || kind == SettingsKind || kind == ConnectionKind {
		n = n.withoutAddresses(false, written.Variables)
	}
	if len(n.children) > 0 {
		written.YAML = n.block("")
	}
	for _, used := range r.project.variables {
		if strings.Contains(written.YAML, used.name) {
			written.Variables[used.name] = used.value
		}
	}
	r.project.Written = append(r.project.Written, written)
}

// withoutAddresses hides what stands under a webhook, url, password or oauth in plain text, since a URL or a header is
// often the secret itself. The values are added to hidden, so that a change to them is still noticed.
func (n node) withoutAddresses(inWebhook bool, hidden map[string]string) node {
	inWebhook = inWebhook || slices.Contains([]string{"webhook", "url", "password", "oauth"}, n.key)
	if n.shape == scalar && inWebhook && n.key != "body" && variable.ReplaceAllString(n.text, "") != "" {
		name := fmt.Sprintf("(hidden %d)", len(hidden)+1)
		hidden[name] = n.text
		n.text, n.plain = name, true
	}
	n.children = slices.Clone(n.children)
	for i, child := range n.children {
		n.children[i] = child.withoutAddresses(inWebhook, hidden)
	}
	return n
}

func (r *reader) noteSettings(root node) {
	r.project.places = map[string]Place{}
	kept := node{shape: mapping}
	for _, setting := range root.children {
		if r.project.places[setting.key] = setting.at; slices.Contains(keptSettings, setting.key) {
			kept.children = append(kept.children, setting)
		}
	}
	r.noteWritten(SettingsKind, "settings", kept)
}

// PlaceOf gives the line of a setting of the whole project, or just the file if it is not there.
func (p *Project) PlaceOf(setting string) Place {
	return cmp.Or(p.places[setting], Place{File: FileName})
}

// block writes a mapping with a line for each entry.
func (n node) block(indent string) string {
	var text strings.Builder
	for _, entry := range n.children {
		text.WriteString(indent + entry.writtenKey() + ":")
		switch {
		case entry.shape == mapping && !entry.flow && len(entry.children) > 0:
			text.WriteString("\n" + entry.block(indent+"  "))
		case entry.shape == scalar && literalLines.MatchString(entry.text):
			lines, ended := strings.CutSuffix(entry.text, "\n")
			if text.WriteString(" |"); !ended {
				text.WriteString("-")
			}
			text.WriteString(strings.ReplaceAll("\n"+lines, "\n", "\n"+indent+"  ") + "\n")
		default:
			text.WriteString(" " + entry.inline(false) + "\n")
		}
	}
	return text.String()
}

var (
	plainKey = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)
	// literalLines matches several lines that | keeps exactly.
	literalLines = regexp.MustCompile(`^[^\s\pC]\PC*(\n\PC*)*\n\PC*[^\s\pC]\n?$`)
)

func (n node) writtenKey() string {
	if plainKey.MatchString(n.key) {
		return n.key
	}
	return strconv.Quote(n.key)
}

// inline writes a value on one line. Inside brackets, more has to be quoted.
func (n node) inline(inBrackets bool) string {
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		if parts[i] = child.inline(true); n.shape == mapping {
			parts[i] = child.writtenKey() + ": " + parts[i]
		}
	}
	switch {
	case n.shape == nothing:
		return "null"
	case n.shape == mapping:
		return "{" + strings.Join(parts, ", ") + "}"
	case n.shape == list:
		return "[" + strings.Join(parts, ", ") + "]"
	case !n.plain || strings.Contains(n.text, "\n") || inBrackets && strings.ContainsAny(n.text, ",[]{}"):
		return strconv.Quote(n.text)
	default:
		return n.text
	}
}
