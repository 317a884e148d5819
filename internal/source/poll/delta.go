package poll

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/internal/control"
	"freshet/internal/source"
	"freshet/internal/source/database"
)

// delta is the part of an extraction that a cursor takes.
type delta struct {
	*extraction
	*cursor
	at int // of the cursor among the values

	from    int64 // the rows below this stamp have been staged
	last    staged
	earlier *digester // the one by which last was made, if that is not the extraction's
	added   []int     // the new columns, whose values the rows below from have yet to get
	silent  bool      // it only sets the position

	present, settled int64 // the floor follows no stamp above the one, and does not pass the other
	highest, floor   int64
	stamped          bool // some row in the window has a stamp
	unclaimed        bool // some row in it was not in the last
	window           window
}

// readOn is for a source with a cursor.
func (e *extraction) readOn(ctx context.Context, c *cursor) error {
	d := &delta{extraction: e, cursor: c, from: everything, settled: unstamped, highest: everything}
	d.at = slices.IndexFunc(e.selected, func(s database.Selected) bool { return s.Name == c.column.Name })
	e.next.Cursor = c.String()
	now, err := e.conn.Now(ctx)
	if err != nil {
		return err
	}
	d.present = c.present(now, e.project.Timezone)
	why, err := d.start(ctx)
	if err != nil {
		return err
	}
	if err := d.checkClock(ctx, now); err != nil || d.next.Lost != "" {
		return err
	}
	rows, progress := database.Rows{}, func() {}
	if why != "" {
		progress = e.showCopy(ctx, why)
	} else if c.narrows && d.from != everything {
		rows.Where = e.conn.Since(c.column, d.from)
	}
	d.floor = d.from
	err = e.conn.Read(ctx, e.Spec.Pull, e.selected, rows, func(values [][]byte) error {
		if progress(); d.isNews(values) {
			if err := e.add(ctx, values); err != nil {
				return err
			}
		}
		return d.refuseCrowd()
	})
	if err != nil {
		return err
	}
	return d.finish(ctx)
}

// start finds where to read from. If that is all rows, it says why.
func (d *delta) start(ctx context.Context) (why string, err error) {
	was := d.was
	switch {
	case d.why == source.Anew:
		d.full = true
		return "it was asked for", nil
	case was.Polls == 0 && d.Spec.Pull.WithoutData:
		return "", d.skipAhead(ctx)
	case was.Polls == 0:
		if newest, err := d.staging.NewestRequest(ctx, d.Name); err != nil {
			return "", err
		} else if newest.Number > 0 {
			return "", d.StartOver("it has records from before it was polled, and no position that goes with them")
		}
		return "it is new", nil
	case was.Cursor == "":
		d.full = true
		return "it has got a cursor", nil
	case was.Lost != "":
		return "", d.StartOver(was.Lost)
	case was.Cursor != d.next.Cursor:
		return "", d.StartOver(fmt.Sprintf("its position is one of cursor %s, and now it has %s", was.Cursor, d.next.Cursor))
	case was.Table != d.next.Table && was.Table != "" && d.next.Table != "":
		return "", d.StartOver(fmt.Sprintf("its position is one in table %s, and now it reads %s", was.Table, d.next.Table))
	}
	if d.from, d.next.Sightings = was.Floor, was.Sightings; d.lingers {
		d.next.Floor = was.Floor
		d.settled = d.next.settled(control.Now())
	}
	if d.last, err = loadWindow(ctx, d.staging.Reader(), d.Name); err != nil || slices.Equal(was.Columns, d.next.Columns) {
		return "", err
	}
	return d.followColumns()
}

// checkClock notices a clock that has been set back to before the floor, so that new rows would never be read.
func (d *delta) checkClock(ctx context.Context, now time.Time) error {
	if d.next.Clock = now.UnixMicro(); d.from <= d.present {
		return nil
	}
	d.next.Clock = max(d.next.Clock, d.was.Clock)
	now, err := d.conn.Clock(ctx) // Now also goes back with a transaction that begins to write
	if back := time.UnixMicro(d.was.Clock).Sub(now); err == nil && back > 0 {
		d.next = d.was
		d.next.Polls, d.next.Lost = d.was.Polls+1, fmt.Sprintf("the database's clock has been set back by %s, to before where cursor %q is",
			back.Round(time.Second), d.column.Name)
	}
	return err
}

// followColumns deals with columns that have come or gone. The records of a keyed source are states, so those that this
// has changed are staged again. Any other row must not count twice.
func (d *delta) followColumns() (why string, _ error) {
	if len(d.Spec.Key) == 0 {
		var ok bool
		if d.earlier, ok = newDigester(d.Spec, d.selected, d.was.Columns, d.secret); !ok && d.last.len() > 0 {
			return "", d.StartOver("it has lost a column and has no key, so the rows that it has staged cannot be told from new ones")
		}
		return "", nil
	}
	for i, one := range d.selected {
		if one.Name != "" && !slices.Contains(d.was.Columns, one.Name) && !d.Spec.Pull.WithoutData {
			d.added, why = append(d.added, i), "it has a new column"
		}
	}
	return why, nil
}

// skipAhead starts at the window, and stages nothing of it.
func (d *delta) skipAhead(ctx context.Context) error {
	if d.silent = true; !d.narrows {
		return nil
	}
	highest, err := d.conn.Highest(ctx, d.Spec.Pull, d.column, d.present)
	if stamp := d.stamp(highest); stamp <= d.present {
		d.from = d.readBack(stamp)
	}
	return err
}

// isNews takes a row into the window, and reports whether it has to be staged.
func (d *delta) isNews(values [][]byte) bool {
	stamp := d.stamp(values[d.at])
	if stamp < d.from {
		return slices.ContainsFunc(d.added, func(i int) bool { return values[i] != nil })
	}
	if d.stamped = d.stamped || stamp != unstamped; stamp > d.highest && stamp <= d.present {
		d.highest, d.floor = stamp, max(d.floor, min(d.readBack(stamp), d.settled))
	}
	if stamp < d.floor && d.last.len() == 0 {
		return !d.silent
	}
	digest := d.digester.digest(values)
	if stamp >= d.floor {
		d.window.add(windowRow{stamp, digest}, d.floor)
	}
	if d.earlier != nil {
		digest = d.earlier.digest(values)
	}
	if d.last.claim(digest) {
		return false
	}
	d.unclaimed = true
	return !d.silent
}

// refuseCrowd bounds the memory that the window takes.
func (d *delta) refuseCrowd() error {
	if limit := d.project.Limits.PollWindow; d.window.known > limit {
		return &source.Blocked{
			Cause: fmt.Sprintf("more than %d rows have a cursor that is NULL, in the future or within the overlap, "+
				"and each poll has to read and remember them all", limit),
			Remedy: "shorten overlap, choose a finer cursor or none, or raise limits.poll_window",
		}
	}
	return nil
}

func (d *delta) finish(ctx context.Context) error {
	if d.window.trim(d.floor); d.refuseCrowd() != nil {
		return d.refuseCrowd()
	}
	if d.full || d.unclaimed || d.earlier != nil || len(d.window.rows) != d.last.len() {
		d.last = staged{}
		d.digests = d.window.encode()
	}
	if d.next.Floor = d.floor; d.lingers && d.highest != everything {
		d.next.sight(control.Now(), d.highest)
	}
	if d.stamped || d.from == everything || !d.narrows {
		return nil
	}
	// The newest rows have gone. If others now come below the floor, the cursor has started again.
	highest, err := d.conn.Highest(ctx, d.Spec.Pull, d.column, d.from)
	top := int64(everything)
	if stamp := d.stamp(highest); stamp >= d.from && highest != nil {
		return err // it has only just come
	} else if highest != nil {
		top = stamp
	}
	if d.next.Top = &top; d.was.Top != nil && top > *d.was.Top {
		d.next.Lost = fmt.Sprintf("cursor %q has gone back: new rows have values up to %s, which it has passed", d.column.Name, highest)
	}
	return err
}
