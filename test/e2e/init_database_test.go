package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/source/sourcetest"
	"freshet/internal/warehouse/enginetest"
)

func (p *project) read(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(filepath.Join(p.Dir, name))
	must(p.t, err)
	return string(content)
}

func TestInitPollsEveryTable(t *testing.T) {
	t.Parallel()
	sourcetest.Each(t, func(t *testing.T, db sourcetest.Database) {
		script := `create table "Odd.name ${x}" ("_mode" integer primary key); insert into "Odd.name ${x}" values (7);
			create table notes (note text); insert into notes values ('a'), ('a');
			create table people (id integer primary key, updated_at STAMP);`
		switch db.Kind {
		case sourcetest.Postgres:
			script += `create table orders (id integer primary key, ts timestamptz default now());
				create function touch() returns trigger language plpgsql as 'begin NEW.ts := now(); return NEW; end';
				create trigger touch before update on orders for each row execute function touch()`
		case sourcetest.MariaDB:
			script = strings.ReplaceAll(script, `"`, "`") +
				"create table orders (id integer primary key, ts timestamp default current_timestamp on update current_timestamp)"
		default:
			script += "create table orders (id integer primary key, ts STAMP)"
		}
		db.Run("%s; insert into orders (id) values (1)", script)
		p := &project{Site: enginetest.Site{Dir: t.TempDir()}, t: t}
		must(t, os.WriteFile(filepath.Join(p.Dir, ".env"), []byte("OTHER=1"), 0o644))
		contains(t, p.run(0, "init", "--from", db.URL, "--poll"), "4 tables", "deletes only on a full extraction")

		yaml := p.read("freshet.yaml")
		contains(t, yaml, "_URL}", "# cursor: updated_at", "notes: {kind: append}")
		equal(t, "orders has a cursor", strings.Contains(yaml, "      cursor: ts"), db.Kind != sourcetest.SQLite)
		equal(t, "the project file has the URL", strings.Contains(yaml, "://"), false)
		contains(t, p.read(".env"), "OTHER=1\n", "_URL='"+db.URL+"'\n")
		equal(t, ".gitignore", p.read(".gitignore"), ".env\n")
		info, err := os.Stat(filepath.Join(p.Dir, ".env"))
		must(t, err)
		equal(t, "the mode of .env", info.Mode().Perm(), 0o600)

		p.run(0, "check")
		s := p.serve()
		s.await(`select (select count(*) from notes), (select id from orders), * from "Odd_name_x_"`, "[[2,1,7]]")
		s.stop()
	})
}

func TestInitMirrorsTheSchemasThatHaveTables(t *testing.T) {
	t.Parallel()
	db := sourcetest.New(t, sourcetest.Postgres)
	p := &project{Site: enginetest.Site{Dir: t.TempDir()}, t: t}
	contains(t, p.run(1, "init", "--from", db.URL), "no table")
	db.Run("create schema sales; create schema empty; create table sales.orders (id integer); create table people (id integer)")
	variable := strings.ToUpper(strings.TrimSuffix(filepath.Base(db.URL), "?sslmode=disable"))
	p.env = []string{variable + "_URL=another"}
	p.run(0, "init", "--from", db.URL)
	contains(t, p.read("freshet.yaml"), `mirror: ["public.*", "sales.*"]`, "url: ${"+variable+"_2_URL}")
	equal(t, ".env", p.read(".env"), variable+"_2_URL='"+db.URL+"'\n")
}
