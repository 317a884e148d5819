package project

import (
	"os"
	"path/filepath"
	"testing"

	"freshet/internal/record"
)

func TestAMirroredTableThatIsOnlyReadDirectlyIsNotCaptured(t *testing.T) {
	const text = `
connections: {shop: {url: "postgres://db/shop", mirror: ["public.*"]}}
transfers:
  shop_stock: {type: direct}
  peek: {type: direct, from: shop_orders, to: live_orders}
`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	outline, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	tables := Tables{}
	for _, name := range []string{"orders", "stock"} {
		columns := []Column{{Name: "id", Type: record.Type{Kind: record.BigInt}}}
		tables["shop cdc public."+name] = Table{Schema: "public", Name: name, Columns: columns, Key: []string{"id"}}
	}
	p, err := outline.With(tables)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range p.Sources {
		if s.IsCDC() != (s.Name == "shop_orders") {
			t.Errorf("source %s is captured: %t", s.Name, s.IsCDC())
		}
	}
	if len(p.Sources) != 2 || len(p.Stores) != 1 || len(p.Transfers) != 1 || len(p.Views) != 2 || p.Views[0].Name != "stock" {
		t.Errorf("it has %d sources, %d stores, %d transfers and %d views", len(p.Sources), len(p.Stores), len(p.Transfers), len(p.Views))
	}
}
