package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

// logging is how the process writes its log to standard error.
type logging struct {
	format string
	level  slog.Level
}

func (l *logging) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&l.format, "log-format", "", "the log's `format`: text, or json, which --json also chooses")
	command.Flags().TextVar(&l.level, "log-level", slog.LevelInfo, "the least `level` to log: debug, which has every call, info, warn or error")
}

func (l *logging) start(jsonResults bool) error {
	switch {
	case l.format == "json" || l.format == "" && jsonResults:
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: l.level})))
	case l.format == "text" || l.format == "":
		slog.SetLogLoggerLevel(l.level)
	default:
		return usage("--log-format is text or json, not %q", l.format)
	}
	return nil
}
