package warehouse

import (
	"context"

	"freshet/internal/control"
)

// Interposed has an engine's writes go through the context's interposer, if it has one.
func Interposed(ctx context.Context, engine Engine) Engine {
	if between := control.InterposerOf(ctx); between != nil {
		return interposedEngine{engine, between}
	}
	return engine
}

type interposedEngine struct {
	Engine
	between control.Interposer
}

func (e interposedEngine) Write(ctx context.Context, stores []string, work func(Tx) error) error {
	return e.interpose(func(work func(Tx) error) error { return e.Engine.Write(ctx, stores, work) }, work)
}

func (e interposedEngine) Define(ctx context.Context, work func(Tx) error) error {
	return e.interpose(func(work func(Tx) error) error { return e.Engine.Define(ctx, work) }, work)
}

func (e interposedEngine) interpose(write func(func(Tx) error) error, work func(Tx) error) error {
	return e.between(
		func(work func(control.Tx) error) error { return write(func(tx Tx) error { return work(tx) }) },
		func(tx control.Tx) error { return work(tx.(Tx)) })
}
