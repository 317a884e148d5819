package format

import (
	"cmp"
	"fmt"
	"strings"

	"freshet/internal/problem"
	"freshet/internal/record"
)

// evidence is what a column's values say about one question.
type evidence [record.Answers]sightings

// sightings counts the values that gave one answer, and has the first of them.
type sightings struct {
	count int64
	line  int
	value string
}

func (e *evidence) add(tells record.Answer, line int, value []byte) {
	if e[tells].count++; e[tells].count == 1 {
		e[tells].line, e[tells].value = line, problem.Excerpt(string(value))
	}
}

func (e *evidence) merge(later *evidence) {
	for tells, s := range later {
		if e[tells].count == 0 {
			e[tells] = s
		} else {
			e[tells].count += s.count
		}
	}
}

// majority is Open if no value can be read in only one way.
func (e *evidence) majority() record.Answer {
	switch usual, other := e[record.Usual].count, e[record.Other].count; {
	case usual+other == 0:
		return record.Open
	case other > usual:
		return record.Other
	default:
		return record.Usual
	}
}

func (e *evidence) isMixed() bool { return e[record.Usual].count > 0 && e[record.Other].count > 0 }

// verdict is the answer from the evidence of a whole column.
func (e *evidence) verdict() record.Answer {
	switch {
	case e.isMixed() || e.majority() == record.Open && e[record.Either].count > 0:
		return record.Either
	default:
		return cmp.Or(e.majority(), record.Usual)
	}
}

// ambiguous gives the first value that needs its column's answer.
func (e *evidence) ambiguous() sightings { return cmp.Or(e[record.Either], e[record.Presumed]) }

// findings has the evidence by column.
type findings map[int]*[record.Questions]evidence

func (f findings) of(column int, question record.Question) *evidence {
	found := f[column]
	if found == nil {
		found = &[record.Questions]evidence{}
		f[column] = found
	}
	return &found[question]
}

func (f findings) merge(later findings) {
	for column, found := range later {
		for question := range record.Questions {
			f.of(column, question).merge(&found[question])
		}
	}
}

// refuseAmbiguous names a value that a column does not settle, and the setting that would.
func (in *input) refuseAmbiguous(t *table, name string, question record.Question, e *evidence) error {
	value := e.ambiguous()
	why := "no other value in the column tells which"
	if e.isMixed() {
		usual, other := e[record.Usual], e[record.Other]
		why = fmt.Sprintf("the column has both %q (%s %d) and %q (%[2]s %[5]d)", usual.value, t.unit, usual.line, other.value, other.line)
	}
	if question == record.DecimalMark {
		return t.at(value.line, problem.New(problem.Invalid,
			"column %q has %q, which may have a decimal mark or a mark between thousands, and %s; say so with %s, or with %s",
			name, value.value, why, in.setting("decimal", "."), in.setting("decimal", ",")))
	}
	mark := string(value.value[strings.IndexAny(value.value, "./- ,")])
	clock := [...]string{"", " HH:MI", " HH:MI:SS"}[min(strings.Count(value.value, ":"), 2)]
	if strings.HasSuffix(strings.ToUpper(value.value), "M") {
		clock += " AM"
	}
	dayFirst, monthFirst := "DD"+mark+"MM"+mark+"YYYY", "MM"+mark+"DD"+mark+"YYYY"
	remedy := fmt.Sprintf("give its field the setting format: %s or format: %s", dayFirst+clock, monthFirst+clock)
	if in.caller == initCommand {
		remedy = fmt.Sprintf("say so with %s or %s", in.setting("date-format", dayFirst), in.setting("date-format", monthFirst))
	}
	return t.at(value.line, problem.New(problem.Invalid,
		"column %q has %q, which may have the day or the month first, and %s; %s", name, value.value, why, remedy))
}
