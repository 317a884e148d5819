// Package database reads the tables and queries of any database that a connection can name, with a file for each kind.
// Values come as a format.Row has them.
package database

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source"
)

// dialect is all that differs between the databases.
type dialect struct {
	connect func(ctx context.Context, url, dir string) (session, error)
	// blame says whose fault an error is, and gives the database's words for it.
	blame func(error) (fault, string)
	quote func(name string) string
	// value selects a column in a form that its driver does not alter. It is nil if the name does that.
	value func(name string, column project.Column) string
	// since is a condition that holds at least for the times from one on. It gets that in UTC, and without a zone.
	since func(name string, column project.Column, earliest time.Time) string
	top   bool // rows are limited by TOP, and not by LIMIT
	// loose is true if a column can hold values of any type, so that its type has to be told from them.
	loose bool
	// grant is the statement that lets a user read a table. It is nil if no error is blamed on a privilege.
	grant func(table, schema, user string) string

	// These are queries. An empty one gives no rows. Those about one table take its schema, which may be empty for the
	// default one, and its name.
	clock    string // the time in UTC; see Conn.Now
	ownClock string // if clock can stand behind it
	user     string // as a grant names it
	tables   string // schema, name, and 1 if the schema is the default one
	key      string // the columns of one table's primary key, in order
	stamped  string // its columns that the database itself sets to the time of each insert and update
	estimate string // of its rows
}

var dialects = map[string]*dialect{
	"postgres": &postgresDialect, "postgresql": &postgresDialect, "mysql": &mysqlDialect, "mariadb": &mysqlDialect,
	"sqlite": &sqliteDialect, "sqlserver": &sqlserverDialect, "hdb": &hanaDialect,
}

// session is a driver's connection.
type session interface {
	// columns describes a query that gives no rows. Types that the values have to decide are left zero.
	columns(ctx context.Context, query string) ([]project.Column, error)
	// rows runs a query. Unless selected describes its columns, they have to be text or numbers.
	rows(ctx context.Context, query string, args []string, selected []Selected, visit func([][]byte) error) error
	// offset is how far the database's own time zone is ahead of UTC.
	offset() time.Duration
	ping(ctx context.Context) error
	close()
}

// Selected is a column that is read for a field of some kind. Without a name it is NULL.
type Selected struct {
	project.Column
	For record.Kind
}

// Conn is a connection, for one goroutine at a time.
type Conn struct {
	*dialect
	session  session
	password string
	openedAt time.Time
	silence  silence
}

const connectPatience = 15 * time.Second

var errURL = &source.Blocked{
	Cause:  "its url is not one like SCHEME://USER:PASSWORD@HOST:PORT/DATABASE, or has a setting that is not valid",
	Remedy: "write characters such as @, / and # in a password as %40, %2F and %23",
}

// Connect opens a connection. A relative path in its URL starts at dir.
func Connect(ctx context.Context, address, dir string) (*Conn, error) {
	scheme, _, _ := strings.Cut(address, ":")
	c := &Conn{dialect: dialects[scheme], openedAt: time.Now()}
	if c.dialect == nil {
		return nil, errURL
	}
	// Where a password ends the host early, its first part would be taken for the port and be shown.
	if parsed, err := url.Parse(address); err == nil && scheme != "sqlite" {
		settings, _, _ := strings.Cut(parsed.RawQuery, "=")
		if strings.Contains(parsed.EscapedPath()+settings+parsed.Fragment, "@") {
			return nil, errURL
		}
		if c.password, _ = parsed.User.Password(); c.password == "" {
			c.password = parsed.Query().Get("password")
		}
	}
	limited, cancel := context.WithTimeout(ctx, 2*connectPatience)
	defer cancel()
	var err error
	c.session, err = c.connect(limited, address, dir)
	switch _, blocked := errors.AsType[*source.Blocked](err); {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case blocked || problem.KindOf(err) != problem.Internal:
		return nil, err
	default:
		_, words := c.blame(err)
		return nil, problem.New(problem.Unavailable, "connecting to the database: %s", c.conceal(words))
	}
}

// Close ends the connection.
func (c *Conn) Close() { c.session.close() }

// fault is what an error of a driver comes down to.
type fault int

const (
	passing fault = iota // the connection or the server's state
	wrong                // the statement, or the values that it met
	missing              // its table
	denied               // a privilege
)

// refusal is an error that the same statement would cause again.
type refusal struct {
	fault fault
	words string
}

func (r *refusal) Error() string { return "the database says: " + r.words }

func (c *Conn) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	fault, words := c.blame(err)
	if _, ok := errors.AsType[*unreadableError](err); ok {
		return problem.New(problem.Unsupported, "%w", err)
	} else if fault == passing {
		return problem.New(problem.Unavailable, "reading the database failed: %s", c.conceal(words))
	}
	return problem.New(problem.Conflict, "%w", &refusal{fault, c.conceal(words)})
}

// conceal leaves a short password alone, which would match by chance, and be given away by the gaps.
func (c *Conn) conceal(words string) string {
	const shortest = 6
	if len(c.password) < shortest {
		return words
	}
	return strings.ReplaceAll(words, c.password, "***")
}

// each runs a query, and passes the error of visit on as it is. After an error the connection may be of no more use.
func (c *Conn) each(ctx context.Context, query string, args []string, selected []Selected, visit func([][]byte) error) error {
	return c.eachWithin(ctx, patienceForRows, query, args, selected, visit)
}

func (c *Conn) eachWithin(ctx context.Context, patience time.Duration, query string, args []string, selected []Selected, visit func([][]byte) error) error {
	var own error
	ctx, unwatch := c.silence.watch(ctx, patience)
	defer unwatch()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	err := c.session.rows(reading, query, args, selected, func(values [][]byte) error {
		c.silence.heard.Store(true)
		if own = visit(values); own != nil {
			stop() // or the driver would read the rest
		}
		return own
	})
	if own != nil {
		return own
	}
	return c.explain(ctx, err)
}

// texts gives the first column of a query's rows.
func (c *Conn) texts(ctx context.Context, query string, args ...string) (texts []string, err error) {
	if query == "" {
		return nil, nil
	}
	err = c.eachWithin(ctx, patienceForFacts, query, args, nil, func(values [][]byte) error {
		texts = append(texts, string(values[0]))
		return nil
	})
	return texts, err
}

// Now reads the database's clock, in its own time zone. PostgreSQL's stands at the start of the oldest transaction that
// is seen to be writing, since that may yet commit rows with stamps from then.
func (c *Conn) Now(ctx context.Context) (time.Time, error) { return c.timeOf(ctx, c.clock) }

// Clock is Now that no transaction holds back.
func (c *Conn) Clock(ctx context.Context) (time.Time, error) {
	return c.timeOf(ctx, cmp.Or(c.ownClock, c.clock))
}

func (c *Conn) timeOf(ctx context.Context, query string) (time.Time, error) {
	now := time.Now()
	texts, err := c.texts(ctx, query)
	if len(texts) > 0 {
		now, err = ParseTime([]byte(texts[0]))
	}
	return now.In(time.FixedZone("", int(c.session.offset().Seconds()))), err
}

func grantSelect(table, _, user string) string { return "grant select on " + table + " to " + user }
