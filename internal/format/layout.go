// Package format turns bytes into records, and records back into what a sender would recognise.
package format

import (
	"freshet/internal/project"
	"freshet/internal/record"
)

// Decoded is the records of one body.
type Decoded struct {
	// Parts have the columns of the layout's schema. They are builders so that small bodies can share a package.
	Parts   []*record.Builder
	Records int64
	Invalid int64
	// Undeclared counts the records that had each field that the source does not declare, by its path.
	Undeclared map[string]int64
}

// Settings are what a layout needs besides the source.
type Settings struct {
	Project *project.Project // for its time zone and limits
	Secret  []byte           // keys the hash mask
}
