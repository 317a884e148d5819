package database

import (
	"context"
	"database/sql"
	"errors"
	"math/big"
	"slices"
	"strings"
	"time"

	hdb "github.com/SAP/go-hdb/driver"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/sqltext"
)

const hanaTable = "schema_name = coalesce(nullif(cast(? as nvarchar(256)), ''), current_schema) and table_name = ?"

var hanaDialect = dialect{
	connect: connectHANA, blame: blameHANA, quote: sqltext.Name, grant: grantSelect,
	value: func(name string, column project.Column) string {
		if column.Native == "STPOINT" || column.Native == "STGEOMETRY" {
			return name + ".ST_AsEWKT()"
		}
		return name
	},
	since: func(name string, _ project.Column, earliest time.Time) string {
		return name + " >= to_timestamp('" + earliest.Format(secondLayout) + "', 'YYYY-MM-DD HH24:MI:SS')"
	},
	clock: "select current_utctimestamp from dummy",
	user:  `select '"' || current_user || '"' from dummy`,
	tables: `select schema_name, table_name, 1 from sys.tables
		where schema_name = current_schema and is_temporary = 'FALSE' and is_user_defined_type = 'FALSE' order by table_name`,
	key:      "select column_name from sys.constraints where is_primary_key = 'TRUE' and " + hanaTable + " order by position",
	estimate: "select record_count from sys.m_tables where " + hanaTable,
}

func connectHANA(ctx context.Context, address, _ string) (session, error) {
	config, err := hdb.ParseDSNConfig(address)
	if err != nil { // it may quote the password
		return nil, errURL
	}
	config.FetchSize, config.EmptyDateAsNull = 4096, true
	connector, err := hdb.NewConfigConnector(config)
	if err != nil {
		return nil, errURL
	}
	s := &driverSession{typeOf: hanaType, writerFor: hanaWriter}
	return s.start(ctx, sql.OpenDB(connector), "select seconds_between(current_utctimestamp, current_timestamp) from dummy")
}

func blameHANA(err error) (fault, string) {
	// These are a lack of memory, rollbacks, a cancellation, a busy resource and a timeout.
	passingOnes := []int{4, 129, 131, 133, 139, 146, 613}
	switch refused, ok := errors.AsType[hdb.Error](err); {
	case !ok:
		return passing, err.Error()
	case refused.IsFatal() || slices.Contains(passingOnes, refused.Code()):
		return passing, refused.Text()
	case refused.Code() == 258:
		return denied, refused.Text()
	case refused.Code() == 259 || refused.Code() == 362:
		return missing, refused.Text()
	default:
		return wrong, refused.Text()
	}
}

// The driver calls types by the names that they have in the protocol.
var hanaKinds = map[string]record.Kind{
	"BOOLEAN": record.Boolean, "TINYINT": record.SmallInt, "SMALLINT": record.SmallInt, "INTEGER": record.Integer, "BIGINT": record.BigInt,
	"REAL": record.Double, "DOUBLE": record.Double, "DATE": record.Date, "DAYDATE": record.Date, "TIME": record.Time,
	"SECONDTIME": record.Time, "SECONDDATE": record.Timestamp, "TIMESTAMP": record.Timestamp,
	"BINARY": record.Bytes, "VARBINARY": record.Bytes, "BSTRING": record.Bytes, "BLOB": record.Bytes,
}

func isHANADecimal(native string) bool {
	return strings.Contains(native, "DECIMAL") || strings.HasPrefix(native, "FIXED")
}

func hanaType(native string, precision, scale int64) project.Column {
	switch {
	case isHANADecimal(native): // one with a floating point has the scale 32767
		return project.Column{Type: decimalOf(precision, scale)}
	case native == "LONGDATE":
		return fine(record.Timestamp)
	default:
		return typed(hanaKinds[native])
	}
}

func hanaWriter(column project.Column) writer {
	switch {
	case column.Native == "REAL":
		return writeSingle
	case isHANADecimal(column.Native):
		return writeHANADecimal
	default:
		return nil
	}
}

// decomposer is how database/sql knows a decimal.
type decomposer interface {
	Decompose(buf []byte) (form byte, negative bool, coefficient []byte, exponent int32)
}

func writeHANADecimal(to []byte, value any) ([]byte, error) {
	number, ok := value.(decomposer)
	if !ok {
		return nil, unreadable(value)
	}
	_, negative, coefficient, exponent := number.Decompose(nil)
	digits := new(big.Int).SetBytes(coefficient).String() + strings.Repeat("0", int(max(exponent, 0)))
	if negative {
		digits = "-" + digits
	}
	return record.AppendScaled(to, digits, int(max(-exponent, 0))), nil
}
