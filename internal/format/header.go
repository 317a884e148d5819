package format

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"freshet/internal/problem"
)

// headRows is how many rows of a table are searched for its header.
const headRows = 100

// loose gives what is left of a name without its case and spacing.
func loose(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) || c == '_' || c == '-' || c == '.' {
			return -1
		}
		return unicode.ToLower(c)
	}, norm.NFC.String(name))
}

// newHeadings lists the paths that a column can stand for. Our own need their underscore, so they are not among them.
func newHeadings(slots []slot, masked masks) map[string]string {
	paths := slices.Sorted(maps.Keys(masked))
	for _, s := range slices.Backward(slots) {
		if outer, _, nested := strings.Cut(s.path, "."); nested {
			paths = slices.Insert(paths, 0, outer)
		}
		paths = append(paths, s.path)
	}
	headings := map[string]string{}
	for _, path := range paths {
		if path != modeKey && !strings.HasPrefix(path, oldKeyKey) && loose(path) != "" {
			headings[loose(path)] = path
		}
	}
	return headings
}

// pathOf gives the path in a record that a column's name stands for, if it means anything to the source.
func (l *Layout) pathOf(name string) (path string, known bool) {
	if l.places.find([]byte(name)) != nil {
		return name, true
	}
	path, known = l.headings[loose(name)]
	return path, known
}

// headerFinder picks the header among the first rows of a table, and says how well it fits: 0 for not at all.
type headerFinder func(head []row) (index, score int)

// findHeader takes the first of the rows that name the most fields.
func (l *Layout) findHeader(head []row) (index, score int) {
	for i, r := range head {
		named := map[*place]bool{}
		for _, name := range namesOf(r) {
			if path, known := l.pathOf(name); known {
				named[l.places.find([]byte(path))] = true
			}
		}
		if delete(named, nil); len(named) > score {
			index, score = i, len(named)
		}
	}
	return index, score
}

func namesOf(r row) []string {
	names := make([]string, len(r.cells))
	for i, cell := range r.cells {
		names[i] = strings.TrimSpace(string(cell.text))
	}
	return names
}

// headerAt makes the header of one of the first rows.
func headerAt(head []row, index int) header {
	h := header{names: namesOf(head[index]), line: head[index].line, width: len(head[index].cells)}
	named := len(h.names)
	for named > 0 && h.names[named-1] == "" {
		named--
	}
	below, widths := head[index+1:], map[int]int{}
	for _, r := range below {
		if len(r.cells) >= named && allEmpty(r.cells[named:]) {
			widths[len(r.cells)]++
		} else {
			widths[len(r.cells)] -= len(below)
		}
	}
	for width, rows := range widths {
		if 2*rows > len(below) {
			h.width = width
		}
	}
	return h
}

// distinctNames numbers the columns that have no name, or that of an earlier one.
func distinctNames(names []string) []string {
	distinct, taken := make([]string, len(names)), map[string]bool{}
	for i, name := range names {
		if name == "" {
			name = fmt.Sprint("column ", i+1)
		}
		distinct[i] = name
		for n := 2; taken[fold(distinct[i])]; n++ {
			distinct[i] = fmt.Sprintf("%s (%d)", name, n)
		}
		taken[fold(distinct[i])] = true
	}
	return distinct
}

// checkHeader refuses a header without a field that is required, or with a column that seems meant for a missing one.
func (l *Layout) checkHeader(m *matched, found []bool) error {
	var spare []string
	for _, c := range m.columns {
		if !c.known && !c.unnamed {
			spare = append(spare, c.name)
		}
	}
	if !slices.Contains(found[:len(l.schema.Fields)], true) {
		return l.noHeader(m.names, spare)
	}
	for i, s := range l.slots {
		if found[i] || s.name == "" || i >= len(l.schema.Fields) && i != l.letterSlot {
			continue
		}
		near := slices.IndexFunc(spare, func(name string) bool { return resembles(name, s.path) || loose(name) == loose(s.name) })
		switch {
		case near >= 0:
			return problem.New(problem.Invalid, "the header has no column %q, but has %q; if that is meant, rename it or give "+
				"field %q the setting from: %[2]q, and otherwise declare it as a field too", s.path, spare[near], s.name)
		case s.key || s.required && !l.partial && !found[l.modeSlot] && !found[l.letterSlot]:
			return problem.New(problem.Invalid, "the header has no column %q, which is required; it has %s; "+
				"add the column, or name the right one in the field's from:", s.path, listed(m.names))
		}
	}
	return nil
}

// noHeader does not quote the row for a source with masks, since it may be a record.
func (l *Layout) noHeader(names, spare []string) error {
	var paths []string
	has, hint := "", ""
	for _, s := range l.slots[:len(l.schema.Fields)] {
		paths = append(paths, s.path)
		if i := slices.IndexFunc(spare, func(name string) bool { return resembles(name, s.path) }); i >= 0 && hint == "" {
			hint = fmt.Sprintf(" (is %q meant for %q?)", spare[i], s.path)
		}
	}
	if len(l.masks) == 0 {
		has = "; this one has " + listed(names) + hint
	}
	return problem.New(problem.Invalid, "no row names any of the source's fields %s%s; "+
		"start the file with a header, or name each field's column in its from:", listed(paths), has)
}

func listed(names []string) string {
	const mostListed = 20
	var quoted []string
	for _, name := range names {
		if len(quoted) == mostListed {
			return strings.Join(quoted, ", ") + ", …"
		} else if name != "" {
			quoted = append(quoted, fmt.Sprintf("%q", problem.Excerpt(name)))
		}
	}
	return strings.Join(quoted, ", ")
}

// resembles reports whether a column's name is a path with a slip of the pen, with punctuation or with a unit.
func resembles(name, path string) bool {
	only := func(keep func(rune) bool, text string) string {
		return strings.Join(strings.FieldsFunc(norm.NFD.String(fold(text)), func(c rune) bool { return !keep(c) }), "")
	}
	if unit := strings.IndexAny(name, "(["); unit > 0 && loose(name[:unit]) == loose(path) {
		return true
	}
	a, b := only(unicode.IsLetter, name), only(unicode.IsLetter, path)
	shorter := min(len(a), len(b))
	if shorter == 0 || max(len(a), len(b)) > shorter+2 || only(unicode.IsDigit, name) != only(unicode.IsDigit, path) {
		return false
	}
	distance := levenshtein.ComputeDistance(a, b)
	swapped := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
	return distance == 0 || shorter >= 4 && (swapped || distance == 1 && (shorter > 4 || len(a) != len(b)))
}
