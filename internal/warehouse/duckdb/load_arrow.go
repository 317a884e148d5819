//go:build duckdb_arrow

package duckdb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/duckdb/duckdb-go/v2"

	"freshet/internal/record"
)

const mostViews = 512

// arrowViews has a view for each set of columns that was loaded. They are kept because registering one takes three
// statements, and cannot be done in a transaction that has written to the file.
type arrowViews map[string]*arrowView

func (views arrowViews) release() {
	for _, view := range views {
		view.unregister()
	}
}

func (t *transaction) loadValues(ctx context.Context, l load) error {
	view, err := t.view(l)
	if err != nil {
		return err
	} else if view == nil {
		return t.loadAsText(ctx, l)
	}
	if view.schema.NumFields() > len(l.filled) {
		l = l.withAllColumns() // a query has to read all of a view's columns, or DuckDB takes the wrong ones
	}
	for _, batch := range l.batches {
		view.waiting = append(view.waiting, batch.Arrow(l.filled))
	}
	defer func() { view.waiting, view.current = nil, nil }()
	return t.add(ctx, l.table, l.query("memory.main."+view.name, func(c record.Column) string { return c.Name }))
}

// prepare registers a view with all columns, which serves whichever of them a later load fills.
func (t *transaction) prepare(l load) error {
	_, err := t.view(l.withAllColumns())
	return err
}

func (l load) withAllColumns() load {
	l.filled = make([]int, len(l.columns))
	for i := range l.filled {
		l.filled[i] = i
	}
	return l
}

// view gives one that has the filled columns. It is nil if there is none, and it is too late to make one.
func (t *transaction) view(l load) (*arrowView, error) {
	key := l.viewKey()
	if view := t.in.views[key]; view != nil {
		return view, nil
	} else if err := t.endLoading(); err != nil {
		return nil, err
	} else if !t.begun {
		return t.in.register(key, record.NewBuilder(l.columns).Batch().Arrow(l.filled).Schema())
	}
	return t.in.views[l.withAllColumns().viewKey()], nil
}

func (l load) viewKey() string {
	var key strings.Builder
	for _, column := range l.filled {
		key.WriteString(l.columns[column].Name + " " + l.columns[column].Type.String() + ";")
	}
	return key.String()
}

func (in *instance) register(key string, schema *arrow.Schema) (*arrowView, error) {
	if len(in.views) >= mostViews {
		// Starting afresh is rare, and each view that is still in use costs only a millisecond to make again. Nothing
		// scans the old ones before they are replaced under their names.
		in.views.release()
		in.views = nil
	}
	if in.views == nil {
		in.views = arrowViews{}
	}
	view := &arrowView{name: fmt.Sprintf("batches%d", len(in.views)), schema: schema}
	if err := in.restore("use memory"); err != nil {
		return nil, err
	}
	err := in.writer.Raw(func(conn any) error {
		registry, err := duckdb.NewArrowFromConn(conn.(directConn).Conn)
		if err == nil {
			view.unregister, err = registry.RegisterView(view, view.name)
		}
		return err
	})
	if err == nil {
		in.views[key] = view
	}
	return view, errors.Join(err, in.restore("use warehouse"))
}

// arrowView is an array.RecordReader that can be filled again. DuckDB reads the batches in place. That is safe because
// Go's collector does not move them, and Arrow's C interface holds a handle on each until DuckDB releases it.
type arrowView struct {
	name       string
	schema     *arrow.Schema
	unregister func()
	waiting    []arrow.RecordBatch
	current    arrow.RecordBatch
}

func (v *arrowView) Next() bool {
	if len(v.waiting) == 0 {
		return false
	}
	v.current, v.waiting = v.waiting[0], v.waiting[1:]
	return true
}

func (v *arrowView) Schema() *arrow.Schema          { return v.schema }
func (v *arrowView) RecordBatch() arrow.RecordBatch { return v.current }
func (v *arrowView) Record() arrow.RecordBatch      { return v.current }
func (*arrowView) Err() error                       { return nil }
func (*arrowView) Retain()                          {}
func (*arrowView) Release()                         {}
