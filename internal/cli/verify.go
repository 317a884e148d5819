package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/verify"
)

func (s *session) verify() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use: "verify STORE", Short: "Compare a store with the table that it mirrors", Args: cobra.ExactArgs(1),
		Long: "Both may be written meanwhile. Keys that change during the comparison are left out of it.\n" +
			"The exit status is 1 if any key differs.",
		RunE: func(c *cobra.Command, args []string) error {
			report, err := call(c, s, fmt.Sprint(storePath(args[0]), "/verify?limit=", limit), struct{}{}, s.showComparison)
			if err == nil && !report.Agrees {
				return errRed
			}
			return err
		},
	}
	command.Flags().IntVar(&limit, "limit", 100, "the most keys to name")
	return command
}

func (s *session) showComparison(report verify.Report) error {
	totals := newTable("", ">ROWS", "CHECKSUM")
	totals.add("source "+report.Source, number(report.InSource.Rows), report.InSource.Checksum)
	totals.add("store "+report.Store, number(report.InStore.Rows), report.InStore.Checksum)
	text := totals.String()
	if report.Changing > 0 {
		text += "Left out, for changing meanwhile: " + count(report.Changing, "key") + ".\n"
	}
	if len(report.NotCompared) > 0 {
		text += "Left out, for being computed: " + harmless(strings.Join(report.NotCompared, ", ")) + ".\n"
	}
	if report.Agrees {
		return s.printf("%sThe store agrees with its source.\n", text)
	}
	keys := newTable(append([]string{"IN THE STORE"}, report.Key...)...)
	for _, difference := range report.Keys {
		cells := []string{difference.Kind}
		for _, value := range difference.Key {
			cells = append(cells, *cmp.Or(value, new("NULL")))
		}
		keys.add(cells...)
	}
	return s.printf("%s\n%s\nThe store differs from its source in %s. Look at its error stack with freshet errors list, and at one key with\n"+
		"freshet trace. To make it equal again: freshet load --full %s\n", text, keys, count(report.Differences, "key"), report.Source)
}
