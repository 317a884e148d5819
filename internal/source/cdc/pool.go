package cdc

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/puddle/v2"

	"freshet/internal/source/postgres"
)

// poolSize is the most connections that copies take.
const poolSize = 4

type pool struct{ *puddle.Pool[*pgx.Conn] }

func newPool(connect func(context.Context) (*pgx.Conn, error)) pool {
	p, _ := puddle.NewPool(&puddle.Config[*pgx.Conn]{ // it fails only without a size
		Constructor: connect,
		Destructor:  postgres.Close,
		MaxSize:     poolSize,
	})
	return pool{p}
}

// with lends out a connection. After an error it may be in a transaction, so it is not used again.
func (p pool) with(ctx context.Context, use func(*pgx.Conn) error) error {
	lent, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	if err = use(lent.Value()); err != nil {
		lent.Destroy()
	} else {
		lent.Release()
	}
	return err
}
