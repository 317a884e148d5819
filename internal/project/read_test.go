package project

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/internal/record"
)

// readFiles reads a project from its main file and pairs of further names and contents.
func readFiles(t *testing.T, main string, more ...string) (*Project, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "a[1]") // would be a pattern to a careless glob
	for files := slices.Concat(more, []string{FileName, main}); len(files) > 0; files = files[2:] {
		path := filepath.Join(dir, files[0])
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[1]), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return Read(dir)
}

func mustRead(t *testing.T, main string, more ...string) *Project {
	t.Helper()
	p, err := readFiles(t, main, more...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func line(n int) Place            { return Place{FileName, n} }
func at(n int, value string) Text { return Text{Value: value, At: line(n)} }

const everything = `warehouse: postgres://db/x
timezone: Europe/Berlin
memory: 512MiB
limits: {body: 1GB, record: 1MiB, nesting: 9, fields: 10, query_time: 1d12h, query_rows: 1_000}
sources:
  web:
    description: Bookings
    push:
    key: id
    partial: true
    mode_field: RECORDMODE
    negated: []
    request: {max_age: 7d}
    mask: {Customer: hash, card.number: drop}
    fields:
      id: {type: bigint, required: true, description: ""}
      customer: {type: text, from: customer.number, alpha: 10}
      _id: decimal(12,2)
stores:
  rates: {key: [currency], valid: [a, b], fields: {a: date}}
  log: {kind: append}
transfers:
  web:
    from: web
    to: log
    type: realtime
    filter: agency <> 'TEST' # not this
    lookups:
      fx: {store: rates, key: {currency: cur}, at: day, missing: ignore}
    rules:
      eur: |
        amount
          * fx.rate
      changes: {sum: 1}
      price: 1.50
      flag: true
      remark: null
      code: 007
    checks:
      positive: amount >= 0
      plausible: {warn: amount < 100000}
    group_by: [id]
    errors: {mode: hold, max: 0, supersede: true}
views:
  all: {union: [rates, log], key: id}
  some:
    sql: >
      select 1
      from log
`

func TestEverySetting(t *testing.T) {
	for _, text := range []string{everything, "\uFEFF" + strings.ReplaceAll(everything, "\n", "\r\n")} {
		p := mustRead(t, text)
		equal(t, []any{p.Warehouse, p.Timezone.String(), p.Memory, p.Limits}, []any{
			"postgres://db/x", "Europe/Berlin", int64(512 << 20), Limits{1e9, 1 << 20, 9, 10, 36 * time.Hour, 1000, DefaultLimits.PollWindow, DefaultLimits.DirectRows, DefaultLimits.SQLConnections},
		})
		equal(t, *p.Sources[0], Source{
			Object: Object{Name: "web", Description: "Bookings", At: line(6)},
			Key:    []Text{at(9, "id")}, Partial: true, ModeField: "RECORDMODE", Negated: []Text{},
			Request: Thresholds{1_000_000, 7 * 24 * time.Hour}, MaxAttempts: 10,
			Masks: []Mask{{"customer.number", Hash}, {"card.number", Drop}},
			Fields: []Field{
				{Name: "id", At: line(16), Type: record.Type{Kind: record.BigInt}, Required: true, From: "id"},
				{Name: "customer", At: line(17), Type: record.Type{Kind: record.Text}, From: "customer.number", Alpha: 10},
				{Name: "_id", At: line(18), Type: record.Type{Kind: record.Decimal, Precision: 12, Scale: 2}, From: "_id"},
			},
		})
		equal(t, *p.Stores[0], Store{
			Object: Object{Name: "rates", At: line(20)}, Kind: Standard, Key: []Text{at(20, "currency")},
			Valid:  []Text{at(20, "a"), at(20, "b")},
			Fields: []Field{{Name: "a", At: line(20), Type: record.Type{Kind: record.Date}, From: "a"}},
		})
		equal(t, *p.Stores[1], Store{Object: Object{Name: "log", At: line(21)}, Kind: Append})
		equal(t, *p.Transfers[0], Transfer{
			Object: Object{Name: "web", At: line(23)}, Batch: Batch{PackageSize: 100_000, Parallel: 4},
			From: at(24, "web"), To: at(25, "log"),
			Filter:  at(27, "agency <> 'TEST'"),
			Lookups: []Lookup{{"fx", line(29), at(29, "rates"), []LookupKey{{"currency", at(29, "cur")}}, at(29, "day"), true}},
			Rules: []Rule{
				{"eur", at(31, "amount\n  * fx.rate"), Overwrite}, {"changes", at(34, "1"), Sum},
				{"price", at(35, "1.50"), Overwrite}, {"flag", at(36, "true"), Overwrite},
				{"remark", at(37, ""), Overwrite}, {"code", at(38, "007"), Overwrite},
			},
			Checks:  []Check{{"positive", at(40, "amount >= 0"), false}, {"plausible", at(41, "amount < 100000"), true}},
			GroupBy: []Text{at(42, "id")}, Errors: Errors{Hold, 0, true}, Request: DefaultThresholds, MaxAttempts: 10,
		})
		equal(t, *p.Views[0], View{
			Object: Object{Name: "all", At: line(45)}, Union: []Text{at(45, "rates"), at(45, "log")}, Key: []Text{at(45, "id")},
		})
		equal(t, p.Views[1].SQL, at(47, "select 1 from log"))
	}
}

func TestDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "---\n", "%YAML 1.2\n---\nsources:\n"} {
		p := mustRead(t, text)
		p.Written, p.places, p.files, p.outline, p.outlineMistakes, p.dotenv, p.Tables, p.contents = nil, nil, nil, nil, nil, nil, nil, nil
		equal(t, *p, Project{
			Dir: p.Dir, Timezone: time.UTC, Limits: DefaultLimits,
			Retention: Retention{7 * 24 * time.Hour, Forever}, Alerts: Alerts{Lag: 5 * time.Minute, RetainedLog: 10e9},
		})
	}
	p := mustRead(t, "sources: {a: {push: {}}}\ntransfers: {a: {from: a, to: b}}")
	equal(t, *p.Sources[0], Source{Object: Object{Name: "a", At: line(1)}, Request: DefaultThresholds, MaxAttempts: 10})
	equal(t, p.Transfers[0].Errors, Errors{Mode: Load, Max: NoLimit})
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	p := mustRead(t, `stores:
  a: &base
    key: &key [id]
    version: v
  b:
    version: w
    <<: *base
  c: {<<: [{version: x}, *base]}
  d: {key: *key}
`)
	var got []string
	for _, store := range p.Stores {
		got = append(got, store.Key[0].Value+" "+store.Version.Value)
	}
	equal(t, got, []string{"id v", "id w", "id x", "id "})
}

func TestEnvironment(t *testing.T) {
	t.Setenv("FIRST", "environment")
	p := mustRead(t, "memory: ${SIZE}\nviews:\n  a:\n    sql: ${FIRST} ${SECOND} $${THIRD} $1 $$x$$\n",
		".env", "FIRST=file\nSECOND='${FIRST}'\nSIZE=4GB\n")
	equal(t, []any{p.Memory, p.Views[0].SQL.Value}, []any{int64(4e9), "environment ${FIRST} ${THIRD} $1 $$x$$"})
}

func TestIncludes(t *testing.T) {
	p, err := readFiles(t, "include: [flows/*.yaml, flows/a.yaml, '*.yaml', none/*.yaml]\nstores: {main: {key: id}}",
		"flows/b.yaml", "memory: 1GB\nviews:\n  A: {sql: x}", "flows/a.yaml", "stores:\n  a: {key: id}")
	equal(t, err.Error(), `flows/b.yaml:1: unknown key "memory"; use one of: chains, connections, daemons, sources, stores, transfers, views
flows/b.yaml:3: view "A": the name is taken by store "a" at flows/a.yaml:2; rename one of them`)
	equal(t, []Object{p.Stores[0].Object, p.Stores[1].Object, p.Views[0].Object}, []Object{
		{Name: "main", At: line(2)},
		{Name: "a", At: Place{"flows/a.yaml", 2}},
		{Name: "A", At: Place{"flows/b.yaml", 3}, Broken: true},
	})
}

func TestOnlyObjectsWithMistakesAreBroken(t *testing.T) {
	p, err := readFiles(t, "memory: 1\nstores:\n  a: &bad {key: '${NOT_SET}'}\n  b: {key: id}\n  c: *bad\n")
	mistakes, _ := errors.AsType[Mistakes](err)
	equal(t, []any{len(mistakes), p.Stores[0].Broken, p.Stores[1].Broken, p.Stores[2].Broken}, []any{3, true, false, true})
}

func TestUnreadableFiles(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	p, err := Read(".")
	equal(t, []any{p == nil, err.Error()}, []any{true, "freshet.yaml: there is no such file in " + dir +
		"; run `freshet init` to start a project, or name the project's folder with -C"})
	p, err = readFiles(t, "include: a.yaml", "a.yaml", "\xff")
	equal(t, []any{p == nil, err.Error()}, []any{true, "a.yaml: the file is not UTF-8 text; save it as UTF-8"})
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	t.Setenv("S", `hunter2"`)
	t.Setenv("D", "decimal(777,2)")
	for _, text := range []string{
		"warehouse: mysql://me:hunter2@db", "warehouse: postgres://me:hunter2@db\n  bad: [", "warehouse: ${S}",
		"memory: ${S}", "timezone: x${S}", "include: ${S}", "stores: {a: {kind: '${S}', key: ['${S}', '${S}']}}",
		"sources: {a: {key: '${S}', fields: {a: '${S}', b: '${D}', c: {type: date, format: '${S}'}}}}",
	} {
		_, err := readFiles(t, text)
		if err == nil || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "777") {
			t.Errorf("%s gives %v", text, err)
		}
	}
	_, err := readFiles(t, "", ".env", "A='hunter2")
	equal(t, err.Error(), ".env: the file cannot be read; check its permissions, and that each line is NAME=value")
}
