package format

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"freshet/internal/project"
	"freshet/internal/record"
)

const testSecret = "secret"

// fieldIDs gives each name one ID in all layouts of the tests, as the versions of a source do.
var fieldIDs = map[string]int{}

// layoutOf takes the settings of a source as they stand inside {…}, and further lines of the project file.
func layoutOf(t testing.TB, settings string, lines ...string) *Layout {
	t.Helper()
	dir, text := t.TempDir(), "sources:\n  web: {push: {}, "+settings+"}\n"
	for _, line := range lines {
		text += line + "\n"
	}
	if err := os.WriteFile(filepath.Join(dir, project.FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := project.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	source := p.Sources[0]
	var schema record.Schema
	for _, field := range source.Fields {
		if fieldIDs[field.Name] == 0 {
			fieldIDs[field.Name] = len(fieldIDs) + 1
		}
		schema.Fields = append(schema.Fields, record.Field{ID: fieldIDs[field.Name], Name: field.Name, Type: field.Type})
	}
	for _, name := range source.Key {
		field, _ := schema.Fields.Find(name.Value)
		schema.Key = append(schema.Key, field)
	}
	return NewLayout(source, schema, Settings{Project: p, Secret: []byte(testSecret)})
}

func decode(t testing.TB, l *Layout, body string) (Decoded, [][]record.Value) {
	t.Helper()
	decoded, err := l.DecodeJSON([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	var rows [][]record.Value
	for _, part := range decoded.Parts {
		batch := part.Batch()
		for i := range batch.Len() {
			rows = append(rows, batch.Row(i))
		}
	}
	return decoded, rows
}

func decodeOne(t testing.TB, l *Layout, body string) []record.Value {
	t.Helper()
	_, rows := decode(t, l, body)
	if len(rows) != 1 {
		t.Fatalf("got %d rows, want 1", len(rows))
	}
	return rows[0]
}

func reconvert(l *Layout, from record.Schema, row []record.Value, edits map[string]string) ([]record.Value, error) {
	to := record.NewBuilder(l.Schema().Columns())
	if err := l.Reconvert(to, from, row, edits); err != nil {
		return nil, err
	}
	return to.Batch().Row(0), nil
}

// values has the columns of a row that are not NULL, with fields by name and "absent" for a field with that mark.
type values map[string]string

func valuesOf(schema record.Schema, row []record.Value) values {
	got := values{}
	for i, column := range schema.Columns()[:record.FirstFieldColumn] {
		if row[i].Set && i != record.AbsentColumn {
			got[column.Name] = row[i].Text
		}
	}
	for i, field := range schema.Fields {
		if value := row[record.FirstFieldColumn+i]; value.Set {
			got[field.Name] = value.Text
		}
		if record.Lacks(row, field) {
			got[field.Name] += "absent"
		}
	}
	for i, field := range schema.Key {
		if value := row[schema.OldKeyColumn(i)]; value.Set {
			got["old "+field.Name] = value.Text
		}
	}
	return got
}

// bad adds the columns of a field that does not convert.
func (v values) bad(field, value, reason, rest string) values {
	maps.Copy(v, values{
		"_field": field, "_value": value, "_rest": rest, "_reason": `field "` + field + `" does not convert: ` + reason,
	})
	return v
}

// lacking adds the columns of a required field without a value.
func (v values) lacking(field string) values {
	v["_field"], v["_reason"] = field, `field "`+field+`" is required: the record has no value for it`
	return v
}

func checkRow(t *testing.T, l *Layout, row []record.Value, want values) {
	t.Helper()
	if got := valuesOf(l.Schema(), row); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if again, err := reconvert(l, l.Schema(), row, nil); err != nil || !slices.Equal(again, row) {
		t.Errorf("converting it again gives %q, %v", valuesOf(l.Schema(), again), err)
	}
}

func hashOf(text string) string {
	hasher := hmac.New(sha256.New, []byte(testSecret))
	hasher.Write([]byte(text))
	return hex.EncodeToString(hasher.Sum(nil))
}
