package pgwire

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/internal/lifecycle"
	"freshet/internal/plan"
	"freshet/internal/problem"
	"freshet/internal/warehouse"
)

// failure is an error with its SQLSTATE.
type failure struct {
	state, message string
	fatal          bool // it ends the session
}

func (f *failure) Error() string { return f.message }

func fail(state, format string, args ...any) error {
	return &failure{state: state, message: fmt.Sprintf(format, args...)}
}

func fatal(state, format string, args ...any) error {
	return &failure{state, fmt.Sprintf(format, args...), true}
}

var (
	errCancelled = fail("57014", "canceling statement due to user request")
	errTimeout   = fail("57014", "canceling statement due to statement timeout")
	errStopping  = fatal("57P01", "the server is stopping")
	errAborted   = fail("25P02", "current transaction is aborted, commands ignored until end of transaction block")
	// Drivers know these words, and prepare the statement again.
	errReshaped = fail("0A000", "cached plan must not change result type")
)

var states = map[problem.Kind]string{
	problem.Internal: "XX000", problem.Invalid: "42000", problem.Forbidden: "42501", problem.NotFound: "42704",
	problem.Conflict: "55000", problem.TooLarge: "54000", problem.Unsupported: "0A000", problem.Timeout: "57014",
	problem.Unavailable: "53000",
}

func responseTo(err error) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{Severity: "ERROR", Code: states[problem.KindOf(err)], Message: err.Error()}
	if own, ok := errors.AsType[*failure](err); ok {
		if response.Code = own.state; own.fatal {
			response.Severity = "FATAL"
		}
	} else if rejected, ok := errors.AsType[*warehouse.SQLError](err); ok {
		response.Code = cmp.Or(rejected.State, map[bool]string{true: "22000", false: "42000"}[rejected.Data])
	}
	switch {
	case errors.Is(err, plan.ErrUnknownRelation):
		response.Code = "42P01"
	case errors.Is(err, lifecycle.ErrInterrupted):
		response.Code = "40001" // which tells a client to try again
	case errors.Is(err, errReshaped):
		response.Routine = "RevalidateCachedQuery"
	case response.Code == "XX000":
		slog.Error("a SQL query failed", "error", err)
	}
	response.SeverityUnlocalized = response.Severity
	return response
}
