package warehouse

import "context"

type longReadKey struct{}

// ForLongRead marks the context of a Read that writers should not have to wait for, at the price of a longer log.
func ForLongRead(ctx context.Context) context.Context {
	return context.WithValue(ctx, longReadKey{}, true)
}

// IsLongRead reports whether a context has that mark.
func IsLongRead(ctx context.Context) bool { return ctx.Value(longReadKey{}) != nil }
