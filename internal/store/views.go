package store

import (
	"slices"
	"time"

	"freshet/internal/record"
)

// The schemas in which users find a store's change log and history.
const (
	ChangesSchema = "changes"
	HistorySchema = "history"
)

// View is one of the ways in which users see a store.
type View struct {
	Schema  string // empty for the default one
	Columns []record.Column
	Query   string
}

type imageRange struct {
	Store       *Store
	After, UpTo int64 // activations; UpTo is 0 for no end
}

// imagePart is the openings or the closings of the versions in one table.
type imagePart struct {
	imageRange
	Table   string
	Closing bool
}

// Parts lists all four.
func (r imageRange) Parts() (parts []imagePart) {
	for _, table := range r.Store.Tables() {
		parts = append(parts, imagePart{r, table, false}, imagePart{r, table, true})
	}
	return parts
}

// Views gives the current rows, the change log and the history.
func (s *Store) Views() []View {
	column := func(name string, kind record.Kind) record.Column {
		return record.Column{Name: name, Type: record.Type{Kind: kind}}
	}
	named := func(fields record.Fields) (columns []record.Column) {
		for _, field := range fields {
			columns = append(columns, record.Column{Name: field.Name, Type: field.Type})
		}
		return columns
	}
	fields := named(s.Fields)
	change := []record.Column{
		column("_seq", record.BigInt), column("_request", record.Text), column("_at", record.TimestampTZ),
		column("_mode", record.Text), column("_sign", record.Integer),
	}
	period := []record.Column{column("_from", record.TimestampTZ), column("_to", record.TimestampTZ)}
	return []View{
		{"", fields, statements.Render("current", s)},
		{ChangesSchema, slices.Concat(change, fields), statements.Render("changes", imageRange{Store: s})},
		{HistorySchema, slices.Concat(fields, period, named(s.Retired)), statements.Render("history", s)},
	}
}

// AsOf is a query for the rows that were current at the given time.
func (s *Store) AsOf(at time.Time) string {
	return statements.Render("as of", struct {
		Store *Store
		At    time.Time
	}{s, at})
}

// RowsAfter is like Images, and gives the rows that were current after an activation.
func (s *Store) RowsAfter(activation int64) string {
	return statements.Render("rows after", imageRange{Store: s, UpTo: activation})
}

// Images is a query for the changes after one activation and up to another: _seq, _mode, _sign, the Identity and the
// fields' columns.
func (s *Store) Images(after, upTo int64) string {
	return statements.Render("images", imageRange{s, after, upTo})
}
