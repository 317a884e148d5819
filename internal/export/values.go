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
	value.Text = inZone(value.Text, t, zone)
	value.EncodeJSON(to, t)
}

// inZone shows times in the project's zone, as far as RFC 3339 can. That asks for an offset on a timestamp too.
func inZone(text string, t record.Type, zone *time.Location) string {
	switch {
	case t.Kind == record.Timestamp && zone == time.UTC:
		if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' { // which the years outside 1 to 9999 lack
			return text + "Z"
		}
	case t.Kind == record.Timestamp:
		if local, err := time.ParseInLocation("2006-01-02T15:04:05.999999999", text, zone); err == nil {
			return text + local.Format("Z07:00")
		}
	case t.Kind == record.TimestampTZ && zone != time.UTC:
		if instant, err := time.Parse(time.RFC3339Nano, text); err == nil {
			local := instant.In(zone)
			if _, offset := local.Zone(); offset%60 == 0 && local.Year() >= 1 && local.Year() <= 9999 {
				return local.Format(time.RFC3339Nano)
			}
		}
	}
	return text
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
