// Package project reads freshet.yaml into plain data. It checks what can be told from the text alone; package plan
// checks the rest.
package project

import (
	"math"
	"time"

	"freshet/internal/record"
)

// The names in a project's folder.
const (
	FileName   = "freshet.yaml"
	DataFolder = ".freshet"
)

// Project is a project file with the files that it includes, and with defaults filled in. Objects keep their order.
type Project struct {
	Dir         string
	Warehouse   string // a PostgreSQL URL, which is a secret; empty for the embedded engine
	Timezone    *time.Location
	Memory      int64 // bytes; 0 for half of what the machine has
	Limits      Limits
	Retention   Retention
	Connections []*Connection
	Sources     []*Source
	Stores      []*Store
	Transfers   []*Transfer
	Views       []*View
	Daemons     []*Daemon
	Chains      []*Chain
	Alerts      Alerts
	Written     []Written
	Pulls       []*Pull // those of the sources in the files, before their tables are known
	Tables      Tables
	Notes       Mistakes // what a user should know, though it is no mistake

	files           []node
	contents        map[string][]byte // of the files, by name
	includes        []Text
	outline         *Project
	outlineMistakes Mistakes
	dotenv          map[string]string
	variables       []substitution
	places          map[string]Place // of the settings at the top
}

// Retention says how long data is kept.
type Retention struct {
	Staging time.Duration // after every transfer has taken it
	History time.Duration // after a version was closed
}

// Forever is the retention of what is never pruned.
const Forever = time.Duration(math.MaxInt64)

// DefaultRetention applies where the project file says nothing.
var DefaultRetention = Retention{Staging: 7 * 24 * time.Hour, History: Forever}

// Limits bound what one caller can ask for.
type Limits struct {
	Body       int64 // bytes, after decompression
	Record     int64 // bytes
	Nesting    int
	Fields     int
	QueryTime  time.Duration
	QueryRows  int64
	PollWindow int64 // rows that a poll reads again and remembers
	DirectRows int64 // that a query reads from a database through one direct transfer

	SQLConnections int // over the PostgreSQL protocol
}

// DefaultLimits apply where the project file says nothing.
var DefaultLimits = Limits{
	Body: 256 << 20, Record: 16 << 20, Nesting: 128, Fields: 2000, QueryTime: time.Minute, QueryRows: 1_000_000,
	PollWindow: 10_000_000, DirectRows: 100_000, SQLConnections: 100,
}

// Object is what sources, stores, transfers and views have in common.
type Object struct {
	Name        string
	Description string
	At          Place
	Broken      bool // it has a mistake, so its other settings may be incomplete
}

// Text is a name or a piece of SQL, with the place where it was written. The zero Text was not written.
type Text struct {
	Value string
	At    Place
	// Template is the text as it stands in the file, if it has a ${NAME}. Value may then hold a secret.
	Template string
}

// Values drops the places.
func Values(texts []Text) []string {
	values := make([]string, len(texts))
	for i, text := range texts {
		values[i] = text.Value
	}
	return values
}

// Source is where records come from.
type Source struct {
	Object
	Files       *Files // nil unless it reads files
	Pull        *Pull  // nil unless it reads a database
	Fields      []Field
	Key         []Text // names of fields
	Partial     bool
	ModeField   string // where SAP's mode letters arrive
	Negated     []Text // names of fields; not nil if the setting is there, even when it is empty
	Masks       []Mask
	Request     Thresholds
	MaxAttempts int
	ManualStart bool
}

// IsCDC reports whether the source reads a database's log.
func (s *Source) IsCDC() bool { return s.Pull != nil && s.Pull.CDC && !s.Pull.DirectOnly }

// IsPolledWhole reports whether each of the source's requests has all its rows.
func (s *Source) IsPolledWhole() bool {
	return s.Pull != nil && !s.Pull.CDC && s.Pull.Cursor.Value == "" && !s.Pull.Found.Deltas
}

// Field is a field of a source or a store. A store's fields have only a name and a type.
type Field struct {
	Name     string
	At       Place
	Type     record.Type
	Required bool
	From     string          // where it is in a record, such as customer.number; the name if not given
	Pattern  *record.Pattern // from format
	Alpha    int
}

// Masking is what happens to a masked value before it is staged.
type Masking string

// The maskings.
const (
	Drop   Masking = "drop"
	Redact Masking = "redact"
	Hash   Masking = "hash"
)

// Mask hides one value, which need not be a declared field.
type Mask struct {
	Path    string // where it is in a record; for a declared field, that field's From
	Masking Masking
}

// Thresholds say when an open request closes.
type Thresholds struct {
	MaxRecords int64
	MaxAge     time.Duration
}

// DefaultThresholds apply where the project file says nothing.
var DefaultThresholds = Thresholds{MaxRecords: 1_000_000, MaxAge: time.Hour}

// StoreKind says how a store treats its records.
type StoreKind string

// The kinds of store.
const (
	Standard  StoreKind = "standard"
	Append    StoreKind = "append"
	Aggregate StoreKind = "aggregate"
)

// Store is a queryable table with its change log.
type Store struct {
	Object
	Kind    StoreKind
	Key     []Text
	Version Text
	Valid   []Text  // none, or the fields with the first and the last day
	Fields  []Field // none for whatever its transfers produce
	// Replicated gives each node of a distributed warehouse all the rows.
	Replicated bool
}

// Transfer moves records from a source, a store or a view into a store.
type Transfer struct {
	Object
	Batch
	Standard bool // it is run by command or chain, and not in real time
	Direct   bool // it is not among a project's Transfers, but in one of its Views
	Once     bool // a source request is not delivered again after an undo
	From, To Text
	Filter   Text
	Lookups  []Lookup
	Rules    []Rule
	SQL      Text // in place of rules
	Checks   []Check
	GroupBy  []Text
	Errors   Errors
	// These are for real time. From a source, the thresholds that count are that one's.
	Request     Thresholds
	MaxAttempts int
}

// Batch has the settings of a standard transfer.
type Batch struct {
	Full, Replace    bool
	RequestByRequest bool
	ManualActivation bool
	ManualStatus     bool
	RedOnWarning     bool
	PackageSize      int64 // records
	Parallel         int
	Variables        []Variable
}

// Variable is a value that is computed when a request starts. Expressions read it as $name.
type Variable struct {
	Name string
	SQL  Text
}

// Lookup finds a row of a store by its key.
type Lookup struct {
	Name          string
	At            Place
	Store         Text
	Key           []LookupKey
	Day           Text // from at: the SQL that gives the day in a time-dependent store
	IgnoreMissing bool
}

// LookupKey gives the value for one key field of a looked-up store.
type LookupKey struct {
	Field string
	SQL   Text
}

// Aggregation is how a record's value combines with the stored one.
type Aggregation string

// The aggregations.
const (
	Overwrite Aggregation = "overwrite"
	Sum       Aggregation = "sum"
	Min       Aggregation = "min"
	Max       Aggregation = "max"
)

// Rule computes one field of the store.
type Rule struct {
	Field       string
	SQL         Text // an empty Value leaves the field out
	Aggregation Aggregation
}

// Check is a condition that records have to meet.
type Check struct {
	Name string
	SQL  Text
	Warn bool // only counts the records that miss it
}

// ErrorMode says what becomes of the valid records when some fail.
type ErrorMode string

// The error modes.
const (
	Load ErrorMode = "load"
	Hold ErrorMode = "hold"
	Stop ErrorMode = "stop"
)

// NoLimit is the value of Errors.Max that allows any number of failures.
const NoLimit = -1

// Errors is how a transfer uses its error stack.
type Errors struct {
	Mode      ErrorMode
	Max       int64
	Supersede bool
}

// View is a query over stores and other views: SQL, or a union. That of a direct transfer reads a database.
type View struct {
	Object
	SQL    Text
	Union  []Text
	Key    []Text // of a union: where stores share a key, the first wins
	Direct *Transfer
}
