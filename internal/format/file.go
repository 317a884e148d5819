package format

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"

	"freshet/internal/project"
)

// File is a file of records, in any format.
type File struct {
	Name    string // for messages, and as a hint at the format
	Content *io.SectionReader
	project.Reading
}

// DecodeFile reads a file of any size in bounded memory. It hands on the records in order, a few parts at a time, with
// the number of the file's bytes that are done. After an error, what it has handed on has to be thrown away.
func (l *Layout) DecodeFile(ctx context.Context, file File, emit func(records Decoded, done int64) error) error {
	return l.decodeFile(ctx, l.input(file, filesSource), emit)
}

// DecodeBody reads a pushed body that is not JSON. The body limit also bounds what it unpacks and decodes to.
func (l *Layout) DecodeBody(ctx context.Context, body []byte, reading project.Reading) (all Decoded, err error) {
	file := File{Content: io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body))), Reading: reading}
	select {
	case tableTurns <- struct{}{}:
		defer func() { <-tableTurns }()
	case <-ctx.Done():
		return all, ctx.Err()
	}
	size, grown := int64(0), growth{body: len(body)}
	defer grown.end()
	err = l.decodeFile(ctx, l.input(file, pushRoute), func(more Decoded, _ int64) error {
		all.Parts, all.Records, all.Invalid = append(all.Parts, more.Parts...), all.Records+more.Records, all.Invalid+more.Invalid
		for path, records := range more.Undeclared {
			if all.Undeclared == nil {
				all.Undeclared = map[string]int64{}
			}
			if all.Undeclared[path] > 0 || len(all.Undeclared) < mostUndeclared {
				all.Undeclared[path] += records
			}
		}
		for _, part := range more.Parts {
			size += int64(part.Size())
		}
		if size > mostGrowth*l.limits.Body {
			return decodesTooLarge(mostGrowth * l.limits.Body)
		}
		grown.reach(size)
		return nil
	})
	if err != nil {
		return Decoded{}, err
	}
	return all, nil
}

func (l *Layout) decodeFile(ctx context.Context, in *input, emit func(Decoded, int64) error) error {
	out := &joiner{emit: emit}
	in.ended = ctx.Err
	found, err := in.open()
	switch {
	case err != nil:
	case found.table != nil:
		err = l.decodeTable(ctx, in, found.table, out)
	case found.json != nil:
		decode := func(b textBlock) (piece, error) { return l.decodeJSON(b.text, b.start, anySize) }
		err = inOrder(ctx, found.json, decode, func(b textBlock, p piece) error { return out.add(p, b.done) })
	}
	if err != nil {
		return err
	}
	if err := out.flush(""); err != nil || out.done == in.Content.Size() {
		return err
	}
	return emit(Decoded{}, in.Content.Size())
}

// input is a file that is being read, and for whom.
type input struct {
	File
	caller     caller
	limits     project.Limits
	columns    int // of the records that it becomes
	findHeader headerFinder
	fits       func(*table) bool // whether it could be the one that is meant
	ended      func() error      // may be nil; it is for reading that can go on for long without giving a row
}

// caller says where the settings come from, so that a refusal can name the right one.
type caller int

const (
	filesSource caller = iota
	pushRoute
	initCommand
)

func (l *Layout) input(file File, by caller) *input {
	fits := func(t *table) bool {
		_, err := l.match(t)
		return err == nil
	}
	return &input{File: file, caller: by, limits: l.limits, columns: len(l.columns), findHeader: l.findHeader, fits: fits}
}

// setting spells a setting the way that the caller's user gives it.
func (in *input) setting(name, value string) string {
	switch {
	case in.caller == initCommand:
		return fmt.Sprintf("--%s %q", name, value)
	case in.caller == filesSource:
		return fmt.Sprintf("the files setting %s: %q", name, value)
	case name == "encoding":
		return "charset=" + value + " in the Content-Type"
	default:
		return fmt.Sprintf("the parameter %s=%s", name, url.QueryEscape(value))
	}
}
