package poll

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"time"

	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/source/database"
)

// A stamp is a cursor's value as a number: microseconds since 1970, or the whole part of a number.

// unstamped is the stamp of NULL and of what cannot be read. Such rows never leave the window.
const unstamped = math.MaxInt64

// The overlap where the project file gives none. A number is also read back to where it was defaultOverlap ago, since
// nothing says how fast it rises.
const (
	defaultOverlap = 5 * time.Minute
	defaultSteps   = 1000
)

// cursor is a source's column that rises.
type cursor struct {
	column  project.Column
	kind    record.Kind // Date, Timestamp, TimestampTZ, or BigInt for any number
	overlap int64       // in stamps
	lingers bool        // see defaultOverlap
	narrows bool        // the database orders its values as they are ordered here, so it can leave the old rows out
}

// cursorOf gives nil for a source without one.
func cursorOf(s *project.Source) *cursor {
	pull := s.Pull
	if pull.Cursor.Value == "" {
		return nil
	}
	c := &cursor{kind: pull.CursorType(s).Kind}
	c.column, _ = pull.Found.Column(pull.Cursor.Value)
	own := cmp.Or(c.column.Moment, c.column.Type)
	// The project has checked the overlap.
	if pull.CursorType(s).IsNumber() {
		c.kind, c.narrows, c.lingers = record.BigInt, own.IsNumber(), pull.Overlap.Value == ""
		c.overlap, _ = project.ParseSteps(cmp.Or(pull.Overlap.Value, strconv.Itoa(defaultSteps)))
		return c
	}
	overlap, _ := project.ParseOverlap(cmp.Or(pull.Overlap.Value, defaultOverlap.String()))
	if c.overlap, c.narrows = overlap.Microseconds(), own.IsMoment(); c.narrows {
		c.kind = own.Kind
	}
	return c
}

// String tells cursors apart whose stamps cannot be compared.
func (c *cursor) String() string {
	switch c.kind {
	case record.BigInt:
		return c.column.Name + " (a number)"
	case record.TimestampTZ:
		return c.column.Name + " (a time with a zone)"
	default:
		return c.column.Name + " (a time)"
	}
}

func (c *cursor) stamp(value []byte) int64 {
	if value == nil {
		return unstamped
	} else if c.kind != record.BigInt {
		if at, err := database.ParseTime(value); err == nil {
			return at.UnixMicro()
		}
		return unstamped
	}
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	number, err := strconv.ParseInt(string(whole), 10, 64)
	switch {
	case err != nil || bytes.ContainsAny(fraction, "eE"):
		const exact = 1 << 53
		if float, err := strconv.ParseFloat(string(value), 64); err == nil && math.Abs(float) < exact {
			return int64(math.Floor(float))
		}
		return unstamped
	case value[0] == '-' && len(bytes.Trim(fraction, "0")) > 0:
		return number - 1
	default:
		return number
	}
}

// present is the highest stamp that is not in the future. It errs on the early side, which only costs reading some rows
// again. A time without a zone is in the project's, if that is not UTC, and else in UTC or in the database's.
func (c *cursor) present(now time.Time, zone *time.Location) int64 {
	const clockChange = time.Hour // a cursor must stay out of an hour that will come again
	ahead := func(at time.Time) time.Duration {
		_, seconds := at.Zone()
		return time.Duration(seconds) * time.Second
	}
	switch {
	case c.kind == record.BigInt:
		return unstamped - 1
	case c.kind == record.TimestampTZ:
	case zone.String() != time.UTC.String():
		now = now.Add(min(ahead(now.In(zone)), ahead(now.Add(clockChange).In(zone))))
	case ahead(now) < 0:
		now = now.Add(ahead(now) - clockChange)
	}
	return now.UnixMicro()
}

// readBack gives the stamp from which on rows may still come, once one with the given stamp has been seen.
func (c *cursor) readBack(highest int64) int64 {
	switch floor := highest - c.overlap; {
	case floor > highest || highest == everything:
		return everything
	case c.kind == record.BigInt:
		return floor
	case floor < earliestFloor:
		return everything
	case c.kind == record.Date:
		return time.UnixMicro(floor).UTC().Truncate(24 * time.Hour).UnixMicro()
	default:
		return floor
	}
}

// earliestFloor is a time with which every database can still compare.
var earliestFloor = time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
