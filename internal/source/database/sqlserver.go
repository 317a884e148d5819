package database

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"freshet/internal/project"
	"freshet/internal/record"
)

const sqlserverTable = "object_id(concat(quotename(nullif(@p1, '')) + '.', quotename(@p2)))"

var sqlserverDialect = dialect{
	connect: connectSQLServer, blame: blameSQLServer, grant: grantSelect, top: true,
	quote: func(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" },
	value: func(name string, column project.Column) string {
		switch column.Native {
		case "UNIQUEIDENTIFIER": // its bytes come in an order of their own
			return "convert(char(36), " + name + ")"
		case "SQL_VARIANT":
			return "convert(nvarchar(max), " + name + ", 126)"
		case "HIERARCHYID", "GEOGRAPHY", "GEOMETRY":
			return name + ".ToString()"
		default:
			return name
		}
	},
	// Only with the T is the notation independent of the session's language. A datetime2 counts as UTC beside an offset.
	since: func(name string, _ project.Column, earliest time.Time) string {
		return name + " >= cast('" + earliest.Format("2006-01-02T15:04:05") + "' as datetime2)"
	},
	clock: "select sysutcdatetime()",
	user:  "select quotename(user_name())",
	tables: `select schema_name(schema_id), name, case when schema_id = schema_id() then 1 else 0 end from sys.tables
		where is_ms_shipped = 0 order by 3 desc, 1, 2`,
	key: `select col_name(c.object_id, c.column_id) from sys.indexes i
		join sys.index_columns c on c.object_id = i.object_id and c.index_id = i.index_id
		where i.is_primary_key = 1 and c.key_ordinal > 0 and i.object_id = ` + sqlserverTable + " order by c.key_ordinal",
	stamped:  "select name from sys.columns where columnproperty(object_id, name, 'GeneratedAlwaysType') = 1 and object_id = " + sqlserverTable,
	estimate: "select sum(rows) from sys.partitions where index_id < 2 and object_id = " + sqlserverTable,
}

func connectSQLServer(ctx context.Context, address, _ string) (session, error) {
	config, err := msdsn.Parse(address)
	if err != nil { // it may quote the password
		return nil, errURL
	}
	config.Encoding.Timezone = time.UTC // in any other, a time that the clocks skip would be moved
	s := &driverSession{typeOf: sqlserverType, writerFor: sqlserverWriter}
	return s.start(ctx, sql.OpenDB(mssql.NewConnectorConfig(config)), "select datepart(tzoffset, sysdatetimeoffset()) * 60",
		"set deadlock_priority low") // where it meets a writer, it is the poll that is tried again
}

func blameSQLServer(err error) (fault, string) {
	const worstOfStatements = 16 // the classes above are about resources and the server
	// These are a deadlock, a wait for a lock, and the ways in which Azure says to come back.
	passingOnes := []int32{1205, 1222, 4060, 10928, 10929, 40197, 40501, 40613}
	switch refused, ok := errors.AsType[mssql.Error](err); {
	case !ok:
		return passing, err.Error()
	case refused.Class > worstOfStatements || slices.Contains(passingOnes, refused.Number):
		return passing, refused.Message
	case refused.Number == 229 || refused.Number == 230:
		return denied, refused.Message
	case refused.Number == 208:
		return missing, refused.Message
	default:
		return wrong, refused.Message
	}
}

var sqlserverKinds = map[string]record.Kind{
	"BIT": record.Boolean, "TINYINT": record.SmallInt, "SMALLINT": record.SmallInt, "INT": record.Integer, "BIGINT": record.BigInt,
	"REAL": record.Double, "FLOAT": record.Double, "DATE": record.Date, "TIME": record.Time, "SMALLDATETIME": record.Timestamp,
	"DATETIME": record.Timestamp, "DATETIME2": record.Timestamp, "DATETIMEOFFSET": record.TimestampTZ,
	"UNIQUEIDENTIFIER": record.UUID, "BINARY": record.Bytes, "VARBINARY": record.Bytes, "IMAGE": record.Bytes,
}

func sqlserverType(native string, precision, scale int64) project.Column {
	const microseconds = 6
	switch {
	case native == "DECIMAL":
		return project.Column{Type: decimalOf(precision, scale)}
	case native == "MONEY" || native == "SMALLMONEY":
		return project.Column{Type: decimalOf(19, 4)}
	case scale > microseconds:
		return fine(sqlserverKinds[native])
	default:
		return typed(sqlserverKinds[native])
	}
}

func sqlserverWriter(column project.Column) writer {
	if column.Native == "REAL" {
		return writeSingle
	}
	return nil
}
