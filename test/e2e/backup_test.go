package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"freshet/internal/backup"
	"freshet/internal/warehouse/enginetest"
)

// backUp gives the folder of a new backup.
func (p *project) backUp() string {
	p.t.Helper()
	dir := filepath.Join(p.t.TempDir(), "backup")
	p.run(0, "backup", dir)
	return dir
}

func openBackup(t *testing.T, dir string) *backup.Folder {
	t.Helper()
	folder, err := backup.Open(t.Context(), dir)
	must(t, err)
	return folder
}

// rowsOf reads one of a backup's tables.
func rowsOf(t *testing.T, dir, name string) (rows []map[string]string) {
	t.Helper()
	folder := openBackup(t, dir)
	table := folder.Tables[slices.IndexFunc(folder.Tables, func(table backup.Table) bool { return table.Name == name })]
	for _, part := range table.Parts {
		batch, err := folder.Batch(table, part)
		must(t, err)
		for i := range batch.Len() {
			row := map[string]string{}
			for c, column := range table.Columns {
				if !batch.IsNull(c, i) {
					row[column.Name] = string(batch.AppendText(nil, c, i))
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestARestoredProjectGoesOnLikeItsOriginal(t *testing.T) {
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
		t.Parallel()
		p := storyProject(t, site)
		s := p.serve()
		kept := firstHalf(p, s)
		before, dir := everything(s), p.backUp()
		holdsNoSecret(t, dir, hush, s.token, kept.Token, "postgres://")
		holdsEveryTable(t, openBackup(t, dir))
		lost := into[feedPage](t, s.feed("totals", "subscriber=crm&limit=1&after="+kept.FeedToken)).Token
		newcomer := into[feedPage](t, s.feed("totals", "subscriber=newcomer")).Token
		s.feed("totals", "subscriber=crm&after="+lost)
		after := secondHalf(p, s, kept)
		s.stop()

		enginetest.Each(t, func(t *testing.T, site enginetest.Site) {
			p := storyProject(t, site)
			printed := p.run(0, "restore", dir)
			contains(t, printed, "freshet feed notify rates bell URL")
			equal(t, "the project has changed: "+printed, strings.Contains(printed, "Since the backup"), false)
			s := p.serve()
			same(t, everything(s), before)
			contains(t, p.run(0, "status"), "a backup holds no URLs")
			same(t, secondHalf(p, s, kept), after)
			refused(t, s.feed("totals", "subscriber=crm&after="+lost), http.StatusConflict, "restored from a backup", "read without a token")
			refused(t, s.feed("totals", "subscriber=newcomer&after="+newcomer), http.StatusConflict, "restore", "read without a token")
			equal(t, "the rows of a new start", len(into[feedPage](t, s.feed("totals", "subscriber=crm")).Records), 1)
		})
	})
}

func holdsNoSecret(t *testing.T, dir string, secrets ...string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		if equal(t, "what others may do with "+path, info.Mode().Perm()&0o077, 0); entry.IsDir() {
			return nil
		}
		content, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(path, ".zst") {
			content, err = zstd.DecodeTo(nil, content)
		}
		for _, secret := range secrets {
			equal(t, path+" has "+secret, strings.Contains(string(content), secret), false)
		}
		return err
	}))
}

// holdsEveryTable goes by the migrations, which the backup does not read.
func holdsEveryTable(t *testing.T, folder *backup.Folder) {
	t.Helper()
	notCarried := []string{"members", "duties", "questions", "touched_objects", "sessions", "scrubs", "views"}
	scripts, err := filepath.Glob("../../internal/*/migrations/*.sql")
	must(t, err)
	equal(t, "there are migrations", len(scripts) >= 2, true)
	for _, path := range scripts {
		script, err := os.ReadFile(path)
		must(t, err)
		for _, match := range regexp.MustCompile(`(?m)^create table (?:freshet\.)?(\w+)`).FindAllStringSubmatch(string(script), -1) {
			held := slices.ContainsFunc(folder.Tables, func(table backup.Table) bool { return table.Name == match[1] })
			equal(t, "the backup has the table "+match[1], held, !slices.Contains(notCarried, match[1]))
		}
	}
}

func TestABackupThatIsNotWholeIsRefused(t *testing.T) {
	p := embedded(t, bookings)
	contains(t, p.run(1, "backup", "none"), "nothing to back up")
	s := p.serve()
	s.push(records(1, 3))
	contains(t, p.run(1, "backup", "."), "is not empty")

	// From elsewhere, the files are the caller's.
	remote := newProject(t, enginetest.Site{Dir: t.TempDir()}, bookings)
	local := remote.env
	remote.env = append(local, "FRESHET_URL="+s.url, "FRESHET_TOKEN="+s.token)
	var summary backup.Summary
	must(t, json.Unmarshal([]byte(remote.run(0, "backup", "good", "--json")), &summary))
	equal(t, "what it is of", fmt.Sprint(summary.Engine, summary.Online, summary.Rows > 3), "DuckDBtrue true")
	good := filepath.Join(remote.Dir, "good")
	contains(t, remote.run(2, "restore", good), "unset FRESHET_URL")
	remote.env = local
	for _, name := range []string{"none", "good"} {
		_, err := os.Stat(filepath.Join(p.Dir, name))
		equal(t, name+" is not in the project's folder", os.IsNotExist(err), true)
	}

	contains(t, p.run(1, "restore", good), "a server is running")
	s.stop()
	contains(t, p.run(1, "restore", good), "has data", "move the folder .freshet away")
	contains(t, p.run(0, "query", "select max(id) as n from bookings", "--format", "ndjson"), `{"n":3}`)

	const part = "store_1.1.arrows.zst"
	flipped := func(content []byte) []byte { content[len(content)/2] ^= 1; return content }
	for _, harm := range []struct {
		file, cause string
		change      func([]byte) []byte // nil removes it
	}{
		{"manifest.json", "not finished", nil},
		{"manifest.json", "manifest.json does not match its checksum", flipped},
		{part, part + " is missing", nil},
		{part, part + " has 10 bytes", func(content []byte) []byte { return content[:10] }},
		{part, part + " does not match its checksum", flipped},
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(good)))
		path := filepath.Join(dir, harm.file)
		content, err := os.ReadFile(path)
		must(t, err)
		if must(t, os.Remove(path)); harm.change != nil {
			must(t, os.WriteFile(path, harm.change(content), 0o600))
		}
		contains(t, remote.run(1, "restore", dir), harm.cause)
	}
	contains(t, remote.run(1, "restore", "nowhere", "--verify"), "there is no folder")
	contains(t, remote.run(0, "restore", good, "--verify"), "Nothing is missing")

	remote.write(strings.Replace(bookings, "key: [id]", "key: [agency]", 1))
	contains(t, remote.run(2, "restore", good), `store "bookings" holds data`)
	remote.write(bookings + "views: {one: {sql: select 1 as one}}")
	contains(t, remote.run(0, "query", "select count(*) as n from bookings", "--format", "ndjson"), `{"n":0}`) // which is no data
	contains(t, remote.run(0, "restore", good), "view one was added")
	contains(t, remote.run(0, "query", "select count(*) as n from bookings", "--format", "ndjson"), `{"n":3}`)
}

func TestWhatDependsOnTheEngineIsCarriedOverOrRefused(t *testing.T) {
	yaml := func(half, text string) string {
		return `
sources:
  web: {push: {}, fields: {id: integer, day: text, code: integer}}
stores: {halves: {key: [id]}, odd: {key: [id]}}
transfers:
  halves: {from: web, to: halves, rules: {half: "` + half + `"}}
  odd:
    from: web
    to: odd
    rules: {d: cast(day as date), ts: cast(day as timestamp), tz: cast(day as timestamptz), text: "` + text + `"}`
	}
	const odd = "select id, d, ts, tz from odd"
	up := newProject(t, enginetest.Postgres(t), yaml("id / 2", "chr(code)"))
	p := embedded(t, yaml("id / 2", "chr(code)"))
	s := p.serve()
	s.push(`{"id": 1, "day": "0044-03-15 (BC)", "code": 65} {"id": 3, "day": "infinity"} {"id": 5, "day": "12345-01-01"}`)
	s.do("/v1/sources/web/close", "{}")
	s.push(`{"id": 7, "day": "-infinity"} {"id": 9, "code": 0}`)
	contains(t, up.run(1, "restore", p.backUp()), `store "odd" has a row that this warehouse does not take`, "erase that row")
	s.do("/v1/stores/odd/erase", `{"where": "id = 9"}`)
	dir, values := p.backUp(), s.sorted(odd)
	contains(t, up.run(0, "restore", dir), `transfer "halves" has SQL that PostgreSQL may compute otherwise`, "id / 2")

	up.write(yaml("id / 2.0::float8", "chr(code)"))
	moved := up.serve()
	moved.expect("select half from halves order by id limit 2", "[[0.5],[1.5]]")
	moved.expect("select count(*) from odd where (d, ts, tz) = (day::date, day::timestamp, day::timestamptz)", "[[4]]")
	refused(t, moved.call(http.MethodPost, "/v1/requests/s-web-1/undo", "{}"), http.StatusConflict, "ran on DuckDB then", "freshet rebuild")
	down := newProject(t, enginetest.Site{Dir: t.TempDir()}, yaml("id / 2", "chr(code)"))
	down.run(0, "restore", up.backUp())
	equal(t, "the values, there and back", down.serve().sorted(odd), values)

	moved.do("/v1/stores/halves/rebuild", "{}")
	moved.do("/v1/stores/odd/rebuild", "{}")
	moved.do("/v1/requests/s-web-1/undo", "{}")
	moved.expect("select half from halves where id < 9", "[[3.5]]")
}
