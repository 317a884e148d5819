package database

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"freshet/internal/problem"
)

// trickle gives a row every half minute, and then hangs.
type trickle struct{ session }

func (trickle) rows(ctx context.Context, _ string, _ []string, _ []Selected, visit func([][]byte) error) error {
	for range 5 {
		time.Sleep(30 * time.Second)
		_ = visit([][]byte{nil}) // texts takes all
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestOnlySilenceEndsAStatement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows, err := (&Conn{dialect: &postgresDialect, session: trickle{}}).texts(t.Context(), "select")
		if len(rows) != 5 || problem.KindOf(err) != problem.Unavailable || !strings.Contains(err.Error(), "has sent nothing for 1m") {
			t.Errorf("got %d rows and %v", len(rows), err)
		}
	})
}
