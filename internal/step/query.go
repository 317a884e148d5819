package step

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"freshet/internal/api"
	"freshet/internal/export"
	"freshet/internal/plan"
)

// Holds implements chain.Steps. A condition holds if it gives rows, and each is true.
func (s Steps) Holds(ctx context.Context, condition string) (bool, error) {
	result, err := ask[api.Result](ctx, s.Client, "/v1/query", api.Query{SQL: plan.AsQuery(condition)})
	holds := len(result.Rows) > 0
	for _, row := range result.Rows {
		holds = holds && string(row[0]) == "true"
	}
	return holds, err
}

func (d doing) assert(ctx context.Context) (string, error) {
	holds, err := d.Holds(ctx, d.SQL.Value)
	if err == nil && !holds {
		err = fmt.Errorf("this does not hold: %s", d.SQL.Value)
	}
	return "it holds", err
}

func (d doing) export(ctx context.Context) (string, error) {
	path := d.To.Value
	if !filepath.IsAbs(path) {
		path = filepath.Join(d.Project.Dir, path)
	}
	question, err := json.Marshal(api.Query{SQL: d.SQL.Value, Format: export.FormatOf(path)})
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return "", err
	}
	var rows int64
	err = export.WriteFile(path, func(file io.Writer) error {
		response, err := d.Client.Stream(ctx, http.MethodPost, "/v1/query", bytes.NewReader(question))
		if err != nil {
			return err
		}
		rows, _ = strconv.ParseInt(response.Header.Get(api.RowsHeader), 10, 64) // the server has written a number
		_, err = io.Copy(file, response.Body)
		return errors.Join(err, response.Body.Close())
	})
	return "wrote " + count(rows, "row") + " to " + d.To.Value, err
}
