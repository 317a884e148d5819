package warehouse_test

import (
	"testing"
	"testing/fstest"

	"freshet/internal/control"
	"freshet/internal/problem"
	"freshet/internal/warehouse"
)

func TestDataOutlastsReopening(t *testing.T) {
	each(t, func(f fixture) {
		f.write(func(tx warehouse.Tx) { f.exec(tx, "insert into freshet.views values (1, 'v', 'select 1')") })
		f.must(f.Close())
		f.Engine = f.site.Engine(f.T)
		f.expect("select name from freshet.views", "v")
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	each(t, func(f fixture) {
		f.define("insert into freshet.warehouse_format values (1000)")
		if err := warehouse.Migrate(f.Context(), f); problem.KindOf(err) != problem.Conflict {
			f.Errorf("got %v", err)
		}
	})
}

func TestEachMigrationRunsOnceOrNotAtAll(t *testing.T) {
	each(t, func(f fixture) {
		files := fstest.MapFS{}
		migrate := func(name, script string) error {
			files["migrations/"+name] = &fstest.MapFile{Data: []byte(script)}
			return f.Define(f.Context(), func(tx warehouse.Tx) error {
				return control.Migrate(f.Context(), tx, "test_format", files)
			})
		}
		f.must(migrate("1.sql", "create table t (a integer); insert into t values (1);"))
		if migrate("2.sql", "insert into t values (9); select nope;") == nil {
			f.Error("a broken migration passed")
		}
		for range 2 {
			f.must(migrate("2.sql", "insert into t values (2);"))
		}
		f.expect("select a from t order by a", "1; 2")
	})
}
