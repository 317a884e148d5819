// Package export writes the results of queries as files: CSV, JSON, NDJSON and Parquet, of any size, in bounded memory.
package export

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"time"

	"freshet/internal/problem"
	"freshet/internal/query"
)

// Format is a kind of file.
type Format string

// The formats.
const (
	CSV         Format = "csv"
	Spreadsheet Format = "spreadsheet" // CSV that a spreadsheet program opens safely
	JSON        Format = "json"
	NDJSON      Format = "ndjson"
	Parquet     Format = "parquet"
)

var mediaTypes = map[Format]string{
	CSV: "text/csv; charset=utf-8", Spreadsheet: "text/csv; charset=utf-8", JSON: "application/json",
	NDJSON: "application/x-ndjson", Parquet: "application/vnd.apache.parquet",
}

// Formats lists the formats, for messages.
const Formats = "csv, spreadsheet, json, ndjson or parquet"

// MediaType is the format's Content-Type, or "" if there is no such format.
func (f Format) MediaType() string { return mediaTypes[f] }

// FormatOf gives the format that a file's name suggests, or "".
func FormatOf(path string) Format {
	return map[string]Format{".csv": CSV, ".json": JSON, ".ndjson": NDJSON, ".jsonl": NDJSON, ".parquet": Parquet}[strings.ToLower(filepath.Ext(path))]
}

// Writer takes a result. What it has written is a whole file only after Finish.
type Writer interface {
	query.Sink
	Finish(freshAsOf time.Time) error
}

// NewWriter makes a writer that shows times in the given zone.
func NewWriter(format Format, to io.Writer, zone *time.Location) (Writer, error) {
	switch format {
	case CSV, Spreadsheet:
		return &csvWriter{to: to, zone: zone, forSpreadsheet: format == Spreadsheet}, nil
	case JSON, NDJSON:
		return &jsonWriter{to: to, zone: zone, lines: format == NDJSON}, nil
	case Parquet:
		return &parquetWriter{to: to}, nil
	default:
		return nil, problem.New(problem.Invalid, "the format can be %s, not %q", Formats, format)
	}
}

// Job is an export.
type Job struct {
	SQL    string
	AsOf   time.Time // the zero time for now
	Format Format
	Zone   *time.Location
}

// Run writes all rows of the query. It writes while the warehouse is read, so to has to be a file and not a client.
// After an error, what it has written has to be thrown away.
func (j Job) Run(ctx context.Context, queries *query.Service, to io.Writer) (query.Summary, error) {
	writer, err := NewWriter(j.Format, to, j.Zone)
	if err != nil {
		return query.Summary{}, err
	}
	summary, err := queries.Stream(ctx, j.SQL, j.AsOf, writer)
	if err != nil {
		return summary, err
	}
	return summary, writer.Finish(summary.FreshAsOf)
}

// textBuffer is how much the text formats collect before they write.
const textBuffer = 256 << 10
