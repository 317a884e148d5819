package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"freshet/internal/problem"
)

// explainArguments has a wrong number of arguments told in the words of the command's usage.
func (s *session) explainArguments(command *cobra.Command) {
	for _, held := range command.Commands() {
		s.explainArguments(held)
	}
	validate := command.Args
	if validate == nil {
		return
	}
	command.Args = func(c *cobra.Command, given []string) error {
		err := validate(c, given)
		next := argumentAt(c.Use, len(given))
		switch {
		case err == nil || !strings.Contains(err.Error(), "arg(s)") && !strings.HasPrefix(err.Error(), "unknown command"):
			return err // the command's own words
		case next != "":
			return fmt.Errorf("%s is missing%s", strings.ToUpper(next), problem.Suggest("", s.namesFor(c, next)))
		case c.Flags().Lookup("from") != nil:
			return fmt.Errorf("%s takes no argument; name a file or a URL with --from", c.Name())
		case len(strings.Fields(c.Use)) == 1:
			return fmt.Errorf("%s takes no argument; a project's folder goes after -C", c.Name())
		default:
			return errors.New("there are too many arguments; put quotes around one that has spaces")
		}
	}
}

// argumentAt gives the word for an argument in a usage such as "load SOURCE [FILE…]".
func argumentAt(use string, position int) string {
	use, _, _ = strings.Cut(use, " --")
	for i, word := range strings.Fields(use)[1:] {
		if i == position || strings.Contains(word, "…") {
			return strings.ToLower(strings.Trim(word, "([]…"))
		}
	}
	return ""
}
