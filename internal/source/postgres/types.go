package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/sqltext"
)

var kinds = map[uint32]record.Kind{
	pgtype.BoolOID: record.Boolean, pgtype.Int2OID: record.SmallInt, pgtype.Int4OID: record.Integer, pgtype.Int8OID: record.BigInt,
	pgtype.OIDOID: record.BigInt, pgtype.Float4OID: record.Double, pgtype.Float8OID: record.Double,
	pgtype.DateOID: record.Date, pgtype.TimeOID: record.Time, pgtype.TimestampOID: record.Timestamp,
	pgtype.TimestamptzOID: record.TimestampTZ, pgtype.UUIDOID: record.UUID, pgtype.JSONOID: record.JSON, pgtype.JSONBOID: record.JSON,
	pgtype.ByteaOID: record.Bytes,
}

// TypeOf gives the type of a field for one of PostgreSQL's that is no domain. What has no counterpart is text, as
// PostgreSQL writes it. A numeric that may have more digits than a decimal gives the zero Type: see FitNumeric.
func TypeOf(oid uint32, modifier int32) record.Type {
	if oid != pgtype.NumericOID {
		return record.Type{Kind: cmp.Or(kinds[oid], record.Text)}
	}
	const header = 4
	precision, scale := int(modifier-header)>>16, int(int16((modifier-header)<<5)>>5) // the scale has 11 bits, and a sign
	if precision = max(precision, scale) + max(-scale, 0); modifier < header || precision > record.MaxPrecision {
		return record.Type{}
	}
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: max(scale, 0)}
}

// FitNumeric chooses the type for a numeric column of any size, by its first values. The relation is SQL.
func FitNumeric(ctx context.Context, conn *pgx.Conn, relation, column string) (record.Type, error) {
	const query = `select coalesce(max(scale(trim_scale(v))), 0), coalesce(max(length(trunc(abs(v))::text)), 0)
		from (select %s::numeric as v from %s r limit 10000) sample`
	var scale, digits int
	err := conn.QueryRow(ctx, fmt.Sprintf(query, sqltext.Name(column), relation)).Scan(&scale, &digits)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == InsufficientPrivilege {
		err = nil // check says so
	}
	return source.Decimal(digits, scale), Explain(err)
}

// InsufficientPrivilege is the code of that error.
const InsufficientPrivilege = "42501"

// Standard gives PostgreSQL's text for a value as a format.Row has it for a field of some kind. It may overwrite the text.
func Standard(text []byte, column, field record.Kind) []byte {
	switch {
	case column == record.Boolean && string(text) == "t":
		return []byte("true")
	case column == record.Boolean && string(text) == "f":
		return []byte("false")
	case column == record.Bytes && field == record.Bytes && bytes.HasPrefix(text, []byte(`\x`)):
		decoded, _ := hex.Decode(text, text[2:]) // the server has written it
		return text[:decoded]
	default:
		return text
	}
}
