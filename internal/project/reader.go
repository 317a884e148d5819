package project

import (
	"fmt"
	"maps"
	"slices"

	"freshet/internal/problem"
)

// reader walks the nodes of a project. It notes each mistake and goes on, so that one run shows them all.
type reader struct {
	project  *Project
	mistakes Mistakes
	failures int               // unlike mistakes, it counts one that an alias repeats
	subject  string            // what is being read, as the start of a message
	names    map[string]string // who has each name, by its set and the name in lower case
	mirrored mirrored          // those that no object of the files has overridden yet
	written  map[string]string // how each value that had a ${NAME} stands in the file
}

func newReader(p *Project) *reader {
	return &reader{project: p, names: map[string]string{}, written: map[string]string{}, mirrored: mirrored{}}
}

// fail notes a mistake. A value among the args has to go through shown.
func (r *reader) fail(at Place, format string, args ...any) {
	r.failures++
	r.mistakes.Add(at, "%s%s", r.subject, fmt.Sprintf(format, args...))
}

// within runs read with the named thing as the subject of its mistakes, and reports whether it made none.
func (r *reader) within(what, name string, read func()) bool {
	subject, failures := r.subject, r.failures
	r.subject += fmt.Sprintf("%s %q: ", what, name)
	read()
	r.subject = subject
	return r.failures == failures
}

// is reports whether the node has the shape, and notes a mistake if not.
func (r *reader) is(n node, wanted shape, description string) bool {
	switch {
	case n.flaw != "":
		r.fail(n.at, "%s", n.flaw)
	case n.shape != wanted:
		r.fail(n.at, "%s needs %s", n.key, description)
	}
	return n.flaw == "" && n.shape == wanted
}

// entries gives what a mapping holds. A key with nothing after it counts as an empty mapping.
func (r *reader) entries(n node) (entries []node) {
	if n.shape == nothing && n.flaw == "" || !r.is(n, mapping, "entries of the form name: value") {
		return nil
	}
	lines := map[string]int{}
	for _, entry := range n.children {
		if line, repeated := lines[entry.key]; repeated {
			r.fail(entry.at, "%q is already given on line %d; remove or rename one of them", entry.key, line)
		} else if entry.key == "<<" && entry.flaw != "" {
			r.fail(entry.at, "%s", entry.flaw)
		} else {
			lines[entry.key], entries = entry.at.Line, append(entries, entry)
		}
	}
	return entries
}

// settings are the keys that a mapping may have, each with what reads its value.
type settings map[string]func(node)

func (r *reader) read(n node, known settings) {
	for _, entry := range r.entries(n) {
		if read, ok := known[entry.key]; ok {
			read(entry)
		} else {
			r.fail(entry.at, "unknown key %q%s", entry.key, problem.Suggest(entry.key, slices.Sorted(maps.Keys(known))))
		}
	}
}

// into makes a setting that stores what read gives.
func into[T any](target *T, read func(node) T) func(node) {
	return func(n node) { *target = read(n) }
}

// require notes a mistake if a mapping lacks the key. What is no mapping has been reported by read.
func (r *reader) require(n node, key, example string) {
	if n.flaw == "" && (n.shape == nothing || n.shape == mapping) && !n.has(key) {
		r.fail(n.at, "%s is missing; add it, as in %[1]s: %s", key, example)
	}
}
