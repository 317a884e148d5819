package cli

import (
	_ "embed"
	"strings"

	"github.com/spf13/cobra"
)

// calls has one on each line. Each is shown in the help of its command, and of the group that holds that.
//
//go:embed examples.txt
var calls string

func addExamples(root *cobra.Command) {
	for line := range strings.Lines(calls) {
		_, call, _ := strings.Cut(line, "freshet ")
		command, _, _ := root.Find(strings.Fields(call))
		for ; command.HasParent(); command = command.Parent() {
			command.Example = strings.Trim(command.Example+"\n  "+line, "\n")
		}
	}
}
