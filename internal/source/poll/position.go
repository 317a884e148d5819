package poll

import (
	"encoding/json"
	"math"
	"time"
)

// everything is the floor below all stamps.
const everything = math.MinInt64

// position is how far a source has been read. The digests of its window are stored with it.
type position struct {
	Polls  int64  `json:"polls"` // that have been staged, so that no two positions are the same
	Table  string `json:"table,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	// Floor is the lowest stamp that the next poll takes. It never goes back, since the rows below it have no digests.
	Floor int64 `json:"floor"`
	// Columns are those that went into the digests.
	Columns []string `json:"columns,omitempty"`
	// Sightings are the highest stamps of some recent polls, the oldest first. See cursor.lingers.
	Sightings []sighting `json:"sightings,omitempty"`
	// Top is the table's highest stamp, while it has none in the window.
	Top *int64 `json:"top,omitempty"`
	// Clock is the latest time that the database's clock has shown, in microseconds.
	Clock int64 `json:"clock,omitempty"`
	// Lost says why the floor no longer holds.
	Lost string `json:"lost,omitempty"`
	// Sum is of the digests of all rows, where there is no cursor. Still is true if the poll before had the same.
	Sum   uint64 `json:"sum,omitempty"`
	Still bool   `json:"still,omitempty"`
}

type sighting struct {
	At      time.Time `json:"at"`
	Highest int64     `json:"highest"`
}

func decodePosition(text string) (at position, err error) {
	if at.Floor = everything; text != "" {
		err = json.Unmarshal([]byte(text), &at)
	}
	return at, err
}

func (p position) String() string {
	text, _ := json.Marshal(p) // it holds nothing that JSON cannot
	return string(text)
}

// settled is the highest stamp of a poll that was defaultOverlap or more before now. Until there has been one, it is the
// floor. It forgets the sightings before that.
func (p *position) settled(now time.Time) int64 {
	isOld := func(i int) bool { return i < len(p.Sightings) && now.Sub(p.Sightings[i].At) >= defaultOverlap }
	for isOld(1) {
		p.Sightings = p.Sightings[1:]
	}
	if isOld(0) {
		return p.Sightings[0].Highest
	}
	return p.Floor
}

// sight notes a poll's highest stamp, unless a recent one has been noted.
func (p *position) sight(now time.Time, highest int64) {
	const mostKept = 10
	if last := len(p.Sightings) - 1; last < 0 || now.Sub(p.Sightings[last].At) >= defaultOverlap/mostKept {
		p.Sightings = append(p.Sightings, sighting{now, highest})
	}
}
