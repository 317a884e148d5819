package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/chain"
)

func chainPath(name string) string {
	return "/v1/chains/" + url.PathEscape(strings.TrimPrefix(name, "chain/"))
}

func runPath(id string) string { return "/v1/runs/" + url.PathEscape(strings.TrimPrefix(id, "chain/")) }

func (s *session) chain() *cobra.Command {
	// moving makes a command that sets a run moving, and follows it to its end.
	moving := func(use, short string, arguments int, wanted chain.Status, start func(args []string) (string, any)) *cobra.Command {
		var detach bool
		command := &cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(arguments),
			RunE: func(c *cobra.Command, args []string) error {
				path, body := start(args)
				run, err := s.moveRun(c.Context(), path, body, detach)
				if err == nil {
					err = s.result(run, "%s", describeRun(run))
				}
				if err == nil && run.Status.IsOver() && run.Status != wanted && run.Status != chain.Green {
					return errRed
				}
				return err
			},
		}
		command.Flags().BoolVar(&detach, "detach", false, "leave the run to the server, and do not wait for its end")
		return command
	}
	onRun := func(action string) func([]string) (string, any) {
		return func(args []string) (string, any) { return runPath(args[0]) + "/" + action, struct{}{} }
	}
	command := group("chain", "Run and mend process chains", s.chainList(), s.chainShow(), s.chainEnable("enable"), s.chainEnable("disable"),
		moving("run NAME", "Run a chain, and wait for its end", 1, chain.Green,
			func(args []string) (string, any) { return chainPath(args[0]) + "/run", struct{}{} }),
		moving("resume RUN", "Have a failed or cancelled run go on with the steps that have not succeeded", 1, chain.Green, onRun("resume")),
		moving("skip RUN STEP", "Have a run go on without a step, named by its id or number", 2, chain.Green,
			func(args []string) (string, any) { return runPath(args[0]) + "/skip", api.Skip{Step: args[1]} }),
		moving("cancel RUN", "End a run; its steps with when: always still run, unless it is cancelled twice", 1, chain.Cancelled, onRun("cancel")))
	command.Long = "RUN is an id such as c-nightly-3, or the name of a chain for its newest run."
	return command
}

func (s *session) moveRun(ctx context.Context, path string, body any, detach bool) (run *chain.Run, err error) {
	connected, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, connected.close()) }()
	raw, err := connected.Post(ctx, path, body)
	if err == nil && connected.local != nil {
		connected.local.Conduct()
		s.changes, detach = true, false
	}
	for told := map[string]bool{}; err == nil; raw, err = connected.Get(ctx, runPath(run.ID)+"?wait=1s") {
		run = nil
		if err := json.Unmarshal(raw, &run); err != nil || detach || run.Status.IsOver() {
			return run, err
		}
		for _, step := range run.Steps {
			if step.Status == chain.Running && !told[step.ID] && !s.json {
				told[step.ID] = true
				fmt.Fprintf(os.Stderr, "%s: running %s\n", run.ID, harmless(step.ID))
			}
		}
	}
	if run != nil {
		err = fmt.Errorf("%w\nRun %s has not ended. To wait for it: freshet chain resume %[2]s; to end it: freshet chain cancel %[2]s", err, run.ID)
	}
	return nil, err
}

func (s *session) chainList() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use: "list [NAME]", Short: "List the chains, or one chain's runs", Args: cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if s.leaveDue = true; len(args) == 0 {
				_, err = call(c, s, "/v1/chains", nil, func(chains []chain.Overview) error { return s.printf("%s", chainTable(chains)) })
				return err
			}
			_, err = call(c, s, fmt.Sprint(chainPath(args[0]), "/runs?limit=", limit), nil,
				func(runs []*chain.Run) error { return s.printf("%s", runTable(runs)) })
			return err
		},
	}
	command.Flags().IntVar(&limit, "limit", 20, "the most runs to list")
	return command
}

func (s *session) chainShow() *cobra.Command {
	return &cobra.Command{
		Use: "show RUN", Short: "Show a run's steps", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			s.leaveDue = true
			_, err := call(c, s, runPath(args[0]), nil, func(run *chain.Run) error { return s.printf("%s", describeRun(run)) })
			return err
		},
	}
}

func (s *session) chainEnable(use string) *cobra.Command {
	return &cobra.Command{
		Use: use + " NAME", Short: strings.ToUpper(use[:1]) + use[1:] + " a chain's schedule, on_close and on_event", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			s.leaveDue = true
			_, err := call(c, s, chainPath(args[0])+"/"+use, struct{}{}, func(answer api.Enabled) error {
				return s.printf("Chain %s is %sd.\n", answer.Chain, use)
			})
			return err
		},
	}
}

func (s *session) event() *cobra.Command {
	return &cobra.Command{
		Use: "event NAME", Short: "Start the chains that wait for an event", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			_, err := call(c, s, "/v1/events/"+url.PathEscape(args[0]), struct{}{}, func(raised api.Raised) error {
				if len(raised.Runs) == 0 {
					return s.printf("The chains that wait for it are disabled.\n")
				}
				return s.printf("Started %s; see freshet chain show %s.\n", strings.Join(raised.Runs, ", "), raised.Runs[0])
			})
			return err
		},
	}
}
