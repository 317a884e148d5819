package record

import (
	"fmt"
	"strings"

	"freshet/internal/problem"
)

// Mode says how a record changes its row.
type Mode string

// The record modes.
const (
	After   Mode = "after"
	New     Mode = "new"
	Before  Mode = "before"
	Add     Mode = "add"
	Delete  Mode = "delete"
	Reverse Mode = "reverse"
)

var (
	modeNames    = []string{"after", "new", "before", "add", "delete", "reverse"}
	modeByLetter = map[string]Mode{"": After, "N": New, "X": Before, "A": Add, "D": Delete, "R": Reverse}
)

// ParseMode reads a mode's name.
func ParseMode(text string) (Mode, error) {
	for _, name := range modeNames {
		if strings.EqualFold(text, name) {
			return Mode(name), nil
		}
	}
	return "", fmt.Errorf("is not a record mode%s", problem.Suggest(text, modeNames))
}

// ParseModeLetter reads one of SAP's mode letters.
func ParseModeLetter(text string) (Mode, error) {
	if mode, ok := modeByLetter[strings.ToUpper(strings.TrimSpace(text))]; ok {
		return mode, nil
	}
	return "", fmt.Errorf("is not a mode letter; use blank, N, X, A, D or R")
}

// Writes reports whether records of this mode insert or update their row.
func (m Mode) Writes() bool { return m == After || m == New || m == Add }

// CarriesOldValues reports whether records of this mode show the row as it was.
func (m Mode) CarriesOldValues() bool { return m == Before || m == Reverse }
