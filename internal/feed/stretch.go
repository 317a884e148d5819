package feed

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-faster/jx"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/store"
	"freshet/internal/warehouse"
)

// rowColumn names the rows of an append store, which has no key.
const rowColumn = "_row"

// Columns lists what a store's records have beside _mode and _seq, and the names of those that tell its rows apart.
func Columns(s *store.Store) (columns, key []record.Column) {
	named := func(fields record.Fields) (columns []record.Column) {
		for _, field := range fields {
			columns = append(columns, record.Column{Name: field.Name, Type: field.Type})
		}
		return columns
	}
	if s.IsAppend() {
		columns = []record.Column{{Name: rowColumn, Type: record.Type{Kind: record.Text}}}
		return slices.Concat(columns, named(s.Fields)), columns
	}
	return named(s.Fields), named(s.RowKey())
}

// query is what the statements in feed.sql are written in terms of.
type query struct {
	*store.Store
	warehouse.Dialect
	stretch
	Size     int64
	Erasures []erasure // that concern the subscriber
}

// Typed gives the Identity from a table of erased keys, which has the types of its day.
func (q query) Typed() []string {
	if q.IsAppend() {
		return q.Identity()
	}
	return q.RowKey().Map(func(f record.Field) string { return q.Cast(f.Column(), f.Type) + " as " + f.Column() })
}

// Others is the fields outside the Identity.
func (q query) Others() record.Fields {
	return slices.DeleteFunc(slices.Clone(q.Fields), func(f record.Field) bool { return slices.Contains(q.Identity(), f.Column()) })
}

// Named is the condition that the version s has its key in a table of erased keys.
func (q query) Named(e erasure) string {
	return q.Among(q.Dialect, "(select * from "+e.Table()+" where "+e.Had()+")")
}

// cut gives the stretch after a position that is at the end of one.
func (r *reading) cut(ctx context.Context, p *position) (stretch, error) {
	next := stretch{Range: store.Range{After: p.reached(), UpTo: r.state.LastActivation}, Cut: r.state.LastActivation}
	statement := "end of changes"
	if p.inFirstRead() {
		next.Range, next.First, next.Start = store.Range{After: p.UpTo, UpTo: p.Start}, true, p.Start
		statement = "end of rows"
	}
	if next.Len() == 1 || next.First && p.left <= r.Stretch {
		return next, nil
	}
	q := query{Store: r.Store, stretch: next, Size: r.Stretch}
	_, err := control.Select(r.from, statements.Render(statement, q)).Find(ctx, &next.UpTo)
	return next, err
}

// spoolOf reads a stretch, unless the subscriber's seat has it.
func (r *reading) spoolOf(ctx context.Context, of stretch) (*spool, error) {
	columns, key := Columns(r.Store)
	shape := fmt.Sprint(columns, r.Zone, r.who.id)
	if kept := r.seat.spool; kept != nil && kept.stretch == of && kept.shape == shape {
		erased, err := false, error(nil)
		if kept.checked < r.state.LastActivation && r.db.IsShared() { // by another server
			erased, err = r.Store.HasErasedAfter(ctx, r.from, kept.checked)
		}
		if err != nil {
			return nil, err
		} else if !erased {
			kept.checked = r.state.LastActivation
			return kept, nil
		}
	}
	r.seat.keep(nil)
	erasures, err := erasuresOf(ctx, r.from, r.who)
	if err != nil {
		return nil, err
	}
	text := record.Type{Kind: record.Text}
	types := []record.Type{text, text}
	names, inKey := make([]string, len(columns)), make([]bool, len(columns))
	var to jx.Encoder
	for i, column := range columns {
		to.Reset()
		to.Str(column.Name)
		types, names[i], inKey[i] = append(types, column.Type), ","+to.String()+":", slices.Contains(key, column)
	}
	made := &spool{stretch: of, shape: shape, checked: r.state.LastActivation, dir: r.spoolDir}
	sql := statements.Render("records", query{Store: r.Store, Dialect: r.engine.Dialect(), stretch: of, Erasures: erasures})
	err = warehouse.StreamValues(ctx, r.from, sql, types, func(values []record.Value) error {
		mode, activation, values := values[0].Text, values[1].Text, values[2:]
		if mode == "" {
			return made.add(nil)
		}
		to.Reset()
		to.RawStr(`{"_mode":"`)
		to.RawStr(mode)
		to.RawStr(`","_seq":`)
		to.RawStr(activation)
		for i, value := range values {
			if inKey[i] || mode != "delete" {
				to.RawStr(names[i])
				value.InZone(columns[i].Type, r.Zone).EncodeJSON(&to, columns[i].Type)
			}
		}
		to.RawStr("}")
		return made.add(to.Bytes())
	})
	if err != nil {
		made.close()
		return nil, err
	}
	r.seat.keep(made)
	return made, nil
}
