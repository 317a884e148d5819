package cli

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/api"
)

func (s *session) requestUndo() *cobra.Command {
	var given consent
	command := &cobra.Command{
		Use: "undo ID", Short: "Take a request out of the stores, and keep the loads that came after it", Args: cobra.ExactArgs(1),
		Long: "A source's request (s-…) is withdrawn everywhere: each store ends as if it had never arrived.\n" +
			"A transfer's request (t-…) leaves its store with that transfer's later ones, and their records are due again.",
		RunE: func(c *cobra.Command, args []string) error {
			return s.confirm(c.Context(), given, "Undo it?", func(dryRun bool) error {
				_, err := call(c, s, "/v1/requests/"+url.PathEscape(args[0])+"/undo", api.Preview{DryRun: dryRun}, s.showRepair)
				return err
			})
		},
	}
	given.addFlags(command)
	return command
}

func (s *session) rebuild() *cobra.Command {
	var given consent
	command := &cobra.Command{
		Use: "rebuild STORE", Short: "Compute a store again from its inputs, under today's rules", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return s.confirm(c.Context(), given, "Rebuild it?", func(dryRun bool) error {
				_, err := call(c, s, storePath(args[0])+"/rebuild", api.Preview{DryRun: dryRun}, s.showRepair)
				return err
			})
		},
	}
	given.addFlags(command)
	return command
}

func (s *session) delete() *cobra.Command {
	var given consent
	var rows api.Rows
	command := &cobra.Command{
		Use: "delete STORE --where SQL", Short: "Delete rows through the change log; history keeps them", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if rows.DryRun = given.dryRun; rows.Where == "" {
				return errNoRows
			}
			_, err := call(c, s, storePath(args[0])+"/delete", rows, s.showRepair)
			return err
		},
	}
	given.addFlags(command)
	command.Flags().Lookup("yes").Hidden = true // it does not ask, and takes the flag like its neighbours
	command.Flags().StringVar(&rows.Where, "where", "", "the `condition` on the rows, in SQL")
	return command
}

var errNoRows = usage("say which rows, with --where; --where true stands for all")

func (s *session) erase() *cobra.Command {
	var given consent
	var rows api.Rows
	command := &cobra.Command{
		Use: "erase STORE --where SQL", Short: "Remove keys without trace: rows, history, records, and all downstream", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if rows.Where == "" {
				return errNoRows
			}
			return s.confirm(c.Context(), given, "Erase it? This cannot be undone.", func(dryRun bool) error {
				rows.DryRun = dryRun
				_, err := call(c, s, storePath(args[0])+"/erase", rows, s.showRepair)
				return err
			})
		},
	}
	given.addFlags(command)
	command.Flags().StringVar(&rows.Where, "where", "", "the `condition`, in SQL; a key goes if any of its versions or records meets it")
	return command
}

func describeErasure(erased *api.Erased) (text string) {
	for _, loss := range erased.Stores {
		text += fmt.Sprintf("Store %s: %s erased, with %s in all.\n", loss.Store, count(loss.Rows, "row"), count(loss.Versions, "version"))
	}
	text += fmt.Sprintf("Records: %s erased from staging, %s from error stacks.\nNot reached:\n", number(erased.Staged), number(erased.Stacked))
	for _, place := range erased.NotReached {
		text += "  " + place + "\n"
	}
	return text
}

func (s *session) showRepair(repaired api.Repaired) error {
	text := ""
	if len(repaired.Undone) > 0 {
		text += fmt.Sprintf("Undone: %s, with %s.\n", strings.Join(repaired.Undone, ", "), count(repaired.Records, "record"))
	}
	for _, part := range []struct {
		records int64
		what    string
	}{
		{repaired.Unstacked, "Off the error stacks"}, {repaired.Stacked, "Onto the error stacks"}, {repaired.DueAgain, "Due again"},
	} {
		if part.records > 0 {
			text += fmt.Sprintf("%s: %s.\n", part.what, count(part.records, "record"))
		}
	}
	for _, store := range repaired.Stores {
		text += fmt.Sprintf("Store %s: %s inserted, %s updated, %s deleted.\n",
			store.Store, count(store.Inserted, "row"), number(store.Updated), number(store.Deleted))
		if repaired.DryRun && store.Changes.Count > 0 {
			text += "\n" + describeStage(store.Changes, "change")
		}
	}
	if repaired.Erased != nil {
		text += describeErasure(repaired.Erased)
	}
	if repaired.DryRun {
		text += "This is a preview. Nothing was changed.\n"
	}
	return s.printf("%s", text)
}
