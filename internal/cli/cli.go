// Package cli has the commands, a file for each. They are clients of package api: of the project's running server, or
// else of the same handler in their own process.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/problem"
	"freshet/internal/project"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a wrong call of a command.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errRed ends a command that has printed its result, and whose result is a failure.
var errRed = errors.New("red")

// session is one run of a command.
type session struct {
	dir     string
	json    bool
	out     io.Writer
	logging logging
	started bool // the arguments were understood
	// leaveDue is for commands that look at what is due. With no server running, others activate it first.
	leaveDue bool
	// loads is for commands that add data. With no server running, they prune afterwards.
	loads bool
	// changes is for commands that may start a chain, or start or end an alert. With no server running, they see to that.
	changes bool
	// previews is set during a dry run.
	previews bool
	// leavePlan is for commands that change the project. With no server running, others make the data fit it first.
	leavePlan bool
}

// Main runs a command and gives its exit status.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	s := &session{out: os.Stdout}
	root := s.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	s.json = s.json || !s.started && slices.Contains(args, "--json") // parsing stops at the first wrong flag
	return s.report(command, err)
}

func (s *session) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "freshet",
		Short: "Real-time data acquisition: stage, transform, activate, query",
		Long: "Freshet stages records durably, transforms them, and activates them exactly once into stores that you query\n" +
			"with SQL. Start with \"freshet demo\", or with \"freshet init\" in an empty folder.",
		Version: app.Version, SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			s.started = true
			return s.logging.start(s.json)
		},
	}
	root.PersistentFlags().StringVarP(&s.dir, "directory", "C", ".", "the project's `folder`")
	root.PersistentFlags().BoolVar(&s.json, "json", false, "print the result as JSON")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	cobra.EnableCommandSorting = false
	section("Starting", s.demo(), s.init(), s.check(), s.serve(), s.apply())
	section("Looking", s.status(), s.monitor(), s.query(), s.show(), s.trace(), s.verify(), s.feed())
	section("Loading", s.load(), s.transfer(), s.activate(), s.realtime(), s.daemon(), s.chain(), s.event())
	section("Putting things right", s.errors(), s.request(), s.rebuild(), s.delete(), s.erase(), s.drop())
	section("Administering", s.token(), s.backup(), s.restore(), s.prune())
	root.AddCommand(s.schema(), s.version())
	addExamples(root)
	s.addCompletion(root)
	s.explainArguments(root)
	const values = "[=true|false]" // of every switch, where they only clutter the help
	cobra.AddTemplateFunc("switches", func(flags string) string { return strings.ReplaceAll(flags, values, strings.Repeat(" ", len(values))) })
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | switches"))
	return root
}

// group makes a command that only holds others. Unlike cobra's default, it fails when it is given one that it lacks.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, RunE: func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			return c.Help()
		}
		var known []string
		for _, held := range commands {
			known = append(known, held.Name())
		}
		return usageError{problem.Unknown(use+" command", args[0], known)}
	}}
	command.AddCommand(commands...)
	return command
}

// report tells the user what went wrong. With --json that is the result, so it also goes to standard output.
func (s *session) report(command *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	} else if errors.Is(err, errRed) {
		return exitFailed
	}
	mistakes, invalid := errors.AsType[project.Mistakes](err)
	_, misused := errors.AsType[usageError](err)
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		misused = refusal.Malformed
	}
	status := exitFailed
	switch {
	case invalid:
		status = exitUsage
		fmt.Fprintln(os.Stderr, mistakes)
	case misused || !s.started:
		status = exitUsage
		fmt.Fprintf(os.Stderr, "freshet: %s\nUsage: %s\nSee \"%s --help\".\n",
			strings.TrimSpace(err.Error()), command.UseLine(), command.CommandPath())
	default:
		fmt.Fprintln(os.Stderr, "freshet:", err)
	}
	if s.json {
		_ = s.printJSON(struct { // if that fails too, the status still tells
			OK       bool             `json:"ok"`
			Error    string           `json:"error"`
			Problems project.Mistakes `json:"problems,omitempty"`
		}{false, err.Error(), mistakes})
	}
	return status
}
