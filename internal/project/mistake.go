package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Place is a line of a project file. File is relative to the project's folder.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// Mistake is one thing that is wrong with a project.
type Mistake struct {
	Place
	Message string `json:"message"`
}

func (m Mistake) String() string {
	if m.Line == 0 {
		return m.File + ": " + m.Message
	}
	return fmt.Sprintf("%s:%d: %s", m.File, m.Line, m.Message)
}

// Mistakes is everything that is wrong with a project, as one error.
type Mistakes []Mistake

// Add notes a mistake.
func (m *Mistakes) Add(at Place, format string, args ...any) {
	if mistake := (Mistake{at, fmt.Sprintf(format, args...)}); !slices.Contains(*m, mistake) {
		*m = append(*m, mistake)
	}
}

// Err gives the mistakes in the order of their lines, or nil if there are none.
func (m Mistakes) Err() error {
	if len(m) == 0 {
		return nil
	}
	slices.SortStableFunc(m, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return m
}

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = mistake.String()
	}
	return strings.Join(lines, "\n")
}
