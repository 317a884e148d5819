package record

import "time"

// InZone shows times in the project's zone, as far as RFC 3339 can. That asks for an offset on a timestamp too.
func (v Value) InZone(t Type, zone *time.Location) Value {
	return Value{Text: inZone(v.Text, t, zone), Set: v.Set}
}

func inZone(text string, t Type, zone *time.Location) string {
	switch {
	case t.Kind == Timestamp && zone == time.UTC:
		if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' { // which the years outside 1 to 9999 lack
			return text + "Z"
		}
	case t.Kind == Timestamp:
		if local, err := time.ParseInLocation("2006-01-02T15:04:05.999999999", text, zone); err == nil {
			return text + local.Format("Z07:00")
		}
	case t.Kind == TimestampTZ && zone != time.UTC:
		if instant, err := time.Parse(time.RFC3339Nano, text); err == nil {
			local := instant.In(zone)
			if _, offset := local.Zone(); offset%60 == 0 && local.Year() >= 1 && local.Year() <= 9999 {
				return local.Format(time.RFC3339Nano)
			}
		}
	}
	return text
}
