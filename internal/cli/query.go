package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/go-faster/jx"
	"github.com/spf13/cobra"

	"freshet/internal/api"
)

func (s *session) query() *cobra.Command {
	var question api.Query
	var format string
	command := &cobra.Command{
		Use: "query SQL", Short: "Run a SELECT on the stores and views", Args: cobra.ExactArgs(1),
		Example: `  freshet query 'select agency, sum(amount) from bookings group by agency'
  freshet query 'select * from changes.bookings where id = 1 order by _seq, _sign'
  freshet query 'select count(*) from bookings' --as-of '2026-12-31 23:59'`,
		RunE: func(c *cobra.Command, args []string) error {
			show := map[string]func(api.Result) error{"table": s.showResult, "csv": s.writeCSV, "ndjson": s.writeNDJSON}[format]
			if s.json = s.json || format == "json"; show == nil && format != "json" {
				return usage("--format can be table, csv, json or ndjson, not %q", format)
			}
			question.SQL = args[0]
			_, err := call(c, s, "/v1/query", question, show)
			return err
		},
	}
	command.Flags().StringVar(&question.AsOf, "as-of", "", "read the stores as they were at this `time`")
	command.Flags().StringVar(&format, "format", "table", "table, csv, json or ndjson")
	return command
}

func (s *session) showResult(result api.Result) error {
	err := s.printf("%s", tableOf(result.Table))
	fmt.Fprintf(os.Stderr, "%s, fresh as of %s\n", count(int64(len(result.Rows)), "row"), moment(result.FreshAsOf))
	return err
}

// writeCSV leaves NULL empty and quotes the empty text, as PostgreSQL does. encoding/csv cannot tell the two apart.
func (s *session) writeCSV(result api.Result) error {
	out := bufio.NewWriter(s.out)
	cells := make([]string, len(result.Columns))
	for i, column := range result.Columns {
		cells[i] = csvCell(column.Name)
	}
	_, _ = out.WriteString(strings.Join(cells, ",") + "\n") // Flush reports it
	for _, row := range result.Rows {
		for i, text := range cellTexts(row, "") {
			if cells[i] = text; string(row[i]) != "null" {
				cells[i] = csvCell(text)
			}
		}
		_, _ = out.WriteString(strings.Join(cells, ",") + "\n")
	}
	return out.Flush()
}

func csvCell(text string) string {
	if text != "" && !strings.ContainsAny(text, ",\"\r\n") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

func (s *session) writeNDJSON(result api.Result) error {
	encoder := json.NewEncoder(s.out)
	encoder.SetEscapeHTML(false)
	for _, row := range result.Rows {
		var line jx.Encoder
		line.ObjStart()
		for i, cell := range row {
			line.FieldStart(result.Columns[i].Name)
			line.Raw(cell)
		}
		line.ObjEnd()
		if err := encoder.Encode(json.RawMessage(line.Bytes())); err != nil { // puts a json value on one line too
			return err
		}
	}
	return nil
}
