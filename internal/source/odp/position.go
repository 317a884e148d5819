package odp

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"freshet/internal/project"
)

// position is how far a source has been read.
type position struct {
	Connection string `json:"connection"`
	EntitySet  string `json:"entity_set"`
	// Selection is a digest of all that a subscription depends on. A filter may hold secrets.
	Selection string `json:"selection"`
	// Tracked is stored before the first read, since the subscription may exist from then on.
	Tracked bool   `json:"tracked,omitempty"`
	Token   string `json:"token,omitempty"`
	// Replacing is true from the start of a full load to its end. That has made the old token worthless.
	Replacing bool `json:"replacing,omitempty"`
	// Sum is of the digests of all rows, where there are no deltas.
	Sum uint64 `json:"sum,omitempty"`
}

// newPosition leaves the host out of the selection, so that a system can move.
func newPosition(s *service, pull *project.Pull) position {
	selection := fmt.Sprintf("%q", []string{
		strings.ToLower(s.root.Path), s.always.Get("sap-client"), pull.Table.Value, pull.ODP.Filter, strings.Join(pull.ODP.Properties(), ","),
	})
	return position{
		Connection: pull.Connection.Name, EntitySet: pull.Table.Value, Tracked: pull.Found.Deltas,
		Selection: fmt.Sprintf("%.8x", sha256.Sum256([]byte(selection))),
	}
}

// decodePosition gives the zero position for that of another kind of source.
func decodePosition(text string) (at position) {
	if json.Unmarshal([]byte(text), &at) != nil || at.EntitySet == "" {
		return position{}
	}
	return at
}

func (p position) String() string {
	text, _ := json.Marshal(p) // it holds nothing that JSON cannot
	return string(text)
}
