package control

import "context"

// Interposer stands between Freshet and the transactions of a database. It is to call write with work, or with
// something that calls work. The simulation (test/simulation) fails commits that way.
type Interposer func(write func(work func(Tx) error) error, work func(Tx) error) error

type interposerKey struct{}

// WithInterposer gives a context for opening a project, all of whose writes then go through an interposer.
func WithInterposer(ctx context.Context, between Interposer) context.Context {
	return context.WithValue(ctx, interposerKey{}, between)
}

// InterposerOf gives nil unless the context has one.
func InterposerOf(ctx context.Context) Interposer {
	between, _ := ctx.Value(interposerKey{}).(Interposer)
	return between
}
