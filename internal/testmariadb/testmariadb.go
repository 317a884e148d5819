// Package testmariadb starts a throw-away MariaDB server on loopback, for tests.
package testmariadb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	_ "github.com/go-sql-driver/mysql" // registers the driver

	"freshet/internal/testpg/child"
)

// ErrNotInstalled means that MariaDB's server programs were not found.
var ErrNotInstalled = errors.New("MariaDB is not installed; run `apt-get install mariadb-server`, or put its mariadbd on PATH")

// Server is a running MariaDB with its data in a temporary folder.
type Server struct {
	dir      string
	port     int
	password string
	process  *child.Process
}

// Start creates a server's data and starts it. The error is ErrNotInstalled if there is no MariaDB to start.
func Start(ctx context.Context) (*Server, error) {
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/mariadbd"); err != nil {
			return nil, ErrNotInstalled
		}
	}
	s := &Server{password: rand.Text()}
	if s.port, err = child.FreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "freshet-mariadb-"); err != nil {
		return nil, err
	}
	if err := s.launch(ctx, program); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) launch(ctx context.Context, program string) error {
	in := func(name string) string { return filepath.Join(s.dir, name) }
	common := []string{"--no-defaults", "--datadir=" + in("data"), "--tmpdir=" + s.dir, "--innodb-log-file-size=32M", "--innodb-flush-method=nosync"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if output, err := exec.CommandContext(ctx, "mariadb-install-db", append(common, "--skip-test-db")...).CombinedOutput(); err != nil {
		return fmt.Errorf("mariadb-install-db: %w\n%s", err, output)
	}
	account := fmt.Sprintf("create user tester identified by '%s';\ngrant all on *.* to tester with grant option;\n", s.password)
	if err := os.WriteFile(in("init.sql"), []byte(account), 0o600); err != nil {
		return err
	}
	db, err := sql.Open("mysql", s.DSN(""))
	if err != nil {
		return err
	}
	cmd := exec.Command(program, append(common, "--bind-address=127.0.0.1", fmt.Sprint("--port=", s.port), "--socket="+in("socket"),
		"--skip-name-resolve", "--init-file="+in("init.sql"), "--character-set-server=utf8mb4")...)
	s.process, err = child.Start(ctx, cmd, in("log"), db.PingContext)
	return errors.Join(err, db.Close())
}

// URL is the address of a database, for a user who may do everything.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("mysql://tester:%s@127.0.0.1:%d/%s", s.password, s.port, database)
}

// DSN is URL in the driver's notation. It lets a statement be a script.
func (s *Server) DSN(database string) string {
	return fmt.Sprintf("tester:%s@tcp(127.0.0.1:%d)/%s?multiStatements=true", s.password, s.port, database)
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	if s.process != nil {
		s.process.Kill()
	}
	return os.RemoveAll(s.dir)
}
