package odp

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/go-faster/jx"

	"freshet/internal/format"
	"freshet/internal/project"
	"freshet/internal/record"
)

// The types whose values OData writes in a notation of its own.
const (
	edmDateTime = "Edm.DateTime"
	edmInstant  = "Edm.DateTimeOffset"
	edmTime     = "Edm.Time"
)

// rowReader turns a service's JSON objects into rows of a source's fields.
type rowReader struct {
	cells      []cell
	byProperty map[string][]int
	row        format.Row
	in         jx.Decoder
}

// cell is how one field gets its value.
type cell struct {
	native                  string
	kind                    record.Kind
	hasFormat               bool
	unquoted, moment, plain []byte // room to work in
}

func newRowReader(s *project.Source) *rowReader {
	r := &rowReader{byProperty: map[string][]int{}, row: format.Row{Values: make([][]byte, len(s.Fields))}}
	for i, field := range s.Fields {
		column, _ := s.Pull.Found.Column(field.From)
		r.cells = append(r.cells, cell{native: column.Native, kind: field.Type.Kind, hasFormat: field.Pattern != nil})
		r.byProperty[field.From] = append(r.byProperty[field.From], i)
	}
	return r
}

// read gives a row that holds until the next call.
func (r *rowReader) read(object []byte) (*format.Row, error) {
	clear(r.row.Values)
	var letter, sign []byte
	r.in.ResetBytes(object)
	err := r.in.ObjBytes(func(in *jx.Decoder, name []byte) error {
		in.Next() // skips the spaces before the value
		raw, err := in.Raw()
		switch {
		case err != nil:
		case string(name) == changeMode:
			letter = bytes.TrimSpace(format.RowValue(raw, new([]byte)))
		case string(name) == counter:
			sign = bytes.TrimSpace(format.RowValue(raw, new([]byte)))
		default:
			for _, i := range r.byProperty[string(name)] {
				r.row.Values[i] = r.cells[i].value(raw)
			}
		}
		return err
	})
	if r.row.Mode, r.row.Unknown = modeOf(letter, sign), nil; r.row.Mode == "" {
		r.row.Unknown = fmt.Appendf(nil, "%s %s with %s %s", changeMode, letter, counter, sign)
	}
	return &r.row, err
}

// modeOf gives "" for what is no known kind of change. The counter is a sign, and no sequence.
func modeOf(letter, counter []byte) record.Mode {
	switch sign := string(bytes.TrimPrefix(counter, []byte("+"))); {
	case len(letter) == 0 && (sign == "0" || sign == ""):
		return record.After
	case string(letter) == "C" && sign == "1":
		return record.New
	case string(letter) == "U" && sign == "1":
		return record.After
	case string(letter) == "U" && (sign == "-1" || sign == "1-"):
		return record.Before
	case string(letter) == "D":
		return record.Delete
	default:
		return ""
	}
}

// value gives the standard form. What has none is left as it is, and so makes its record invalid.
func (c *cell) value(raw []byte) []byte {
	text := format.RowValue(raw, &c.unquoted)
	switch {
	case text == nil:
		return nil
	case c.kind == record.JSON && c.native != "Edm.String":
		return raw
	case c.kind == record.Bytes && c.native == "Edm.Binary":
		if decoded, err := base64.StdEncoding.AppendDecode([]byte{}, text); err == nil {
			return decoded
		}
	case c.native == edmDateTime || c.native == edmInstant:
		if standard, ok := appendMoment(c.moment[:0], text, c.native == edmInstant); ok {
			c.moment = standard
			return standard
		}
	case c.native == edmTime:
		if match := clock.FindSubmatch(text); match != nil && len(text) > len("PT") {
			c.moment = fmt.Appendf(c.moment[:0], "%02s:%02s:%02s%s", match[1], match[2], match[3], match[4])
			return c.moment
		}
	case c.hasFormat && len(bytes.TrimSpace(text)) > 0:
		return text
	}
	return format.FromSAP(&c.plain, text, c.kind)
}

var clock = regexp.MustCompile(`^P(?:0+D)?T(?:(\d\d?)H)?(?:(\d\d?)M)?(?:(\d\d?)(\.\d+)?S)?$`)

// appendMoment reads /Date(ms)/ or /Date(ms±minutes)/. With an offset, the milliseconds are those of the local clock.
func appendMoment(to, text []byte, isInstant bool) ([]byte, bool) {
	text, starts := bytes.CutPrefix(text, []byte("/Date("))
	text, ends := bytes.CutSuffix(text, []byte(")/"))
	if !starts || !ends {
		return to, false
	}
	offset := 0
	if i := bytes.LastIndexAny(text, "+-"); i > 0 {
		var err error
		if offset, err = strconv.Atoi(string(text[i:])); err != nil || offset <= -24*60 || offset >= 24*60 {
			return to, false
		}
		text, isInstant = text[:i], isInstant || offset != 0
	}
	milliseconds, err := strconv.ParseInt(string(text), 10, 64)
	to = time.UnixMilli(milliseconds).UTC().Add(-time.Duration(offset)*time.Minute).AppendFormat(to, time.RFC3339Nano)
	if !isInstant {
		to = to[:len(to)-len("Z")]
	}
	return to, err == nil
}
