package database

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
	"freshet/internal/sqltext"
)

var sqliteDialect = dialect{
	connect: connectSQLite, blame: blameSQLite, loose: true,
	// In double quotes, the name of a column that has gone would be taken for a text.
	quote: mysqlDialect.quote,
	// The plus hides the declared type, by which the driver would make 0001-01-01 of a bad date and true of a 2.
	value: func(name string, _ project.Column) string { return "+" + name },
	// Times are text in several notations, and with any offset. The first part lets an index narrow them down. The last is
	// for values that are no times at all.
	since: func(name string, _ project.Column, earliest time.Time) string {
		const largestOffset = 15 * time.Hour // that SQLite takes
		return name + " >= " + sqltext.String(earliest.Add(-largestOffset).Format("2006-01-02 15")) +
			" and coalesce(julianday(" + name + ") >= julianday('" + earliest.Format(secondLayout) + "'), true) or " + name + " <= ''"
	},
	tables: `select '', name, 1 from pragma_table_list where schema = 'main' and type = 'table' and name not like 'sqlite\_%' escape '\' order by name`,
	key:    "select name from pragma_table_info(?2, coalesce(nullif(?1, ''), 'main')) where pk > 0 order by pk",
}

// SQLitePath gives the file that a URL names, if it names one.
func SQLitePath(address string) (path string, ok bool) {
	path, ok = strings.CutPrefix(address, "sqlite:")
	return strings.TrimPrefix(path, "//"), ok
}

func connectSQLite(ctx context.Context, address, dir string) (session, error) {
	path, _ := SQLitePath(address)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = os.Stat(path) // SQLite would not say which file, or what is wrong with it
	}
	if err != nil {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "mode=ro&_query_only=true&_busy_timeout=10000&_mutex=no"}
	db, err := sql.Open("sqlite3", file.String())
	if err != nil {
		return nil, err
	}
	return (&driverSession{typeOf: sqliteType}).start(ctx, db, "select unixepoch('now', 'localtime') - unixepoch('now')")
}

func blameSQLite(err error) (fault, string) {
	switch refused, ok := errors.AsType[sqlite3.Error](err); {
	case !ok || refused.Code != sqlite3.ErrError:
		return passing, err.Error()
	case strings.HasPrefix(err.Error(), "no such table"):
		return missing, err.Error()
	default:
		return wrong, err.Error()
	}
}

var sqliteDecimal = regexp.MustCompile(`^(?:decimal|numeric)\s*(\(.*\))$`)

// sqliteType goes by SQLite's own rules where they leave no doubt, and leaves the other types to fitSQLite.
func sqliteType(declared string, _, _ int64) project.Column {
	declared = strings.ToLower(declared)
	has := func(part string) bool { return strings.Contains(declared, part) }
	if match := sqliteDecimal.FindStringSubmatch(declared); match != nil {
		t, _ := record.ParseType("decimal" + match[1]) // one that is too wide gives none
		return project.Column{Type: t}
	}
	switch {
	case has("int") && !has("point") && !has("interval"):
		return typed(record.BigInt)
	case has("real") || has("floa") || has("double"):
		return typed(record.Double)
	case has("bool"):
		return typed(record.Boolean)
	default:
		return project.Column{}
	}
}

func fitSQLite(column *project.Column, e evidence) {
	declared := strings.ToLower(column.Native)
	has := func(part string) bool { return strings.Contains(declared, part) }
	isTime, isEmpty := has("date") || has("timestamp"), len(e.classes) == 0
	moment := record.Type{Kind: record.Timestamp}
	if e.zoned || has("tz") || has("with time zone") {
		moment.Kind = record.TimestampTZ
	} else if !e.hasClock && (declared == "date" || !isTime && !isEmpty) {
		moment.Kind = record.Date
	}
	switch {
	case e.classes["blob"] && !has("char") && !has("text") || isEmpty && has("blob"):
		column.Type.Kind = record.Bytes
	case (has("dec") || has("numeric") || has("money")) && !e.classes["text"] && e.scale <= 10:
		column.Type = source.Decimal(e.digits, e.scale)
	case e.classes["real"] && !e.classes["text"]:
		column.Type.Kind = record.Double
	case e.classes["integer"] && !e.classes["text"]:
		column.Type.Kind = record.BigInt
	case isTime:
		column.Moment = moment
		fitMoment(column, e)
	case declared == "time" && !e.fine:
		column.Type.Kind = record.Time
	case declared == "json":
		column.Type.Kind = record.JSON
	default:
		if column.Type.Kind = record.Text; !e.notTime {
			column.Moment = moment
		}
	}
}
