package format

import (
	"context"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"golang.org/x/text/unicode/norm"

	"freshet/internal/problem"
	"freshet/internal/project"
	"freshet/internal/record"
)

// Sample is what a whole file tells about the source that could load it.
type Sample struct {
	Fields           []SampleField
	Key              string // a field that looks like an id, and is unique and never empty
	Records, Invalid int64
}

// SampleField is a field with the text of its format, if it needs one.
type SampleField struct {
	project.Field
	Format string
}

// Infer reads a file to find fields that hold all of its values exactly. Columns whose dates fit dateFormat get it.
func Infer(ctx context.Context, file File, dateFormat string) (Sample, error) {
	patterns, err := datePatterns(dateFormat)
	if err != nil {
		return Sample{}, err
	}
	in := &input{File: file, caller: initCommand, limits: project.DefaultLimits, findHeader: guessHeader, fits: func(*table) bool { return true }}
	s := &sampler{in: in, patterns: patterns}
	found, err := in.open()
	switch {
	case err != nil:
	case found.table != nil:
		err = s.readTable(ctx, found.table)
	case found.json != nil:
		err = found.json(ctx, s.readJSON)
	}
	if err != nil {
		return Sample{}, err
	}
	sample, err := s.fields(found.table)
	if err != nil {
		return Sample{}, err
	}
	err = sample.try(ctx, file)
	return sample, err
}

// guessHeader takes the first row that is about as full as the table. What stands above an empty row and a fuller one
// is a title, however.
func guessHeader(head []row) (index, score int) {
	filled, rowsWith, usual := make([]int, len(head)), map[int]int{}, 0
	for i, r := range head {
		filled[i] = len(slices.DeleteFunc(slices.Clone(r.cells), tableCell.isEmpty))
		if rowsWith[len(r.cells)] += min(len(r.cells), 2); rowsWith[len(r.cells)] >= rowsWith[usual] {
			usual = len(r.cells)
		}
	}
	most := 0
	for i, r := range head {
		if len(r.cells) == usual {
			most = max(most, filled[i])
		}
	}
	index = -1
	for i, r := range head {
		switch {
		case index < 0 && 2*filled[i] > most && len(r.cells) >= usual-1:
			index = i
		case index < 0:
		case slices.ContainsFunc(r.cells, tableCell.isFigure) && filled[i] >= most:
			return index, filled[index]
		case r.line > head[i-1].line+1 && filled[i] > slices.Max(filled[:i]) && filled[i] >= most:
			index = i
		}
	}
	if index < 0 {
		return 0, 0
	}
	return index, filled[index]
}

// sampler gathers a profile of each column.
type sampler struct {
	in       *input
	patterns []datePattern
	columns  []*profile
	byName   map[string]*profile // for JSON
	layout   *Layout             // without fields, to say what is wrong with JSON
}

var year = regexp.MustCompile(`^(19|20)\d\d\b`)

func (s *sampler) readTable(ctx context.Context, t *table) error {
	figures := 0
	for i, name := range distinctNames(t.names) {
		s.columns = append(s.columns, s.newProfile(name))
		if s.columns[i].unnamed = t.names[i] == ""; (tableCell{text: []byte(t.names[i])}).isFigure() && (i == 0 || !year.MatchString(name)) {
			figures++
		}
	}
	if t.types != nil {
		return nil
	} else if figures > 0 && 2*figures >= len(t.names) {
		return t.at(t.line, problem.New(problem.Invalid, "this looks like a record; start the file with a row that names the columns"))
	}
	return t.blocks(ctx, func(b block) error {
		return b.rows(func(r *row) error {
			for i := 0; t.aligns(r) && i < min(len(r.cells), len(s.columns)); i++ {
				s.columns[i].add(r.cells[i], r.line)
			}
			return nil
		})
	})
}

func (s *sampler) readJSON(b textBlock) error {
	if s.layout == nil {
		s.byName, s.layout = map[string]*profile{}, Sample{}.layout()
	}
	var room []byte
	err := eachRecord(b.text, func(in *jx.Decoder) error {
		return in.ObjBytes(func(in *jx.Decoder, key []byte) error {
			column := s.byName[string(key)]
			if column == nil {
				if len(s.columns) == s.in.limits.Fields {
					return tooManyFields(s.in.limits)
				}
				column = s.newProfile(string(key))
				s.byName[column.name], s.columns = column, append(s.columns, column)
			}
			in.Next() // skips the spaces before the value
			raw, err := in.Raw()
			switch {
			case err != nil || isNull(raw):
			case raw[0] == '"':
				text, _ := textOf(raw, &room)
				column.add(tableCell{text, typed}, 0)
			default:
				column.add(tableCell{raw, literal}, 0)
			}
			return err
		})
	})
	if err != nil {
		if _, explained := s.layout.decodeJSON(b.text, b.start, anySize); explained != nil {
			return explained
		}
	}
	return err
}

func (s *sampler) fields(t *table) (sample Sample, err error) {
	taken := map[string]bool{}
	for i, column := range s.columns {
		// A setting has no spaces at its ends, and JSON's keys match only as they are.
		from := strings.TrimSpace(column.name)
		if from == "" || t == nil && from != column.name || column.unnamed && column.values == 0 && t.types == nil ||
			strings.EqualFold(from, modeKey) || strings.HasPrefix(fold(from), oldKeyKey) {
			continue
		}
		field := SampleField{Field: project.Field{Name: Identifier(from, "column"), From: from}}
		for n := 2; taken[field.Name]; n++ {
			field.Name = fmt.Sprintf("%s_%d", Identifier(from, "column"), n)
		}
		taken[field.Name] = true
		if t != nil && t.types != nil {
			field.Type = t.types[i]
		} else if open := column.decide(&field); open != record.Questions {
			return Sample{}, s.in.refuseAmbiguous(t, column.name, open, &column.evidence[open])
		}
		sample.Fields = append(sample.Fields, field)
	}
	if len(sample.Fields) == 0 {
		return Sample{}, problem.New(problem.Invalid, "the file has no columns to make fields of")
	}
	return sample, nil
}

var wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)

// Identifier makes a name that needs no quotes, with room for a suffix. If it does not start with a letter, it gets the
// prefix.
func Identifier(text, prefix string) string {
	const mostBytes = 56
	text = strings.ToLower(wordStart.ReplaceAllString(norm.NFC.String(text), "${1}_$2"))
	words := strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	if first, _ := utf8.DecodeRuneInString(strings.Join(words, "")); !unicode.IsLetter(first) {
		words = slices.Insert(words, 0, prefix)
	}
	name := strings.Join(words, "_")
	return strings.ToValidUTF8(name[:min(len(name), mostBytes)], "")
}

var idLike = regexp.MustCompile(`(^|_)(id|uuid|guid|key|no|nr|number|code|sku)$`)

func (s Sample) layout() *Layout {
	source, schema := &project.Source{}, record.Schema{}
	for i, field := range s.Fields {
		source.Fields = append(source.Fields, field.Field)
		schema.Fields = append(schema.Fields, record.Field{ID: i + 1, Name: field.Name, Type: field.Type})
	}
	return NewLayout(source, schema, Settings{Project: &project.Project{Limits: project.DefaultLimits, Timezone: time.UTC}})
}

// candidate gives the field that may be the key, or -1. If the first id repeats, a later one is unique only by chance.
func (s Sample) candidate() int {
	i := slices.IndexFunc(s.Fields, func(f SampleField) bool { return f.Name == "id" })
	if i < 0 {
		i = slices.IndexFunc(s.Fields, func(f SampleField) bool { return idLike.MatchString(f.Name) })
	}
	if i >= 0 {
		if t := s.Fields[i].Type; !t.IsInteger() && t.Kind != record.Text && t.Kind != record.UUID && (t.Kind != record.Decimal || t.Scale > 0) {
			return -1
		}
	}
	return i
}

// try decodes the file as a load would, and sees whether the key is one. To stay in bounded memory, it compares the
// hashes of a large file's keys in several rounds.
func (s *Sample) try(ctx context.Context, file File) error {
	const hashesAtOnce = 16 << 20
	l, key, seed := s.layout(), s.candidate(), maphash.MakeSeed()
	var text []byte
	for round, rounds := uint64(0), uint64(1); round < rounds && (round == 0 || key >= 0); round++ {
		var hashes []uint64
		s.Records, s.Invalid = 0, 0
		err := l.decodeFile(ctx, l.input(file, initCommand), func(decoded Decoded, _ int64) error {
			s.Records, s.Invalid = s.Records+decoded.Records, s.Invalid+decoded.Invalid
			for _, part := range decoded.Parts {
				batch := part.Batch()
				for row := 0; key >= 0 && row < batch.Len(); row++ {
					if text = text[:0]; !batch.IsNull(record.FirstFieldColumn+key, row) {
						text = batch.AppendText(text, record.FirstFieldColumn+key, row)
					} else if !batch.IsNull(record.ReasonColumn, row) {
						continue
					}
					if hash := maphash.Bytes(seed, text); len(text) == 0 {
						key = -1
					} else if rounds == 1 && len(hashes) < hashesAtOnce || rounds > 1 && hash%(rounds-1) == round-1 {
						hashes = append(hashes, hash)
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		if round == 0 && s.Records > hashesAtOnce {
			rounds = 2 + uint64(s.Records/hashesAtOnce)
		}
		if slices.Sort(hashes); len(hashes) == 0 || len(hashes) != len(slices.Compact(hashes)) {
			key = -1
		}
	}
	if key >= 0 {
		s.Key = s.Fields[key].Name
	}
	return nil
}
