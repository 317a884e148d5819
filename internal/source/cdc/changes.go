package cdc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"freshet/internal/format"
	"freshet/internal/record"
	"freshet/internal/source/postgres"
)

// Inserts, updates and deletes are read in place. The library's parser allocates for every value.

var errDamaged = errors.New("the database has sent a change that cannot be read")

// tuple is a row as the log has it.
type tuple struct {
	values    [][]byte // nil for NULL
	unchanged []bool   // a large value that the log leaves out
}

// read gives what follows the tuple.
func (t *tuple) read(data []byte) ([]byte, error) {
	if t.values, t.unchanged = t.values[:0], t.unchanged[:0]; len(data) < 2 {
		return nil, errDamaged
	}
	count, data := binary.BigEndian.Uint16(data), data[2:]
	for range count {
		if len(data) == 0 {
			return nil, errDamaged
		}
		var value []byte
		kind := data[0]
		if data = data[1:]; kind == pglogrepl.TupleDataTypeText {
			if len(data) < 4 || uint64(len(data)-4) < uint64(binary.BigEndian.Uint32(data)) {
				return nil, errDamaged
			}
			end := 4 + binary.BigEndian.Uint32(data)
			value, data = data[4:end], data[end:]
		} else if kind != pglogrepl.TupleDataTypeNull && kind != pglogrepl.TupleDataTypeToast {
			return nil, errDamaged
		}
		t.values, t.unchanged = append(t.values, value), append(t.unchanged, kind == pglogrepl.TupleDataTypeToast)
	}
	return data, nil
}

// change is an insert, an update or a delete.
type change struct {
	kind     pglogrepl.MessageType
	old, new tuple // an update has an old one only if that is whole, or the key is large or has changed
}

func (c *change) read(kind pglogrepl.MessageType, data []byte, columns int) (err error) {
	c.kind, c.old.values, c.new.values = kind, c.old.values[:0], c.new.values[:0]
	take := func(into *tuple, marks string) bool {
		if len(data) == 0 || strings.IndexByte(marks, data[0]) < 0 {
			return false
		}
		data, err = into.read(data[1:])
		return err == nil && len(into.values) == columns
	}
	var sound bool
	switch kind {
	case pglogrepl.MessageTypeInsert:
		sound = take(&c.new, "N")
	case pglogrepl.MessageTypeDelete:
		sound = take(&c.old, "KO")
	default:
		sound = (bytes.HasPrefix(data, []byte("N")) || take(&c.old, "KO")) && take(&c.new, "N")
	}
	if !sound || len(data) > 0 {
		return errDamaged
	}
	return nil
}

// mapping turns the changes of a relation into one source's rows.
type mapping struct {
	columns []int         // by field; -1 for a column that is younger than the relation
	kinds   []record.Kind // see specialKinds
	fields  record.Fields
	key     []int  // the fields of the key
	inOld   []bool // by field: an old tuple has its value

	row    format.Row
	absent []bool
	oldKey [][]byte
	own    [][]byte // by field: room for values that are changed in converting them
}

func newMapping(t *table, r *pglogrepl.RelationMessage) *mapping {
	count := len(t.Spec.Fields)
	m := &mapping{
		fields: t.Schema.Fields, kinds: specialKinds(t.Spec), row: format.Row{Values: make([][]byte, count)},
		absent: make([]bool, count), oldKey: make([][]byte, len(t.Schema.Key)), own: make([][]byte, count+len(t.Schema.Key)),
	}
	for _, field := range t.Spec.Fields {
		i := slices.IndexFunc(r.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == field.From })
		m.columns = append(m.columns, i)
		m.inOld = append(m.inOld, t.Spec.Pull.Found.WholeImages || slices.Contains(t.Spec.Pull.Found.Key, field.From))
	}
	for _, field := range t.Schema.Key {
		m.key = append(m.key, t.Schema.Fields.Index(field.Name))
	}
	return m
}

// standard leaves the message as it is, which other sources may read too.
func (m *mapping) standard(value []byte, field, room int) []byte {
	if kind := m.kinds[field]; value != nil && kind != 0 {
		m.own[room] = append(m.own[room][:0], value...)
		return postgres.Standard(m.own[room], kind, m.fields[field].Type.Kind)
	}
	return value
}

func (m *mapping) rowOf(c *change) *format.Row {
	row, hasOld := &m.row, len(c.old.values) > 0
	row.Mode, row.Absent, row.OldKey = record.After, nil, nil
	if c.kind == pglogrepl.MessageTypeDelete {
		row.Mode = record.Delete
		clear(row.Values)
		for _, field := range m.key {
			row.Values[field] = m.standard(valueAt(&c.old, m.columns[field]), field, field)
		}
		return row
	}
	for field, column := range m.columns {
		value := valueAt(&c.new, column)
		if m.absent[field] = column >= 0 && c.new.unchanged[column]; m.absent[field] {
			if hasOld && m.inOld[field] && c.old.values[column] != nil {
				value, m.absent[field] = c.old.values[column], false
			} else {
				row.Absent = m.absent
			}
		}
		row.Values[field] = m.standard(value, field, field)
	}
	for i := 0; hasOld && i < len(m.key); i++ {
		field := m.key[i]
		if m.oldKey[i] = m.standard(valueAt(&c.old, m.columns[field]), field, len(m.columns)+i); !bytes.Equal(m.oldKey[i], row.Values[field]) {
			row.OldKey = m.oldKey
		}
	}
	return row
}

func valueAt(t *tuple, column int) []byte {
	if column < 0 {
		return nil
	}
	return t.values[column]
}

// takeChange adds a change to the backlogs of the sources that read its table.
func (s *session) takeChange(ctx context.Context, kind pglogrepl.MessageType, data []byte) error {
	if len(data) < 4 {
		return errDamaged
	}
	r := s.relations[binary.BigEndian.Uint32(data)]
	if r == nil {
		return errDamaged
	}
	if err := s.change.read(kind, data[4:], len(r.Columns)); err != nil {
		return err
	}
	for _, reader := range r.readers {
		if err := s.vouchFor(ctx, r, reader); err != nil {
			return err
		}
		if t := reader.table; t.wants(s.xid) && (kind == pglogrepl.MessageTypeInsert || t.takesUpdates()) {
			if err := t.backlog.add(ctx, reader.mapping.rowOf(&s.change)); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeTruncate makes a full load of what follows. What came before it, in a copy too, no longer matters.
func (s *session) takeTruncate(ctx context.Context, oids []uint32) error {
	for _, t := range s.tables {
		if t.wants(s.xid) && slices.Contains(oids, t.expected().Shape.OID) {
			if err := t.backlog.clear(ctx); err != nil {
				return err
			}
			t.backlog.whole = true
		}
	}
	return nil
}
