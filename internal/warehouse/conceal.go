package warehouse

import (
	"context"
	"errors"
)

// Concealing passes the engine's errors through conceal. They quote constants of the SQL, which may be secrets.
func Concealing(engine Engine, conceal func(message string) string) Engine {
	return concealingEngine{engine, conceal}
}

type concealer func(message string) string

func (conceal concealer) in(err error) error {
	if err == nil {
		return nil
	}
	if rejected, ok := errors.AsType[*SQLError](err); ok {
		rejected.Message = conceal(rejected.Message)
	}
	if text := conceal(err.Error()); text != err.Error() {
		return concealedError{err, text}
	}
	return err
}

type concealedError struct {
	cause error
	text  string
}

func (e concealedError) Error() string { return e.text }
func (e concealedError) Unwrap() error { return e.cause }

type concealingEngine struct {
	Engine
	conceal concealer
}

func (e concealingEngine) Write(ctx context.Context, stores []string, work func(Tx) error) error {
	return e.conceal.in(e.Engine.Write(ctx, stores, func(tx Tx) error { return work(concealingTx{tx, e.conceal}) }))
}

func (e concealingEngine) Define(ctx context.Context, work func(Tx) error) error {
	return e.conceal.in(e.Engine.Define(ctx, func(tx Tx) error { return work(concealingTx{tx, e.conceal}) }))
}

func (e concealingEngine) Describe(ctx context.Context, query string) ([]Column, error) {
	columns, err := e.Engine.Describe(ctx, query)
	return columns, e.conceal.in(err)
}

func (e concealingEngine) Parameters(ctx context.Context, query string) ([]Column, error) {
	types, err := e.Engine.Parameters(ctx, query)
	return types, e.conceal.in(err)
}

func (e concealingEngine) Inspect(ctx context.Context, query string) ([]Relation, error) {
	relations, err := e.Engine.Inspect(ctx, query)
	return relations, e.conceal.in(err)
}

func (e concealingEngine) Blame(err error) error { return e.conceal.in(e.Engine.Blame(err)) }

// concealingTx covers the errors that a transaction outlives, and whose words go onto error stacks.
type concealingTx struct {
	Tx
	conceal concealer
}

func (tx concealingTx) Compute(ctx context.Context, table, query string) (int64, error) {
	rows, err := tx.Tx.Compute(ctx, table, query)
	return rows, tx.conceal.in(err)
}

func (tx concealingTx) Extend(ctx context.Context, table, query string) (int64, error) {
	rows, err := tx.Tx.Extend(ctx, table, query)
	return rows, tx.conceal.in(err)
}
