package database

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"freshet/internal/project"
	"freshet/internal/record"
)

const mysqlTable = "table_schema = coalesce(nullif(?, ''), database()) and table_name = ?"

var mysqlDialect = dialect{
	connect: connectMySQL, blame: blameMySQL, grant: grantSelect,
	quote: func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" },
	value: func(name string, column project.Column) string {
		switch column.Native {
		case "FLOAT":
			return name + " + 0e0" // as it is, it comes rounded to six digits
		case "BIT":
			return "cast(" + name + " as unsigned)"
		default:
			return name
		}
	},
	since: func(name string, _ project.Column, earliest time.Time) string {
		return name + " >= '" + earliest.Format(secondLayout) + "' or " + name + " = 0" // a zero date is NULL here
	},
	clock: "select utc_timestamp(6)",
	user:  "select concat(quote(substring_index(current_user(), '@', 1)), '@', quote(substring_index(current_user(), '@', -1)))",
	tables: `select table_schema, table_name, coalesce(table_schema = database(), 0) from information_schema.tables
		where table_type in ('BASE TABLE', 'SYSTEM VERSIONED') and (table_schema = database() or
			database() is null and table_schema not in ('mysql', 'sys', 'performance_schema', 'information_schema'))
		order by 1, 2`,
	key: "select column_name from information_schema.statistics where index_name = 'PRIMARY' and " + mysqlTable + " order by seq_in_index",
	stamped: "select column_name from information_schema.columns where " + mysqlTable + `
		and lower(extra) like '%on update current_timestamp%' and lower(column_default) like 'current_timestamp%' order by ordinal_position`,
	estimate: "select table_rows from information_schema.tables where " + mysqlTable,
}

func connectMySQL(ctx context.Context, address, _ string) (session, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errURL
	}
	// The driver has a notation of its own, in which the settings are those of a URL.
	settings := parsed.Query()
	network, host := "tcp", parsed.Host
	if settings.Has("socket") {
		network, host = "unix", settings.Get("socket")
	} else if !settings.Has("tls") {
		settings.Set("tls", "preferred")
	}
	settings.Del("socket")
	settings.Set("charset", "utf8mb4")
	config, err := mysql.ParseDSN(network + "(" + host + ")/?" + settings.Encode())
	if err != nil {
		return nil, errURL
	}
	config.User, config.DBName = parsed.User.Username(), strings.TrimPrefix(parsed.Path, "/")
	config.Passwd, _ = parsed.User.Password()
	config.Timeout, config.Logger = cmp.Or(config.Timeout, connectPatience), &mysql.NopLogger{}
	config.ParseTime, config.MultiStatements, config.AllowAllFiles = false, false, false
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil { // such a column can hold a 2
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	s := &driverSession{typeOf: mysqlType, writerFor: mysqlWriter}
	return s.start(ctx, sql.OpenDB(connector), "select timestampdiff(second, utc_timestamp(), now())",
		"set time_zone = '+00:00', sql_select_limit = 18446744073709551615, net_write_timeout = 3600, autocommit = 1",
		"set session transaction isolation level read committed, read only")
}

func blameMySQL(err error) (fault, string) {
	// These say that the server is busy, or ends the statement or the session.
	passingOnes := []uint16{1040, 1053, 1152, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1226, 1317, 1412, 1927, 4031}
	switch refused, ok := errors.AsType[*mysql.MySQLError](err); {
	case !ok:
		return passing, err.Error()
	case slices.Contains(passingOnes, refused.Number):
		return passing, refused.Message
	case refused.Number == 1044 || refused.Number == 1142 || refused.Number == 1143:
		return denied, refused.Message
	case refused.Number == 1049 || refused.Number == 1146:
		return missing, refused.Message
	default:
		return wrong, refused.Message
	}
}

var mysqlKinds = map[string]record.Kind{
	"TINYINT": record.SmallInt, "UNSIGNED TINYINT": record.SmallInt, "SMALLINT": record.SmallInt, "YEAR": record.SmallInt,
	"UNSIGNED SMALLINT": record.Integer, "MEDIUMINT": record.Integer, "UNSIGNED MEDIUMINT": record.Integer, "INT": record.Integer,
	"UNSIGNED INT": record.BigInt, "BIGINT": record.BigInt, "BIT": record.BigInt, "FLOAT": record.Double, "DOUBLE": record.Double,
	"DATE": record.Date, "TIME": record.Time, "DATETIME": record.Timestamp, "TIMESTAMP": record.TimestampTZ, "JSON": record.JSON,
	"BINARY": record.Bytes, "VARBINARY": record.Bytes, "TINYBLOB": record.Bytes, "BLOB": record.Bytes, "MEDIUMBLOB": record.Bytes,
	"LONGBLOB": record.Bytes, "GEOMETRY": record.Bytes, "VECTOR": record.Bytes,
}

func mysqlType(native string, precision, scale int64) project.Column {
	switch native {
	case "DECIMAL":
		return project.Column{Type: decimalOf(precision, scale)}
	case "UNSIGNED BIGINT":
		return project.Column{Type: decimalOf(20, 0)}
	default:
		return typed(mysqlKinds[native])
	}
}

func mysqlWriter(column project.Column) writer {
	zone := ""
	switch column.Type.Kind {
	case record.Date, record.Timestamp:
	case record.TimestampTZ:
		zone = "Z"
	default:
		if column.Native == "FLOAT" {
			return writeSingle
		}
		return nil
	}
	return func(to []byte, value any) ([]byte, error) {
		text, ok := value.([]byte)
		if !ok {
			return nil, unreadable(value)
		} else if len(bytes.Trim(text, "0-: .")) == 0 {
			return nil, nil
		}
		return append(append(to, text...), zone...), nil
	}
}
