package cli

import (
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/errorstack"
)

func (s *session) errors() *cobra.Command {
	return group("errors", "See and mend the records on a transfer's error stack",
		s.errorsList(), s.errorsCauses(), s.errorsEdit(), s.errorsRetry(), s.errorsDiscard(), s.errorsLog())
}

func transferPath(name string) string {
	return "/v1/transfers/" + url.PathEscape(strings.TrimPrefix(name, "transfer/"))
}

// choosing makes a command on the records that its flags and its further arguments choose.
func choosing(command *cobra.Command, run func(c *cobra.Command, stack string, choice api.Choice, edits map[string]string) error) *cobra.Command {
	var choice api.Choice
	command.Args = cobra.MinimumNArgs(1)
	command.RunE = func(c *cobra.Command, args []string) error {
		edits := map[string]string{}
		for _, arg := range args[1:] {
			field, value, isEdit := strings.Cut(arg, "=")
			if id, err := strconv.ParseInt(arg, 10, 64); err == nil {
				choice.IDs = append(choice.IDs, id)
			} else if isEdit && c.Name() == "edit" {
				edits[field] = value
			} else {
				return usage("%q is not the id of a record", arg)
			}
		}
		if choice.State != "" && choice.State != string(errorstack.Failed) && choice.State != string(errorstack.Held) {
			return usage("--state can be failed or held, not %q", choice.State)
		}
		return run(c, transferPath(args[0])+"/errors", choice, edits)
	}
	command.Flags().StringVar(&choice.Reason, "reason", "", "only records whose reason has this `text`")
	command.Flags().StringVar(&choice.Where, "where", "", "only records whose fields meet this `condition`, in SQL")
	command.Flags().StringVar(&choice.State, "state", "", "only records that are failed, or held")
	if command.Name() != "list" {
		command.Flags().BoolVar(&choice.All, "all", false, "all records")
	}
	return command
}

var errNoChoice = usage("say which records: by id, with --reason, --where or --state, or --all")

func (s *session) errorsList() *cobra.Command {
	var limit, after int64
	command := &cobra.Command{Use: "list TRANSFER [ID…]", Short: "List stacked records, in the order of arrival"}
	command.Flags().Int64Var(&limit, "limit", 1000, "the most records to list")
	command.Flags().Int64Var(&after, "after", 0, "list the records after the one with this `id`")
	return choosing(command, func(c *cobra.Command, stack string, choice api.Choice, _ map[string]string) error {
		parameters := url.Values{
			"limit": {fmt.Sprint(limit)}, "after": {fmt.Sprint(after)}, "reason": {choice.Reason}, "where": {choice.Where},
			"state": {choice.State}, "ids": {strings.ReplaceAll(strings.Trim(fmt.Sprint(choice.IDs), "[]"), " ", ",")},
		}
		entries, err := call(c, s, stack+"?"+parameters.Encode(), nil, func(entries []api.Entry) error {
			if len(entries) == 0 {
				return s.printf("There are no such records on the error stack.\n")
			}
			t := newTable(">ID", "STATE", "RECORD", "REASON")
			for _, e := range entries {
				t.add(fmt.Sprint(e.ID), e.State, string(e.Record), e.Reason)
			}
			return s.printf("%s", t)
		})
		if len(entries) > 0 && int64(len(entries)) == limit {
			fmt.Fprintf(os.Stderr, "There may be more; go on with --after %d\n", entries[len(entries)-1].ID)
		}
		return err
	})
}

func (s *session) errorsEdit() *cobra.Command {
	command := &cobra.Command{
		Use: "edit TRANSFER [ID…] FIELD=VALUE…", Short: "Change fields of stacked records, ready for a retry",
	}
	return choosing(command, func(c *cobra.Command, stack string, choice api.Choice, edits map[string]string) error {
		if choice.IsEmpty() && !choice.All {
			return errNoChoice
		} else if len(edits) == 0 {
			return usage("say what to change, as FIELD=VALUE")
		}
		_, err := call(c, s, stack+"/edit", api.Edit{Choice: choice, Set: edits}, func(edited api.Mended) error {
			return s.printf("Edited %s. Next: %s errors retry %s\n", count(edited.Records, "record"), s.program(), c.Flags().Arg(0))
		})
		return err
	})
}

func (s *session) errorsRetry() *cobra.Command {
	command := &cobra.Command{Use: "retry TRANSFER [ID…]", Short: "Try stacked records again, in order, each with its group"}
	return choosing(command, func(c *cobra.Command, stack string, choice api.Choice, _ map[string]string) error {
		retried, err := call(c, s, stack+"/retry", choice, func(r api.Retried) error {
			if r.Request == "" {
				return s.printf("There is nothing to retry.\n")
			}
			return s.printf("Request %s is %s. Of %s: %s.\n", r.Request, r.Status, count(r.Records, "record"), describeCounts(r.Counts))
		})
		return redIf(retried.Status, err)
	})
}

func (s *session) errorsDiscard() *cobra.Command {
	command := &cobra.Command{Use: "discard TRANSFER [ID…]", Short: "Give up stacked records, so that those held behind them flow on"}
	return choosing(command, func(c *cobra.Command, stack string, choice api.Choice, _ map[string]string) error {
		if choice.IsEmpty() && !choice.All {
			return errNoChoice
		}
		_, err := call(c, s, stack+"/discard", choice, func(discarded api.Mended) error {
			return s.printf("Discarded %s.\n", count(discarded.Records, "record"))
		})
		return err
	})
}

func (s *session) errorsCauses() *cobra.Command {
	return &cobra.Command{
		Use: "causes TRANSFER", Short: "Count the failed records by cause", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			_, err := call(c, s, transferPath(args[0])+"/errors/causes", nil, func(causes []errorstack.Cause) error {
				t := newTable(">RECORDS", "CAUSE")
				for _, cause := range causes {
					t.add(number(cause.Entries), cause.Cause)
				}
				return s.printf("%s", t)
			})
			return err
		},
	}
}

func (s *session) errorsLog() *cobra.Command {
	return &cobra.Command{
		Use: "log TRANSFER", Short: "List the newest edits and discards, with who and when", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			_, err := call(c, s, transferPath(args[0])+"/errors/log", nil, func(actions []errorstack.Action) error {
				t := newTable("WHEN", "WHO", ">ID", "ACTION", "DETAIL")
				for _, a := range actions {
					t.add(moment(a.At), a.By, fmt.Sprint(a.Entry), a.Action, a.Detail)
				}
				return s.printf("%s", t)
			})
			return err
		},
	}
}
