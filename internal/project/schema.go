package project

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"
)

//go:embed schema.yaml
var schemaSource []byte

const schemaFile = "schema.json"

// SchemaLine has an editor with the YAML language server complete and explain the file that starts with it.
const SchemaLine = "# yaml-language-server: $schema=" + DataFolder + "/" + schemaFile + "\n"

// Schema is the JSON Schema of a project's files. It is for editors; what counts is Read.
func Schema() []byte {
	compact, err := yaml.YAMLToJSON(schemaSource)
	var indented bytes.Buffer
	if err != nil || json.Indent(&indented, compact, "", "  ") != nil {
		panic("schema.yaml is not valid")
	}
	return indented.Bytes()
}

// MakeDataFolder makes the folder for a project's data, which only its owner can read, and Git leaves out.
func MakeDataFolder(dir string) error {
	folder := filepath.Join(dir, DataFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	ignore := filepath.Join(folder, ".gitignore")
	if _, err := os.Stat(ignore); err == nil { // so that a full disk keeps nobody from opening the project
		return nil
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}

// WriteSchema puts this release's schema where SchemaLine names it.
func WriteSchema(dir string) error {
	return os.WriteFile(filepath.Join(dir, DataFolder, schemaFile), Schema(), 0o600)
}
