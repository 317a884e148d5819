// Package source is the contract for the sources that Freshet pulls records from. Each kind has a folder.
package source

import (
	"context"
	"errors"
	"time"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
)

// Pulled is a source that reads a database.
type Pulled struct {
	staging.Source
	Spec   *project.Source // Spec.Fields[i] is Schema.Fields[i], and its From is the name of a column
	Layout *format.Layout
}

// Kind is a way of reading databases.
type Kind interface {
	// Describe asks a database about the tables that a project's outline reads from it in this way. It gives an entry for
	// each Pull, which is Unusable if there is no such table. What was known of them before is there to be kept up.
	Describe(ctx context.Context, outline *project.Project, c *project.Connection, known project.Tables) (project.Tables, error)
	// Check finds what keeps the sources of one stream from being read. It changes nothing. Before the first start there
	// is no staging.
	Check(ctx context.Context, stream Stream) ([]Finding, error)
	// Scan gives all the rows that a source's table has at one moment, and stages none. They are not to be kept.
	Scan(ctx context.Context, p *project.Project, s *project.Source, visit func(*format.Row) error) error
	// NewReader connects to nothing yet.
	NewReader(stream Stream) Reader
}

// Stream is the sources that are read together, all from one connection.
type Stream struct {
	Project *project.Project
	Sources []Pulled
	Staging *staging.Staging
	Secret  []byte // of the installation
}

// Connection is the one that the stream reads.
func (s Stream) Connection() *project.Connection { return s.Sources[0].Spec.Pull.Connection }

// Reader extracts one stream. Records and the stream's position are staged in one commit, so any of its calls can be
// cancelled at any moment. It is safe for concurrent use, and extracts for one call at a time.
type Reader interface {
	// Run stages what the database has and gets, until the context ends or something fails. A database that is out of
	// reach is a problem of kind Unavailable, and is tried for as long as it takes.
	// Once recycle is closed it returns nil, at a moment when that wastes no work. It calls works whenever it has caught up.
	Run(ctx context.Context, recycle <-chan struct{}, works func()) error
	// Load returns once all that the database had for a source is staged. If full is true, that is all its rows anew.
	Load(ctx context.Context, source string, full bool) error
	// State says how a source stands. It does not ask the database.
	State(ctx context.Context, source string) (State, error)
}

// Retainer is a Reader for which its database keeps log.
type Retainer interface {
	// Retained says how much. It may take a moment to ask the database.
	Retained(ctx context.Context) (bytes int64, known bool)
}

// State is how a pulled source stands.
type State struct {
	// FreshAt is a time at which the database had nothing that is not staged now. It is Never before the first load.
	FreshAt time.Time
	Copy    *Copy    // nil unless all its rows are being read, or are about to be
	Paused  *Blocked // nil unless it alone is held up
}

// Never is earlier than any time at which something was staged.
var Never = time.Unix(0, 0).UTC()

// Copy is how far the reading of all of a table's rows has come.
type Copy struct {
	Rows     int64  `json:"rows"`
	Expected int64  `json:"expected_rows" doc:"The database's estimate, or 0"`
	Why      string `json:"why"`
	Waiting  string `json:"waiting,omitempty" doc:"What it waits for"`
}

// Blocked is a failure that lasts until someone mends it.
type Blocked struct{ Cause, Remedy string }

func (b *Blocked) Error() string { return b.Cause + "; " + b.Remedy }

// ErrOutdated says that the database's tables are no longer as the project knows them. It is bound again, and the
// stream goes on with a new Reader.
var ErrOutdated = errors.New("the tables in the database have changed")

// Finding is what is wrong with a database, or what its user should know.
type Finding struct {
	At      project.Place
	Text    string // with the statement that mends it
	Warning bool   // it works all the same
}

// Decimal gives the type for a column of numbers of any size, in which so many digits have been seen before and after
// the point. It leaves them room to grow, and is text if no decimal does.
func Decimal(digits, scale int) record.Type {
	for _, room := range []int{10, 20} {
		if scale <= room && digits < record.MaxPrecision-room {
			return record.Type{Kind: record.Decimal, Precision: record.MaxPrecision, Scale: room}
		}
	}
	return record.Type{Kind: record.Text}
}
