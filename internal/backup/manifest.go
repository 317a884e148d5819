package backup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"freshet/internal/record"
)

const (
	manifestFile = "manifest.json"
	// failureFile takes the manifest's place in a stream that could not be finished. It has the cause.
	failureFile = "failure.txt"
	// layout is the version of all that this package decides about the files.
	layout = 1
)

// partName is all that a part's file can be called. No such name leads out of a folder.
var partName = regexp.MustCompile(`^\w+\.\d+\.arrows\.zst$`)

// Manifest says what a backup holds. It is written last, so a folder without one is not a backup.
type Manifest struct {
	Layout  int     `json:"layout"`
	Formats Formats `json:"formats"`
	Origin
	TakenAt time.Time `json:"taken_at"`
	Tables  []Table   `json:"tables"`
}

// Formats are the versions of the data's format.
type Formats struct {
	Staging   int `json:"staging"`
	Warehouse int `json:"warehouse"`
}

// Origin is where a backup was taken.
type Origin struct {
	Release string `json:"release"`
	Engine  string `json:"engine"`
	// Online is true if a server was running, which will have gone on reading its sources.
	Online bool `json:"online"`
}

// Table is a table in a backup.
type Table struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	Parts   []Part   `json:"parts,omitempty"`
}

// Column has the type that its values have in a database.
type Column struct {
	Name string      `json:"name"`
	Type record.Type `json:"type"`
}

// Part is a file with some of a table's rows.
type Part struct {
	File   string `json:"file"`
	Rows   int    `json:"rows"`
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
}

// batchColumns are the columns as the parts have them.
func (t Table) batchColumns() []record.Column {
	columns := make([]record.Column, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = record.Column{Name: column.Name, Type: record.Type{Kind: record.Text}}
		if column.Type.Kind == record.Bytes {
			columns[i].Type = column.Type
		}
	}
	return columns
}

// Summary is a backup in a few figures.
type Summary struct {
	Origin
	TakenAt time.Time `json:"taken_at"`
	Tables  int       `json:"tables"`
	Rows    int64     `json:"rows"` // of all tables
	Bytes   int64     `json:"bytes"`
}

// Summary adds the parts up.
func (m *Manifest) Summary() Summary {
	s := Summary{Origin: m.Origin, TakenAt: m.TakenAt, Tables: len(m.Tables)}
	for _, t := range m.Tables {
		for _, part := range t.Parts {
			s.Rows, s.Bytes = s.Rows+int64(part.Rows), s.Bytes+int64(part.Size)
		}
	}
	return s
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// encode puts the manifest beside the checksum of its own text.
func (m *Manifest) encode() ([]byte, error) {
	text, err := json.Marshal(m)
	return fmt.Appendf(nil, "{\"sha256\": %q,\n\"backup\": %s}\n", checksum(text), text), err
}

var errLater = errors.New("it was taken by a later release; run that one, or a later one still")

func decodeManifest(text []byte) (*Manifest, error) {
	var sealed struct {
		SHA256 string
		Backup json.RawMessage
	}
	if json.Unmarshal(text, &sealed) != nil || checksum(sealed.Backup) != sealed.SHA256 {
		return nil, errors.New(manifestFile + " does not match its checksum")
	}
	m := &Manifest{}
	err := json.Unmarshal(sealed.Backup, m)
	if m.Layout > layout {
		return nil, errLater
	}
	for _, t := range m.Tables {
		names := []string{t.Name}
		for _, column := range t.Columns {
			if names = append(names, column.Name); err == nil && column.Type.Kind == 0 {
				return nil, fmt.Errorf("%s gives column %q no type", manifestFile, column.Name)
			}
		}
		for _, name := range names {
			if !plainName.MatchString(name) {
				return nil, fmt.Errorf("%s has the name %q, which no table or column of Freshet's has", manifestFile, name)
			}
		}
	}
	return m, err
}

// plainName matches the names that mean the same with and without quotes.
var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
