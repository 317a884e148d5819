// Package child runs a server as a child process, for tests and benchmarks.
package child

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	readyTimeout = 2 * time.Minute
	stopTimeout  = 2 * time.Minute
	probePause   = 20 * time.Millisecond
	logTailBytes = 2000
)

// Process is a running server.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
	exitErr error // set before exited is closed
}

// Start runs cmd with its output appended to the file logPath, and returns once ready succeeds.
func Start(ctx context.Context, cmd *exec.Cmd, logPath string, ready func(context.Context) error) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child writes to its own copy
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true // Ctrl-C reaches only the parent, which then stops its children in order
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	if err := p.await(ctx, ready); err != nil {
		p.Kill()
		return nil, p.Explain(err)
	}
	return p, nil
}

func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("ended before it was ready (%s)", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("not ready: %w", errors.Join(ctx.Err(), err))
		case <-time.After(probePause):
		}
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop sends the signal and waits for the process to end, killing it if that takes too long.
// It returns an error unless the exit status is zero.
func (p *Process) Stop(signal syscall.Signal) error {
	_ = p.cmd.Process.Signal(signal) // if it has ended already, its exit status says why
	select {
	case <-p.exited:
		return p.Explain(p.exitErr)
	case <-time.After(stopTimeout):
		p.Kill()
		return p.Explain(fmt.Errorf("did not stop within %s", stopTimeout))
	}
}

// Kill ends the process at once and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// Explain adds the program's name and the end of its output to a non-nil error.
func (p *Process) Explain(err error) error {
	if err == nil {
		return nil
	}
	output, _ := os.ReadFile(p.logPath) // the error is worth having without it
	output = output[max(0, len(output)-logTailBytes):]
	return fmt.Errorf("%s: %w; its output ends with:\n%s", filepath.Base(p.cmd.Path), err, output)
}

// FreePort returns a loopback port that nothing listens on at the moment.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
