package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		for _, held := range command.Commands() {
			if walk(held); held.Example == "" {
				t.Errorf("examples.txt has nothing for %s", held.CommandPath())
			}
		}
	}
	walk(new(session).root())
	word := regexp.MustCompile(`'[^']*'|"[^"]*"|[|>].*|\S+`)
	for line := range strings.Lines(calls) {
		var args []string
		for _, arg := range word.FindAllString(line, -1)[1:] {
			if !strings.ContainsAny(arg[:1], "|>") {
				args = append(args, strings.Trim(arg, `'"`))
			}
		}
		command, rest, err := new(session).root().Find(args)
		if err == nil {
			err = command.ParseFlags(rest)
		}
		if err == nil {
			err = command.ValidateArgs(command.Flags().Args())
		}
		if err != nil || command.HasSubCommands() {
			t.Errorf("%s gives %v", line, err)
		}
	}
}
