//go:build !duckdb_arrow

package duckdb

import "context"

// arrowViews is empty, since the driver has no Arrow interface without the build tag.
type arrowViews struct{}

func (*arrowViews) release() {}

func (t *transaction) loadValues(ctx context.Context, l load) error { return t.loadAsText(ctx, l) }

func (*transaction) prepare(load) error { return nil }
