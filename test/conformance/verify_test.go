package conformance

import (
	"fmt"
	"strings"
	"testing"

	"freshet/internal/source/sourcetest"
	"freshet/internal/verify"
)

// wantVerdict compares the rows on both sides, and the keys that differ.
func (w *world) wantVerdict(store, want string) verify.Report {
	w.Helper()
	report := post[verify.Report](w, "/v1/stores/"+store+"/verify", nil)
	got := fmt.Sprint(report.InSource.Rows, " ", report.InStore.Rows)
	for _, difference := range report.Keys {
		got += "; " + difference.Kind
		for _, value := range difference.Key {
			got += " " + *value
		}
	}
	w.equal("the comparison of "+store, got, want)
	w.equal("it agrees", report.Agrees, report.InSource == report.InStore)
	w.equal("the differences", report.Differences, int64(len(report.Keys)))
	return report
}

func TestVerifyNamesTheKeysThatDiffer(t *testing.T) {
	const script = `create table t (a text, b text, n integer, email text, primary key (a, b)); create table log (n integer); create table few (like t including all);
		insert into t values ('4', '56', 1, 'x'), ('45', '6', null, 'y'), ('7', '', 3, null); insert into log values (1), (1), (2)`
	const project = `{tables: ["*"], mask: {t.email: hash}}
transfers:
  shop_t: {rules: {twice: 2 * n}, checks: {small: n is null or n < 10}}
  shop_few: {filter: n > 0}
`
	mirroredOnEach(t, script, project, func(w mirror) {
		w.equal("what is left out", fmt.Sprint(w.wantVerdict("t", "3 3").NotCompared), "[twice]")
		w.wantVerdict("log", "3 3")
		w.run("update t set n = 10 where a = '4'; insert into t values ('8', '9', 11); update log set n = 3 where n = 2")
		operate[struct{}](w.world, "/v1/stores/t/delete", map[string]string{"where": "a = '7'"})
		w.wantVerdict("t", "4 2; different 4 56; missing 7 ; missing 8 9")
		w.wantVerdict("log", "3 3; extra 2; missing 3")
		_ = w.refused("/v1/stores/few/verify", nil, "one row for each")
	})
}

func TestVerifyFindsTheDeletesThatPollingMisses(t *testing.T) {
	eachShop(t, stampedTable+"; insert into t values (1, 1, '2026-01-01 08:00:00'), (2, 1, '2026-01-01 09:00:00')", polledRows, func(w shop) {
		w.wantVerdict("copy", "2 2")
		w.db.Run("delete from t where id = 1")
		w.wantVerdict("copy", "1 2; extra 1")
	})
}

func TestVerifyTakesATableThatIsPolledWhole(t *testing.T) {
	project := strings.Replace(polledRows, ", cursor: ts", "", 1) + "\n"
	oneShop(t, sourcetest.SQLite, stampedTable+"; insert into t (id, v) values (1, 1), (2, 10)", project, func(w shop) {
		w.wantVerdict("copy", "2 2")
		w.apply("copy: {from: t, to: copy}", "copy: {from: t, to: copy, checks: {small: v < 20}}")
		w.db.Run("update t set v = 20 where id = 2")
		w.wantVerdict("copy", "2 2; different 2")
	})
}
