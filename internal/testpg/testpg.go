// Package testpg starts a throw-away PostgreSQL server on loopback, for tests and benchmarks.
package testpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/internal/testpg/child"
)

// Server is a running PostgreSQL with its data in a temporary folder.
type Server struct {
	programs string // folder of postgres, initdb and pgbench
	owner    *syscall.Credential
	dir      string
	port     int
	password string
	process  *child.Process
}

// Start creates a cluster (UTF-8, C locale, UTC) and starts it with settings such as "wal_level=logical".
// The error is ErrNotInstalled if there is no PostgreSQL to start.
func Start(ctx context.Context, settings ...string) (*Server, error) {
	s := &Server{password: rand.Text()}
	var err error
	if s.programs, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.owner, err = unprivilegedOwner(); err != nil {
		return nil, err
	}
	if s.port, err = child.FreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "freshet-postgres-"); err != nil {
		return nil, err
	}
	if err = s.createCluster(ctx); err == nil {
		err = s.launch(ctx, settings)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// URL returns the superuser's address for a database. A new server has the database "postgres".
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.port, database)
}

// Program returns the path of a program that belongs to this server, such as "pgbench".
func (s *Server) Program(name string) string { return filepath.Join(s.programs, name) }

// Restart shuts the server down cleanly and starts it on the same port, with these settings in place of the old ones.
func (s *Server) Restart(ctx context.Context, settings ...string) error {
	if err := s.stop(syscall.SIGINT); err != nil {
		return err
	}
	return s.launch(ctx, settings)
}

// Close stops the server, without a last checkpoint, and removes its data.
func (s *Server) Close() error {
	return errors.Join(s.stop(syscall.SIGQUIT), os.RemoveAll(s.dir))
}

func (s *Server) createCluster(ctx context.Context) error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if s.owner != nil {
		for _, path := range []string{s.dir, passwordFile} {
			if err := os.Chown(path, int(s.owner.Uid), int(s.owner.Gid)); err != nil {
				return err
			}
		}
	}
	// Killing initdb would leave its own children writing into the folder, and it takes only a second.
	output, err := s.command("initdb", "--pgdata=data", "--username=postgres", "--pwfile="+passwordFile,
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return ctx.Err()
}

func (s *Server) launch(ctx context.Context, settings []string) (err error) {
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port),
		"-c", "unix_socket_directories=", "-c", "timezone=UTC"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	s.process, err = child.Start(ctx, s.command("postgres", args...), filepath.Join(s.dir, "log"), s.ping)
	return err
}

func (s *Server) stop(signal syscall.Signal) error {
	process := s.process
	if process == nil {
		return nil
	}
	s.process = nil
	return process.Stop(signal)
}

func (s *Server) ping(ctx context.Context) error {
	conn, err := pgconn.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.Program(program), args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}
