package record

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/go-faster/jx"
)

func same(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := fmt.Sprintf("%v", got); text != "["+want+"]" {
		t.Errorf("got %s, want [%s]", text, want)
	}
}

var threeColumns = []Column{{"name", Type{Kind: Text}}, {"unused", Type{Kind: Date}}, {"n", Type{Kind: Integer}}}

func twoRows() *Builder {
	first, second := NewBuilder(threeColumns), NewBuilder(threeColumns)
	first.SetInt(2, 7)
	first.EndRow()
	second.SetText(0, "abc")
	second.EndRow()
	first.Append(second)
	return first
}

func TestAppend(t *testing.T) {
	b := twoRows()
	same(t, "2 27 1 0", b.Len(), b.Size(), b.Count(0), b.Count(1))
	batch := b.Batch().Numbered(41)
	same(t, "[{ false} { false} {7 true} {41 true}]", batch.Row(0))
	same(t, "[{abc true} { false} { false} {42 true}]", batch.Row(1))
	chosen := batch.Arrow([]int{1, 3})
	same(t, "[0 2 3] unused 2 [41 42]", Filled(batch), chosen.ColumnName(0), chosen.Column(0).NullN(), chosen.Column(1))
}

func TestDecodeBatchRefusesOtherData(t *testing.T) {
	var encoded bytes.Buffer
	if err := twoRows().Batch().Encode(&encoded); err != nil {
		t.Fatal(err)
	}
	_, err := DecodeBatch(encoded.Bytes(), []Column{threeColumns[0], {"n", Type{Kind: BigInt}}})
	same(t, "column n of type int32 is not in the package's schema", err)
	if _, err := DecodeBatch(encoded.Bytes()[:encoded.Len()/2], threeColumns); err == nil {
		t.Error("half a package was read")
	}
}

func TestEncodeJSON(t *testing.T) {
	for _, c := range [][3]string{
		{"bigint", "9007199254740993", "9007199254740993"}, {"decimal(3,2)", "1.50", `"1.50"`}, {"boolean", "true", "true"},
		{"double", "1e+21", "1e+21"}, {"double", "NaN", `"NaN"`}, {"double", "-Inf", `"-Inf"`},
		{"json", `{"a":1}`, `{"a":1}`}, {"json", "{", `"{"`}, {"text", "\"\n", `"\"\n"`}, {"text", "", "null"},
	} {
		var to jx.Encoder
		Value{c[1], c[1] != ""}.EncodeJSON(&to, mustType(t, c[0]))
		same(t, c[2], to.String())
	}
}

func TestSchema(t *testing.T) {
	id, name := Field{1, "id", Type{Kind: BigInt}}, Field{11, "Name", Type{Kind: Text}}
	schema := Schema{Fields: Fields{id, name}, Key: Fields{id}}
	columns := schema.Columns()
	same(t, "[{f1 bigint} {f11 text} {old1 bigint}] old1", columns[FirstFieldColumn:],
		columns[schema.OldKeyColumn(0)].Name)
	same(t, "1 -1 [id Name]", schema.Fields.Index("NAME"), schema.Fields.Index("x"), schema.Fields.Names())
	row := make([]Value, len(columns))
	row[AbsentColumn] = Value{name.AbsentMark(), true}
	same(t, "false true", Lacks(row, id), Lacks(row, name))
}
