package export

import (
	"time"

	"github.com/go-faster/jx"

	"freshet/internal/problem"
	"freshet/internal/query"
	"freshet/internal/record"
)

// EncodeJSON writes a value as results have it, with times in the given zone.
func EncodeJSON(to *jx.Encoder, value record.Value, t record.Type, zone *time.Location) {
	value.InZone(t, zone).EncodeJSON(to, t)
}

// refuseRepeatedNames is for the formats whose readers find values by name, and would lose one of them.
func refuseRepeatedNames(columns []query.Column) error {
	seen := map[string]bool{}
	for _, column := range columns {
		if seen[column.Name] {
			return problem.New(problem.Invalid, "two columns are named %q, which this format cannot tell apart; name each with AS", column.Name)
		}
		seen[column.Name] = true
	}
	return nil
}
