package format

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"time"

	"freshet/internal/problem"
	"freshet/internal/record"
)

// datePattern is a format that a user has offered, for one kind of field.
type datePattern struct {
	text    string
	kind    record.Kind
	pattern *record.Pattern
}

// datePatterns gives a format by itself, and with the usual times of day after it.
func datePatterns(format string) (patterns []datePattern, _ error) {
	if format == "" {
		return nil, nil
	}
	for i, clock := range []string{"", "", " HH:MI", " HH:MI:SS", " HH:MI AM", " HH:MI:SS AM"} {
		p := datePattern{text: format + clock, kind: record.Timestamp}
		if i == 0 {
			p.kind = record.Date
		}
		var err error
		if p.pattern, err = record.ParsePattern(p.text, record.Type{Kind: p.kind}); err == nil {
			patterns = append(patterns, p)
		} else if i == 0 {
			return nil, problem.New(problem.Invalid, "--date-%w", err)
		}
	}
	return patterns, nil
}

// profile is what the values of a column have in common.
type profile struct {
	name     string
	unnamed  bool
	values   int64
	decimal  record.Answer // by the user's setting
	kinds    []record.Kind // that have held all values, in the order of preference
	patterns []datePattern // likewise
	evidence [record.Questions]evidence
	// digits has the most before and after the mark: of the clear numbers, and of the ambiguous in each reading.
	digits [record.Answers]struct{ whole, scale int }
	seen   struct{ container, inexact, figure, beyondBigInt, zone, truthWord, yes, no, blank bool }

	trial  *record.Builder // with a column for each kind
	trials int
	room   []byte
}

func (s *sampler) newProfile(name string) *profile {
	kinds := []record.Kind{record.Date, record.Double, record.Boolean, record.Timestamp, record.Time, record.UUID}
	return &profile{name: name, kinds: kinds, patterns: slices.Clone(s.patterns), decimal: decimalAnswer(s.in.Reading)}
}

var (
	trialColumns = func() (columns []record.Column) {
		for kind := range record.Bytes {
			columns = append(columns, record.Column{Type: record.Type{Kind: max(kind, record.Text)}})
		}
		return columns
	}()
	inUTC     = &record.Notation{Zone: time.UTC}
	truthWord = regexp.MustCompile(`^(?i:true|false|wahr|falsch)$`)
)

func (p *profile) converts(text []byte, kind record.Kind, notation *record.Notation) bool {
	if p.trials++; p.trial == nil || p.trials%1000 == 0 {
		p.trial = record.NewBuilder(trialColumns) // its rows are never looked at
	}
	return p.trial.Convert(int(kind), text, notation, false) == nil
}

func (p *profile) add(c tableCell, line int) {
	if c.form == written && c.isEmpty() {
		p.seen.blank = true
		return
	}
	p.values++
	p.seen.container = p.seen.container || c.form == literal && isContainer(c.text)
	p.kinds = slices.DeleteFunc(p.kinds, func(kind record.Kind) bool { return !p.holds(kind, c, line) })
	p.patterns = slices.DeleteFunc(p.patterns, func(d datePattern) bool {
		return !p.converts(c.text, d.kind, &record.Notation{Pattern: d.pattern, Zone: time.UTC})
	})
}

// holds reports whether a value could be of the kind. Double stands for all numbers, and Timestamp for both of its kinds.
func (p *profile) holds(kind record.Kind, c tableCell, line int) bool {
	standard, tells := c.text, record.Open
	if c.form == written {
		standard, tells = record.Respell(&p.room, c.text, kind, record.Usual)
	} else if (kind == record.Double || kind == record.Boolean) != (c.form == literal) {
		return false // a string stays one, and a number
	}
	if tells != record.Open {
		p.evidence[kind.Question()].add(tells, line, c.text)
	}
	switch kind {
	case record.Double:
		return p.holdsNumber(c.text, standard, tells)
	case record.Boolean:
		p.seen.truthWord = p.seen.truthWord || truthWord.Match(c.text)
		p.seen.yes, p.seen.no = p.seen.yes || string(standard) == "1", p.seen.no || string(standard) == "0"
	case record.Date, record.Timestamp:
		switch {
		case len(standard) == 0:
			return len(c.text) > 0 // a date of zeros
		case isDigits(c.text) && !isLikelyYear(string(c.text[:min(4, len(c.text))])):
			return false
		case len(standard) > len(time.DateOnly):
			p.seen.zone = p.seen.zone || bytes.ContainsAny(standard[len(time.DateOnly):], "+-ZzU")
			return kind == record.Timestamp && p.converts(standard, kind, inUTC)
		}
	case record.Time:
		return bytes.IndexByte(c.text, ':') > 0 && p.converts(standard, kind, inUTC)
	case record.UUID:
		return len(c.text) == len("00000000-0000-0000-0000-000000000000") && p.converts(standard, kind, inUTC)
	}
	return p.converts(standard, kind, inUTC)
}

func isDigits(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c-'0' > 9 })
}

func isLikelyYear(year string) bool { return year >= "1900" && year < "2200" || year == "9999" }

// holdsNumber leaves codes as text: 0042, and a telephone's +4930123.
func (p *profile) holdsNumber(text, standard []byte, tells record.Answer) bool {
	unsigned := bytes.TrimPrefix(standard, []byte("-"))
	switch {
	case len(unsigned) == 0, len(unsigned) > 1 && unsigned[0] == '0' && unsigned[1]-'0' <= 9, text[0] == '+' && isDigits(unsigned),
		p.decimal != record.Open && tells != record.Open && tells != record.Either && tells != p.decimal:
		return false
	case tells == record.Either:
		p.measure(record.Usual, standard)
		other, _ := record.Respell(&p.room, text, record.Double, record.Other)
		p.measure(record.Other, other)
	case isDigits(unsigned):
		p.measure(record.Open, standard)
	case !p.converts(standard, record.Double, inUTC):
		return false
	case unsigned[0] > '9':
		p.seen.inexact = true // NaN or Infinity
	default:
		p.measure(record.Open, standard)
	}
	return true
}

func (p *profile) measure(reading record.Answer, number []byte) {
	mantissa, exponent := bytes.TrimLeft(number, "+-"), 0
	if i := bytes.IndexAny(mantissa, "eE"); i >= 0 {
		exponent, _ = strconv.Atoi(string(mantissa[i+1:]))
		mantissa = mantissa[:i]
	}
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	most := &p.digits[reading]
	most.whole, most.scale = max(most.whole, len(whole)+exponent), max(most.scale, len(fraction)-exponent)
	p.seen.inexact = p.seen.inexact || len(whole)+exponent > record.MaxPrecision && exponent != 0 || len(fraction)-exponent > record.MaxPrecision/2 && exponent != 0
	p.seen.figure = true
	p.seen.beyondBigInt = p.seen.beyondBigInt || len(whole)+exponent > 18 && !p.converts(number, record.BigInt, inUTC)
}

// decide sets the field's type, or gives the question that the column leaves open. What no other type holds is text.
func (p *profile) decide(field *SampleField) (open record.Question) {
	field.Type = record.Type{Kind: record.Text}
	switch {
	case p.values == 0:
		return record.Questions
	case p.seen.container:
		field.Type.Kind = record.JSON
		return record.Questions
	case len(p.patterns) > 0:
		field.Type.Kind, field.Format, field.Pattern = p.patterns[0].kind, p.patterns[0].text, p.patterns[0].pattern
		return record.Questions
	}
	for _, kind := range p.kinds {
		question := kind.Question()
		var e evidence
		if question < record.BlankBoolean {
			e = p.evidence[question]
		}
		answer := e.verdict()
		if kind == record.Double {
			answer = cmp.Or(p.decimal, answer)
		}
		hasFlags := p.evidence[record.BlankBoolean][record.Other].count > 0
		switch {
		case answer == record.Either && e.ambiguous().count > 0:
			return question
		case answer == record.Either,
			kind == record.Date && slices.Contains(p.kinds, record.Double) && idLike.MatchString(field.Name),
			kind == record.Timestamp && slices.Contains(p.kinds, record.Double),
			kind == record.Boolean && !p.seen.truthWord && (!p.seen.yes || !p.seen.no && (!hasFlags || !p.seen.blank)):
			continue // such as a column of N, or of NO for Norway
		case kind == record.Double:
			field.Type = p.numberType(answer)
		case kind == record.Timestamp && p.seen.zone:
			field.Type.Kind = record.TimestampTZ
		default:
			field.Type.Kind = kind
		}
		break
	}
	return record.Questions
}

// numberType leaves room for larger numbers in later files.
func (p *profile) numberType(reading record.Answer) record.Type {
	const fastPrecision, room = 18, 3
	whole := max(p.digits[record.Open].whole, p.digits[reading].whole)
	scale := max(p.digits[record.Open].scale, p.digits[reading].scale)
	switch {
	case !p.seen.figure, !p.seen.inexact && whole+scale > record.MaxPrecision:
		return record.Type{Kind: record.Text}
	case p.seen.inexact:
		return record.Type{Kind: record.Double}
	case scale == 0 && !p.seen.beyondBigInt:
		return record.Type{Kind: record.BigInt}
	case whole+scale+room <= fastPrecision:
		return record.Type{Kind: record.Decimal, Precision: fastPrecision, Scale: scale}
	default:
		return record.Type{Kind: record.Decimal, Precision: record.MaxPrecision, Scale: scale}
	}
}
