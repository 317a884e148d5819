package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"freshet/internal/api"
	"freshet/internal/export"
)

const queryPath = "/v1/query"

func (s *session) query() *cobra.Command {
	var question api.Query
	var format, output string
	command := &cobra.Command{
		Use: "query SQL", Short: "Run a SELECT on the stores and views, or export its result", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			question.SQL, question.Format = args[0], export.Format(format)
			if output != "" && !c.Flags().Changed("format") {
				question.Format = export.FormatOf(output)
			}
			switch known := question.Format.MediaType() != ""; {
			case output != "" && !known:
				return usage("--output needs a name that ends in its format, or --format %s", export.Formats)
			case output != "":
				return s.exportToFile(c.Context(), question, output)
			case !known && format != "table":
				return usage("--format can be table, %s, not %q", export.Formats, format)
			case !known:
				question.Format = ""
				_, err := call(c, s, queryPath, question, s.showResult)
				return err
			case s.json:
				question.Format = export.JSON
			case question.Format == export.Parquet && isTerminal(os.Stdout):
				return usage("Parquet is not for a terminal; add --output FILE")
			}
			_, err := s.export(c.Context(), question, s.out)
			return err
		},
	}
	command.Flags().StringVar(&question.AsOf, "as-of", "", "read the stores as they were at this `time`")
	command.Flags().StringVar(&format, "format", "table", "table, or for a result of any size "+export.Formats)
	command.Flags().StringVarP(&output, "output", "o", "", "write the result to this `file`, once it is complete")
	return command
}

func (s *session) showResult(result api.Result) error {
	err := s.printf("%s", tableOf(result.Table))
	fmt.Fprintf(os.Stderr, "%s, fresh as of %s\n", count(int64(len(result.Rows)), "row"), moment(result.FreshAsOf))
	return err
}

func (s *session) exportToFile(ctx context.Context, question api.Query, path string) error {
	var header http.Header
	err := export.WriteFile(path, func(file io.Writer) (err error) {
		header, err = s.export(ctx, question, file)
		return err
	})
	if err != nil {
		return err
	}
	rows, _ := strconv.ParseInt(header.Get(api.RowsHeader), 10, 64) // the file is good whatever a proxy has done to these
	fresh, _ := time.Parse(time.RFC3339Nano, header.Get(api.FreshAsOfHeader))
	if s.json {
		return s.printJSON(map[string]any{"file": path, "rows": rows, "fresh_as_of": fresh})
	}
	fmt.Fprintf(os.Stderr, "Wrote %s to %s, fresh as of %s\n", count(rows, "row"), path, moment(fresh))
	return nil
}

func (s *session) export(ctx context.Context, question api.Query, to io.Writer) (_ http.Header, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	connected, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, connected.close()) }()
	response, err := connected.Stream(ctx, http.MethodPost, queryPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(to, response.Body); err != nil {
		err = fmt.Errorf("the export was cut short: %w", err)
	}
	return response.Header, errors.Join(err, response.Body.Close())
}
