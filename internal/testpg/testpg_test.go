package testpg

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestLifecycle(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out PostgreSQL")
	}
	server, err := Start(t.Context(), "wal_level=logical")
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	expectWALLevel(t, server, "logical")

	if err := server.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectWALLevel(t, server, "replica")

	err = server.Restart(t.Context(), "no_such_setting=1")
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Errorf("a failed start should quote the server's complaint, got: %v", err)
	}

	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(server.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the data folder is still there: %v", err)
	}
}

func expectWALLevel(t *testing.T, server *Server, want string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	var got string
	if err := conn.QueryRow(t.Context(), "show wal_level").Scan(&got); err != nil || got != want {
		t.Errorf("wal_level is %q (error: %v), want %q", got, err, want)
	}
}
