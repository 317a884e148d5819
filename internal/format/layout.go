// Package format turns bytes into records, and records back into what a sender would recognise.
package format

import (
	"cmp"
	"strings"
	"sync"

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

// Keys with a meaning of their own.
const (
	modeKey   = "_mode"
	oldKeyKey = "_old_key"
)

// Layout knows where a source's records have their values, and how to convert them. It is safe for concurrent use.
type Layout struct {
	schema   record.Schema
	columns  []record.Column
	limits   project.Limits
	secret   []byte
	partial  bool
	masks    masks
	places   places
	headings map[string]string // the paths that a column's name can mean, by their loose form
	files    *project.Files    // nil unless the records come in files
	decoders sync.Pool

	// The slots are the fields, the fields of the old key, and the three that are named here.
	slots                            []slot
	modeSlot, letterSlot, oldKeySlot int
	slotByName                       map[string]int // in lower case
	slotByID                         map[int]int    // of the fields
	keySlots                         []int
}

// slot is one value that a record may have. The slots of fields and of the old key are in the order of their columns.
type slot struct {
	name, path string
	kind       record.Kind
	notation   record.Notation
	standard   record.Notation // the same without the sender's pattern
	masking    project.Masking
	absentMark string
	key        bool
	required   bool
	negated    bool
}

// NewLayout prepares the reading of a source's records; schema.Fields[i] is source.Fields[i]. For records that come
// from a store, source is nil.
func NewLayout(source *project.Source, schema record.Schema, settings Settings) *Layout {
	if source == nil {
		source = &project.Source{}
		for _, field := range schema.Fields {
			source.Fields = append(source.Fields, project.Field{Name: field.Name, From: field.Name})
		}
	}
	l := &Layout{
		schema: schema, columns: schema.Columns(), limits: settings.Project.Limits, secret: settings.Secret,
		partial: source.Partial, masks: newMasks(source), files: source.Files,
		slotByName: map[string]int{}, slotByID: map[int]int{},
	}
	l.decoders.New = func() any { return newDecoder(l) }
	for i, field := range source.Fields {
		key := project.Lists(source.Key, field.Name)
		l.slotByID[schema.Fields[i].ID] = l.add(slot{
			name: field.Name, path: cmp.Or(field.From, field.Name), kind: schema.Fields[i].Type.Kind,
			notation:   record.Notation{Pattern: field.Pattern, Alpha: field.Alpha, Zone: settings.Project.Timezone},
			standard:   record.Notation{Alpha: field.Alpha, Zone: settings.Project.Timezone},
			absentMark: schema.Fields[i].AbsentMark(),
			key:        key, required: key || field.Required, negated: source.Negates(field),
		})
	}
	for _, field := range schema.Key {
		l.keySlots = append(l.keySlots, l.slotByID[field.ID])
		old := l.slots[l.slotByID[field.ID]]
		old.name = oldKeyKey + "." + old.name
		old.path, old.key, old.required = old.name, true, true
		l.add(old)
	}
	l.modeSlot = l.add(slot{name: modeKey, path: modeKey})
	l.letterSlot = l.add(slot{name: source.ModeField, path: source.Path(source.ModeField)})
	if len(schema.Key) == 0 {
		l.oldKeySlot = l.add(slot{})
	} else {
		l.oldKeySlot = l.add(slot{name: oldKeyKey, path: oldKeyKey})
	}
	l.places, l.headings = newPlaces(l.slots), newHeadings(l.slots, l.masks)
	return l
}

// add gives the number of a new slot. One without a name is never filled.
func (l *Layout) add(s slot) int {
	s.masking = l.masks.at(s.path)
	name := strings.ToLower(s.name)
	if _, taken := l.slotByName[name]; !taken && name != "" {
		l.slotByName[name] = len(l.slots)
	}
	l.slots = append(l.slots, s)
	return len(l.slots) - 1
}

// Schema is the schema of the rows that the layout produces.
func (l *Layout) Schema() record.Schema { return l.schema }
