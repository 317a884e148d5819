package staging_test

import (
	"fmt"
	"math"
	"testing"

	"freshet/internal/control"
	"freshet/internal/project"
	"freshet/internal/record"
	"freshet/internal/staging"
	"freshet/internal/warehouse/enginetest"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

type log struct {
	*testing.T
	*staging.Staging
	source staging.Source
}

func eachLog(t *testing.T, test func(log)) {
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		schema := record.Schema{Version: 1, Fields: record.Fields{{ID: 1, Name: "id", Type: record.Type{Kind: record.BigInt}}}}
		l := log{t, staging.New(site.Control(t)), staging.Source{Name: "s", Stream: "s", Schema: schema, Thresholds: project.DefaultThresholds}}
		l.must(l.Declare(t.Context(), []staging.Source{l.source}))
		test(l)
	})
}

func (l log) must(err error) {
	if l.Helper(); err != nil {
		l.Fatal(err)
	}
}

func (l log) records(id int64) *record.Builder {
	b := record.NewBuilder(l.source.Schema.Columns())
	b.SetInt(record.FirstFieldColumn, id)
	b.EndRow()
	return b
}

func (l log) push(id int64) {
	l.must(l.Write(l.Context(), "s", func(w *staging.Writer) error {
		l.must(w.Append(l.Context(), l.source, l.records(id)))
		return w.Seal(l.Context())
	}))
}

func (l log) draft(ids ...int64) *staging.Draft {
	d := l.NewDraft(l.source)
	for _, id := range ids {
		l.must(d.Add(l.Context(), l.records(id)))
	}
	return d
}

func (l log) append(d *staging.Draft) error {
	return l.Write(l.Context(), "s", func(w *staging.Writer) error {
		_, err := w.AppendFile(l.Context(), d, "file", false)
		return err
	})
}

// want compares each package's request, record number and id, a bar for a seal, and the number of parts of drafts.
func (l log) want(want string) {
	l.Helper()
	packages, err := l.Packages(l.Context(), "s", 0, math.MaxInt64, 100)
	l.must(err)
	got := ""
	for i, p := range packages {
		l.must(l.Read(l.Context(), staging.Selection{Source: l.source, After: int64(i), UpTo: int64(i + 1)}, func(c staging.Contents) error {
			got += fmt.Sprint(p.Request, ":", c.FirstRecord, "=", c.Batch.Row(0)[record.FirstFieldColumn].Text, " ")
			return nil
		}))
		if i+1 == len(packages) || packages[i+1].Seal != p.Seal {
			got += "| "
		}
	}
	var parts int
	l.must(control.Select(l.Reader(), "select count(*) from draft_parts").Into(l.Context(), &parts))
	if got += fmt.Sprint("parts ", parts); got != want {
		l.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestADraftJoinsTheStreamAfterThePushesThatCameMeanwhile(t *testing.T) {
	eachLog(t, func(l log) {
		l.push(10)
		d := l.draft(20, 21)
		l.push(11)
		l.must(d.Add(l.Context(), l.records(22)))
		l.want("1:1=10 | 1:2=11 | parts 2")
		l.must(l.append(d))
		l.push(12)
		l.must(d.Discard(l.Context()))
		l.must(l.DiscardDrafts(l.Context()))
		l.want("1:1=10 | 1:2=11 | 2:3=20 2:4=21 2:5=22 | 3:6=12 | parts 2")
	})
}

func TestADiscardedDraftLeavesNothing(t *testing.T) {
	eachLog(t, func(l log) {
		failed, crashed := l.draft(20, 21, 22), l.draft(30, 31)
		l.must(failed.Discard(l.Context()))
		l.want("parts 1")
		l.must(l.DiscardDrafts(l.Context()))
		if l.append(crashed) == nil {
			l.Error("a draft was appended without its data")
		}
		l.push(10)
		l.want("1:1=10 | parts 0")
	})
}
