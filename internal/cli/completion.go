package cli

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/app"
	"freshet/internal/project"
	"freshet/internal/transfer"
)

// choices are the values of the flags that take one of a few words.
var choices = map[string][]string{
	"format": {"table", "csv", "spreadsheet", "json", "ndjson", "parquet"}, "role": {"push", "read", "operate", "admin"},
	"state": {"failed", "held"}, "log-format": {"text", "json"}, "log-level": {"debug", "info", "warn", "error"},
	"until": transfer.Steps,
}

// addCompletion has the shell complete each argument as the word that stands for it in the command's usage.
func (s *session) addCompletion(command *cobra.Command) {
	for _, held := range command.Commands() {
		s.addCompletion(held)
	}
	// Registering fails only for the flags that this command does not have.
	for flag, words := range choices {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, flag := range []string{"source", "store"} {
		_ = command.RegisterFlagCompletionFunc(flag, func(c *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return s.names(c.Context())[flag], cobra.ShellCompDirectiveNoFileComp
		})
	}
	if command.HasSubCommands() {
		return
	}
	command.ValidArgsFunction = func(c *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
		word := argumentAt(c.Use, len(given))
		if word == "file" || word == "dir" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return s.namesFor(c, word), cobra.ShellCompDirectiveNoFileComp
	}
}

// namesFor lists the objects that can stand for a word of a command's usage.
func (s *session) namesFor(c *cobra.Command, word string) (offered []string) {
	names := s.names(c.Context())
	for _, kind := range kindsOf(word, c) {
		offered = append(offered, names[kind]...)
	}
	slices.Sort(offered)
	return slices.Compact(offered)
}

// kindsOf says what NAME is the name of. Other words are kinds themselves.
func kindsOf(word string, c *cobra.Command) []string {
	switch within := strings.Fields(c.CommandPath())[1]; {
	case word != "name":
		return []string{word}
	case within == "show" || within == "drop" || within == "request":
		return []string{"source", "store", "transfer"}
	default:
		return []string{within}
	}
}

// names lists objects by kind. It opens no data, and says nothing of errors. Only a server knows a mirror's tables.
func (s *session) names(ctx context.Context) map[string][]string {
	names := map[string][]string{}
	if os.Getenv(urlVariable) == "" && !app.IsServed(s.dir) {
		if spec, _ := project.Read(s.dir); spec != nil {
			if len(spec.Connections) > 0 {
				spec, _ = spec.With(nil)
			}
			for _, written := range spec.Written {
				names[written.Kind] = append(names[written.Kind], written.Name)
			}
		}
		return names
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	s.leaveDue = true
	connected, err := s.connect(ctx)
	if err != nil {
		return nil
	}
	defer func() { _ = connected.close() }()
	var status api.Status
	if answer, err := connected.Get(ctx, "/v1/status"); err != nil || json.Unmarshal(answer, &status) != nil {
		return nil
	}
	for _, source := range status.Sources {
		names["source"] = append(names["source"], source.Name)
	}
	for _, store := range status.Stores {
		names["store"] = append(names["store"], store.Name)
	}
	for _, transfer := range status.Transfers {
		names["transfer"] = append(names["transfer"], transfer.Name)
	}
	for _, chain := range status.Chains {
		names["chain"] = append(names["chain"], chain.Name)
	}
	return names
}
