package warehouse_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/internal/control"
	"freshet/internal/record"
	"freshet/internal/warehouse"
	"freshet/internal/warehouse/enginetest"
)

var nines, long = strings.Repeat("9", 38), strings.Repeat("long ", 60000)

// edges has values of each type in their standard form.
var edges = map[string][]string{
	"text":     {"", " ", `\N`, `\.`, "tab\tline\nreturn\r\\", `'"`, "NULL", "ä€😀", long},
	"boolean":  {"true", "false"},
	"smallint": {"-32768", "0", "32767"},
	"integer":  {"-2147483648", "2147483647"},
	"bigint":   {"-9223372036854775808", "9007199254740993", "9223372036854775807"},
	"double": {"0", "-0", "0.1", "0.30000000000000004", "5e-324", "2.2250738585072014e-308", "1e+15",
		"-1.7976931348623157e+308", "NaN", "Infinity", "-Infinity"},
	"decimal(1,0)":   {"-9", "0"},
	"decimal(4,2)":   {"-99.99", "0.01", "-0.10"},
	"decimal(9,3)":   {"-999999.999", "0.000"},
	"decimal(18,18)": {"-0." + nines[:18], "0.000000000000000001"},
	"decimal(19,0)":  {nines[:19], "-" + nines[:19]},
	"decimal(38,0)":  {nines, "-" + nines, "-1"},
	"decimal(38,38)": {"0." + nines, "-0." + nines},
	"date":           {"0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31"},
	"time":           {"00:00:00", "12:00:00.5", "23:59:59.999999"},
	"timestamp":      {"0001-01-01T00:00:00", "1969-12-31T23:59:59.999999", "9999-12-31T23:59:59.999999"},
	"timestamptz": {"0001-01-01T00:00:00Z", "1582-10-10T00:00:00Z", "1969-12-31T23:59:59.999999Z",
		"9999-12-31T23:59:59.999999Z"},
	"uuid": {"00000000-0000-0000-0000-000000000000", "80000000-0000-4000-8000-00000000000a",
		"ffffffff-ffff-ffff-ffff-ffffffffffff"},
	"json": {`null`, `""`, `{"b": 1,  "a": 2, "a": 3}`, "[1.10,\n12345678901234567890123]", `"\u0000\\\n"`, `1e999`,
		`"\ud83d\ude00"`},
	"bytes": {"", "AA==", "XAoJ/w==", strings.Repeat("////", 100)},
}

func (f fixture) column(name, typeName string) record.Column {
	parsed, err := record.ParseType(typeName)
	f.must(err)
	return record.Column{Name: name, Type: parsed}
}

// batch has the values in the first column, then a row of NULLs.
func (f fixture) batch(columns []record.Column, values ...string) record.Batch {
	f.Helper()
	builder := record.NewBuilder(columns)
	for _, value := range values {
		if err := builder.Convert(0, []byte(value), &record.Notation{Zone: time.UTC}, false); err != nil {
			f.Fatalf("%s %v", value, err)
		}
		builder.EndRow()
	}
	builder.EndRow()
	return builder.Batch()
}

func (f fixture) values(from control.Reader, column record.Column, relation string) (all []record.Value) {
	f.Helper()
	f.must(warehouse.SelectColumns(f.Context(), from, f.Dialect(), []record.Column{column}, relation,
		func(row []record.Value) error {
			all = append(all, row[0])
			return nil
		}))
	return all
}

// sameValue allows for the engines' different ideas of when a double needs an exponent.
func sameValue(t record.Type, got record.Value, want string) bool {
	if t.Kind == record.Double && !strings.ContainsAny(want, "nN") {
		a, _ := strconv.ParseFloat(got.Text, 64)
		b, _ := strconv.ParseFloat(want, 64)
		return got.Set && fmt.Sprint(a) == fmt.Sprint(b)
	}
	return got.Set && got.Text == want
}

func TestEveryTypeLoadsExactly(t *testing.T) {
	each(t, func(f fixture) {
		f.define("create table t (a integer)")
		// The second round is the first in which DuckDB finds an Arrow view, and the third uses it after a change.
		for _, afterExec := range []bool{true, false, true} {
			for typeName, want := range edges {
				columns := []record.Column{f.column("v", typeName), f.column("unset", typeName)}
				batch := f.batch(columns, want...).Numbered(1)
				f.write(func(tx warehouse.Tx) {
					if afterExec {
						f.exec(tx, "insert into t values (1)")
					}
					f.must(tx.Load(f.Context(), "work", batch.Columns, batch))
					got := f.values(tx, batch.Columns[0], "work order by _record")
					if len(got) != len(want)+1 || got[len(want)].Set {
						f.Fatalf("%s: got %d values, want %d and a NULL", typeName, len(got), len(want))
					}
					for i := range want {
						if !sameValue(batch.Columns[0].Type, got[i], want[i]) {
							f.Errorf("%s: got %.80q, want %.80q", typeName, got[i].Text, want[i])
						}
					}
					f.expectIn(tx, "select count(unset) from work", "0")
				})
			}
		}
	})
}

func TestLoadAddsWhateverItIsGiven(t *testing.T) {
	each(t, func(f fixture) {
		columns := []record.Column{f.column("n", "integer"), f.column("unset", "date")}
		empty, onlyNull := record.NewBuilder(columns).Batch(), f.batch(columns)
		many := f.batch(columns, slices.Repeat([]string{"1"}, 50000)...)
		f.write(func(tx warehouse.Tx) {
			for _, step := range []struct {
				batches []record.Batch
				want    string
			}{
				{nil, "0 0"},
				{[]record.Batch{empty}, "0 0"},
				{[]record.Batch{onlyNull, onlyNull}, "2 0"},
				{[]record.Batch{onlyNull, empty, f.batch(columns, "7"), empty}, "5 7"},
				{[]record.Batch{many, many, many}, "150008 150007"},
			} {
				f.must(tx.Load(f.Context(), "work", columns, step.batches...))
				f.expectIn(tx, "select count(*), cast(coalesce(sum(n), 0) as bigint) from work "+
					"where unset is null or unset > date '2000-01-01'", step.want)
			}
		})
	})
}

// DuckDB commits such a series as one.
func TestSeriesOfLoadsOutlastsAFailingQuery(t *testing.T) {
	each(t, func(f fixture) {
		columns, others := []record.Column{f.column("n", "integer")}, []record.Column{f.column("s", "text")}
		f.write(func(tx warehouse.Tx) {
			for _, fill := range []func(context.Context, string, string) (int64, error){tx.Compute, tx.Extend} {
				for range 2 {
					f.must(tx.Load(f.Context(), "work", columns, f.batch(columns, "1")))
					f.must(tx.Load(f.Context(), "work", columns, f.batch(columns, "10")))
					f.must(tx.Load(f.Context(), "other", others, f.batch(others, "a")))
				}
				_, err := fill(f.Context(), "work", badValue)
				f.expectSQLError(err, true)
			}
			f.expectIn(tx, "select cast(sum(n) as bigint), (select count(s) from other) from work", "44 4")
		})
	})
}

func TestConnectionsHaveTheProjectsZone(t *testing.T) {
	zone, err := time.LoadLocation("Asia/Kolkata")
	if err != nil {
		t.Skip(err)
	}
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		f := fixture{t, site.EngineIn(t, zone), site}
		f.expect("select cast(cast(timestamptz '2026-06-01 20:00:00+00' as date) as text)", "2026-06-02")
		columns := []record.Column{f.column("at_time", "timestamptz")}
		f.write(func(tx warehouse.Tx) {
			f.must(tx.Load(f.Context(), "work", columns, f.batch(columns, "2026-06-01T20:00:00Z")))
			got := f.values(tx, columns[0], "work where cast(at_time as text) = '2026-06-02 01:30:00+05:30'")
			if len(got) != 1 || got[0].Text != "2026-06-01T20:00:00Z" { // values leave the engine in UTC
				t.Errorf("got %v", got)
			}
		})
	})
}

func TestLoaderTakesColumnsThatFillLater(t *testing.T) {
	each(t, func(f fixture) {
		columns := []record.Column{f.column("n", "integer"), f.column("late", "text"), f.column("unset", "date")}
		late := record.NewBuilder(columns)
		late.SetText(1, "here")
		late.EndRow()
		f.write(func(tx warehouse.Tx) {
			loader := warehouse.Loader{Tx: tx, Table: "work"}
			for _, batch := range []record.Batch{f.batch(columns, "1"), f.batch(columns, "2"), late.Batch(), f.batch(columns, "4")} {
				f.must(loader.Add(f.Context(), []record.Batch{batch}))
			}
			const query = "select count(*), cast(sum(n) as bigint), max(late), count(late), count(unset) from "
			f.expectIn(tx, query+loader.Relation()+" r", "7 7 here 1 0")
		})
	})
}
