package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"freshet/internal/api"
)

// Copy is what a subscriber has of a store.
type Copy struct {
	rows    map[string]map[string]json.RawMessage // by key
	columns []api.Column
}

// Take gives a page's records as their modes and values. It fails on one that comes twice, or too early.
func (c *Copy) Take(page api.FeedPage) (records []string, _ error) {
	if c.columns = page.Columns; c.rows == nil {
		c.rows = map[string]map[string]json.RawMessage{}
	}
	for _, raw := range page.Records {
		var row map[string]json.RawMessage
		if err := json.Unmarshal(raw, &row); err != nil {
			return nil, err
		}
		key, mode := "", strings.Trim(string(row["_mode"]), `"`)
		for _, name := range page.Key {
			key += string(row[name]) + " "
		}
		_, has := c.rows[key]
		if delete(c.rows, key); mode == "new" || mode == "after" {
			c.rows[key] = row
		}
		if mode == "delete" && len(row) != len(page.Key)+2 || mode != "delete" && has != (mode == "before" || mode == "reverse") {
			return nil, fmt.Errorf("it gets %s, and has that row: %t", raw, has)
		}
		records = append(records, mode+" "+c.line(row, ""))
	}
	return records, nil
}

func (c *Copy) line(row map[string]json.RawMessage, missing string) string {
	var cells []json.RawMessage
	for _, column := range c.columns {
		if cell := cmp.Or(string(row[column.Name]), missing); cell != "" && column.Name != "_row" {
			cells = append(cells, []byte(cell))
		}
	}
	return Lines(api.Table{Rows: [][]json.RawMessage{cells}})[0]
}

// Rows gives them as Sorted does.
func (c *Copy) Rows() string {
	var rows []string
	for _, row := range c.rows {
		rows = append(rows, c.line(row, null))
	}
	return Sorted(rows)
}
