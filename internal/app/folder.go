package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"freshet/internal/api"
	"freshet/internal/auth"
	"freshet/internal/project"
	"freshet/internal/step"
)

const (
	// Whichever process holds the lock on this file has the project open. The system lets go of it however that ends.
	lockFile = "lock"
	// A server writes its URL and its address into this file once it is ready. It counts only while the lock is held.
	serverFile = "server"
)

// ErrBusy says that another process has the project open.
var ErrBusy = errors.New("another process has this project open")

func dataFolder(dir string) string { return filepath.Join(dir, project.DataFolder) }

func (a *App) lock() error {
	if err := project.MakeDataFolder(filepath.Dir(a.dataFolder)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(a.dataFolder, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrBusy
	}
	a.closers = append(a.closers, lock.Unlock)
	return nil
}

// advertise tells commands where the server is. They never see half the file.
func (a *App) advertise(url string, address *net.TCPAddr) error {
	return renameio.WriteFile(filepath.Join(a.dataFolder, serverFile), []byte(url+"\n"+reachable(address)+"\n"), 0o600)
}

func withdraw(folder string) error {
	if err := os.Remove(filepath.Join(folder, serverFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// findServer gives a client of the project's running server, or nil if it has none.
func findServer(dir string) (*api.Client, error) {
	folder := dataFolder(dir)
	lock := flock.New(filepath.Join(folder, lockFile))
	free, err := lock.TryRLock()
	if free {
		// What a killed server left has to go before anyone takes the lock, or others would take that one for the server.
		return nil, errors.Join(withdraw(folder), lock.Unlock())
	}
	var url []byte
	if err == nil {
		url, err = os.ReadFile(filepath.Join(folder, serverFile))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	name, address, _ := strings.Cut(strings.TrimSpace(string(url)), "\n")
	server := &api.Client{URL: name, Transport: localTransport(folder, address)}
	server.Token, err = auth.ReadOwnerToken(folder)
	return server, err
}

// IsServed reports whether a server is running the project in a folder.
func IsServed(dir string) bool {
	server, _ := findServer(dir) // whoever goes on to the project meets the error
	return server != nil
}

// Reach gives either a client of the project's running server, or else the project itself, through Open or OpenData.
func Reach(ctx context.Context, dir string, open func(context.Context, string) (*App, error)) (server *api.Client, opened *App, err error) {
	server, err = serverOr(ctx, dir, func() (err error) {
		opened, err = open(ctx, dir)
		return err
	})
	return server, opened, err
}

// serverOr gives a client of the project's running server, or else calls open. While that finds the project busy,
// because a command has it or a server is starting or stopping, it waits.
func serverOr(ctx context.Context, dir string, open func() error) (*api.Client, error) {
	const pause = 25 * time.Millisecond
	patience, reason := 2*time.Minute, "it holds the lock on "+filepath.Join(dataFolder(dir), lockFile)
	if absolute, err := filepath.Abs(dir); err == nil && absolute == os.Getenv(step.ProjectVariable) {
		// Whoever has it waits for this process, unless that is a server which is about to end it.
		patience, reason = 2*time.Second, "a step of its chain can call freshet only if that process is freshet serve"
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if server, err := findServer(dir); server != nil || err != nil {
			return server, err
		}
		if err := open(); !errors.Is(err, ErrBusy) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, fmt.Errorf("%w, and has not let go of it in %s; %s", ErrBusy, patience, reason)
}
