package format

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"freshet/internal/project"
)

func scanAll(d *csvDialect, text string, line int) (rows [][]string, lines []int, err error) {
	err = d.scanner([]byte(text), line).each(func(r *row) error {
		var cells []string
		for _, cell := range r.cells {
			cells = append(cells, string(cell.text))
		}
		rows, lines = append(rows, cells), append(lines, r.line)
		return nil
	})
	return rows, lines, err
}

// FuzzCSV checks that a cut changes nothing, and that whatever encoding/csv accepts is read in the same way.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{salesCSV, "a,\"b\nc\",\"\"\"\"\n\n,\n\"\"\nd", "a, \"b\r\n\" ,5\"\r\"x\"y\"\n1\n", "\"a,\"\"\n\",b\n\"c"} {
		f.Add(seed, uint(len(seed)-1))
	}
	d := newCSVDialect(",", project.DefaultLimits)
	// encoding/csv keeps padding, and changes or keeps a CR where we do the opposite.
	differs := regexp.MustCompile(`\r|(^|[,\n])[ \t]|[ \t]($|[,\n])`)
	f.Fuzz(func(t *testing.T, text string, window uint) {
		rows, lines, err := scanAll(d, text, 1)
		if err != nil {
			if _, theirs := csv.NewReader(strings.NewReader(text)).ReadAll(); theirs == nil && !differs.MatchString(text) && len(text) < 2000 {
				t.Fatalf("only we refuse %q: %v", text, err)
			}
			return
		}
		if end := d.cut([]byte(text[:window%uint(len(text)+1)])); end > 0 && text[end-1] != '\r' {
			before, linesBefore, _ := scanAll(d, text[:end], 1)
			after, linesAfter, _ := scanAll(d, text[end:], 1+countLines([]byte(text[:end])))
			if fmt.Sprintf("%q", append(before, after...)) != fmt.Sprintf("%q", rows) || !slices.Equal(append(linesBefore, linesAfter...), lines) {
				t.Fatalf("%q cut at %d gives %q and %q, not %q", text, end, before, after, rows)
			}
		}
		reader := csv.NewReader(strings.NewReader(text))
		reader.FieldsPerRecord = -1
		want, err := reader.ReadAll()
		want = slices.DeleteFunc(want, func(cells []string) bool { return len(cells) > 1 && strings.Join(cells, "") == "" })
		if err == nil && !differs.MatchString(text) && len(text) < 2000 && fmt.Sprintf("%q", rows) != fmt.Sprintf("%q", want) {
			t.Fatalf("%q gives %q, want %q", text, rows, want)
		}
	})
}
