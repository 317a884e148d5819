package warehouse_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"freshet/internal/warehouse"
)

func TestDialect(t *testing.T) {
	each(t, func(f fixture) {
		d := f.Dialect()
		f.define("create table t (k text" + d.ScannedText + ", n integer, v text); " +
			"insert into t values ('a', 1, 'x'), ('a', 2, null), ('a', 3, 'ä'), (null, 4, 'y')")
		last := func(condition string) string { return fmt.Sprintf(d.Last, "v", "n", condition) }
		f.expect("select "+last("n < 2")+", "+last("n < 3")+", "+last("n < 4")+" || '!', "+last("false")+" from t",
			"x null ä! null")
		f.expect("select count(*) from t a join t b on "+fmt.Sprintf(d.Same, "a.k", "b.k"), "10")
		f.expect("select n from t where "+fmt.Sprintf(d.Same, "k = 'a' or false", "n = 1")+" = true", "1")
		f.expect("select "+fmt.Sprintf(d.ByteLength, "v")+" from t where n = 3", "2")
		f.write(func(tx warehouse.Tx) {
			_, err := tx.Compute(f.Context(), "work", "select "+d.RowID+" as place from t where n = 2")
			f.must(err)
			f.exec(tx, "update t set v = 'found' from work where t."+d.RowID+" = work.place")
		})
		f.expect("select n from t where v = 'found'", "2")
		if d.Hash != "" {
			f.expect("select count(distinct cast("+fmt.Sprintf(d.Hash, "k, v")+" as "+d.HashType+")) from t", "4")
		}
		if d.Try != "" {
			f.expect("select count("+fmt.Sprintf(d.Try, "cast(v as integer)")+") from t", "0")
		}
	})
}

func TestDescribe(t *testing.T) {
	each(t, func(f fixture) {
		want := map[string]string{
			"null": "text", "'a'": "text", "cast('a' as varchar(5))": "text", "cast(1 as real)": "double",
			"interval '1 day'": "none", "array[1]": "nested", "row(1, 'a')": "nested", "count(*)": "bigint",
			"now()": "timestamptz", "cast(null as timestamp(3))": "timestamp",
			"cast(max(1 / (random() * 0)) as integer)": "integer", // it is not run
		}
		for typeName := range edges {
			want[f.Dialect().Null(f.column("", typeName).Type)] = typeName
		}
		own := map[string]string{
			"1.5 * 2": "decimal(38,12)", "cast(1 as numeric(50,2))": "none", "cast('1' as jsonb)": "json",
			"cast('a' as name)": "text",
		}
		if f.embedded() {
			own = map[string]string{
				"sum(1)": "decimal(38,0)", "hash(1)": "decimal(38,0)", "cast(1 as tinyint)": "smallint",
				"cast('a' as enum('a', ']'))": "text", "{'a': 1}": "nested", "map {1: 2}": "nested",
				"cast(null as enum('a')[])": "nested", "'a' collate nocase": "text",
			}
		}
		maps.Copy(want, own)
		for expression, want := range want {
			columns, err := f.Describe(f.Context(), "select "+expression+" as c")
			if err != nil {
				f.Errorf("%s: %v", expression, err)
				continue
			}
			got := columns[0].Type.String()
			if columns[0].Nested && got == "none" {
				got = "nested"
			}
			if native := columns[0].Native; got != want || native == "" || native != strings.ToLower(native) {
				f.Errorf("%s: got %+v, want %s", expression, columns[0], want)
			}
		}

		columns, err := f.Describe(f.Context(), `select 1 as a, 'x' as a, true as "B c" -- the end`+"\n;")
		f.must(err)
		if got := fmt.Sprint(columns); !strings.HasPrefix(got, "[{a integer integer false} {a text ") ||
			!strings.HasSuffix(got, "{B c boolean boolean false}]") {
			f.Errorf("got %s", got)
		}

		f.define("create table t (a integer)")
		for _, query := range []string{
			"select nope", "selec 1", "select * from nope", "insert into t values (1); select 1",
		} {
			_, err := f.Describe(f.Context(), query)
			f.expectSQLError(err, false)
		}
		f.expect("select count(*) from t", "0")
	})
}
