package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
)

// consent is the flags of a command that cannot be taken back.
type consent struct{ dryRun, yes bool }

func (given *consent) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&given.dryRun, "dry-run", false, "show what would happen, and change nothing")
	command.Flags().BoolVarP(&given.yes, "yes", "y", false, "do it without asking")
}

// confirm runs do, which prints its own result. Without --yes that is a dry run first, and the question follows.
func (s *session) confirm(ctx context.Context, given consent, question string, do func(dryRun bool) error) error {
	if s.previews = !given.yes || given.dryRun; given.yes || given.dryRun {
		return do(given.dryRun)
	}
	if err := do(true); err != nil {
		return err
	}
	if s.json || !isatty.IsTerminal(os.Stdin.Fd()) {
		fmt.Fprintln(os.Stderr, "freshet: nothing was changed; add --yes to go ahead")
		return errRed
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	if !agrees(ctx, os.Stdin) {
		return errors.New("nothing was changed")
	}
	s.previews = false
	return do(false)
}

// agrees reads an answer. Ctrl-C does not end a read, so that is left behind.
func agrees(ctx context.Context, from io.Reader) bool {
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(from).ReadString('\n') // what cannot be read is no yes
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-ctx.Done():
		return false
	}
}
