// Package lifecycle lets a project change while it runs.
//
// Calls and background tasks each say which objects they use, and a change says which it touches. Where the two meet,
// the Gate holds the calls and Tasks stops the tasks. All others go on, under the plan that they began with.
package lifecycle

import (
	"slices"
	"strings"
)

// Object is something that can be used, and touched by a change.
type Object string

const (
	// Everything is used by whatever needs the whole plan, so any change meets it. A change that touches it meets all.
	Everything Object = "everything"
	// Settings are those of the whole project, such as the limits. Every task uses them.
	Settings Object = "settings"
)

// Source is used by whatever stages records of a source.
func Source(name string) Object { return Object("source/" + name) }

// Stream is all the sources of a stream, new ones too.
func Stream(name string) Object { return Object("stream/" + name) }

// Transfer is used by whatever runs a transfer. That covers what it reads and writes.
func Transfer(name string) Object { return Object("transfer/" + name) }

// Readers is all the transfers that read a source or store, new ones too.
func Readers(name string) Object { return Object("readers/" + name) }

// Store is used by whatever writes a store. That covers all transfers into it.
func Store(name string) Object { return Object("store/" + name) }

// Relation is used by whatever reads a store or view. As in SQL, the case of its name does not matter.
func Relation(name string) Object { return Object("relation/" + strings.ToLower(name)) }

// Flow is a source, transfer or store with all that is upstream and downstream of it.
func Flow(of Object) Object { return "flow/" + of }

// Set is the objects that a change touches.
type Set map[Object]bool

// Meets reports whether any of the objects is touched.
func (s Set) Meets(uses ...Object) bool {
	return slices.ContainsFunc(uses, func(o Object) bool { return s[o] || s[Everything] || o == Everything && len(s) > 0 })
}
