package project

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

var update = flag.Bool("update", false, "write docs/settings.md from the schema")

type schemaNode struct {
	Ref                  string `json:"$ref"`
	Description          string
	Default              json.RawMessage
	Enum                 []string
	Properties           json.RawMessage
	AdditionalProperties json.RawMessage
	Items                *schemaNode
	AnyOf                []schemaNode
	Definitions          map[string]schemaNode
}

// setting is a key of the schema, with the keys above it. NAME stands for any name, and - for an item of a list.
type setting struct {
	path []string
	schemaNode
}

func allSettings(t *testing.T) (all []setting) {
	t.Helper()
	decode := func(text []byte, into any) {
		if err := json.Unmarshal(text, into); err != nil {
			t.Fatal(err)
		}
	}
	var root schemaNode
	decode(Schema(), &root)
	var walk func(path []string, n schemaNode)
	walk = func(path []string, n schemaNode) {
		if n.Ref != "" {
			n = root.Definitions[filepath.Base(n.Ref)]
		}
		if n.Properties != nil {
			var properties map[string]schemaNode
			var inOrder yaml.MapSlice
			if decode(n.Properties, &properties); yaml.Unmarshal(n.Properties, &inOrder) != nil {
				t.Fatal(path)
			}
			for _, item := range inOrder {
				key := item.Key.(string)
				all = append(all, setting{slices.Concat(path, []string{key}), properties[key]})
				walk(slices.Concat(path, []string{key}), properties[key])
			}
		}
		if bytes.HasPrefix(n.AdditionalProperties, []byte("{")) {
			var each schemaNode
			decode(n.AdditionalProperties, &each)
			walk(slices.Concat(path, []string{"NAME"}), each)
		}
		if n.Items != nil {
			walk(slices.Concat(path, []string{"-"}), *n.Items)
		}
		for _, choice := range n.AnyOf {
			walk(path, choice)
		}
	}
	walk(nil, root)
	return all
}

func (s setting) with(value string) string {
	for _, key := range slices.Backward(s.path) {
		if value = "{" + key + ": " + value + "}"; key == "-" {
			value = "[" + value[len("{-: "):len(value)-1] + "]"
		}
	}
	return value
}

func TestTheSchemaHasNoKeyOrChoiceThatTheReaderLacks(t *testing.T) {
	for _, s := range allSettings(t) {
		for _, value := range append([]string{""}, s.Enum...) {
			_, err := readFiles(t, s.with(fmt.Sprintf("%q", value)))
			if message := fmt.Sprint(err); strings.Contains(message, "unknown key") || strings.Contains(message, "is not known") {
				t.Errorf("%s: %s", s.with(value), message)
			}
		}
		if s.Description == "" {
			t.Errorf("%v has no description", s.path)
		}
	}
	_, err := readFiles(t, setting{path: []string{"chains", "NAME", "steps", "-", "load", "none"}}.with("x"))
	equal(t, strings.Contains(fmt.Sprint(err), `unknown key "none"`), true)
}

func TestTheSchemaHasEveryKeyOfTheReader(t *testing.T) {
	described := map[string]bool{}
	for _, s := range allSettings(t) {
		described[s.path[len(s.path)-1]] = true
	}
	sources, _ := filepath.Glob("*.go")
	key := regexp.MustCompile(`"(\w+)": +(?:into\(|parsed\(|func\(n? ?node\)|r\.\w+\(&|name\b|objects\()|known\["(\w+)"\]|StepKind = "(\w+)"`)
	found := 0
	for _, source := range sources {
		text, _ := os.ReadFile(source)
		for _, match := range key.FindAllStringSubmatch(string(text), -1) {
			if found++; !described[match[1]+match[2]+match[3]] {
				t.Errorf("schema.yaml lacks the key of %s in %s", match[0], source)
			}
		}
	}
	if found < len(described) {
		t.Errorf("only %d keys were found in the reader", found)
	}
}

func TestTheExamplesMeetTheSchema(t *testing.T) {
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	validate := func(text string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return err
		}
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		return schema.Validate(value)
	}
	examples := []string{everything}
	projects, _ := filepath.Glob("../../examples/*/" + FileName)
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, path := range slices.Concat(projects, pages) {
		text, _ := os.ReadFile(path)
		if filepath.Ext(path) != ".md" {
			examples = append(examples, string(text))
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			examples = append(examples, block[1])
		}
	}
	for _, example := range examples {
		if err := validate(example); err != nil {
			t.Errorf("%v, in:\n%s", err, example)
		}
	}
	for _, wrong := range []string{"source: {}", "stores: {a: {kind: sum}}", "sources: {a: {fields: {id: {typ: text}}}}", "chains: {a: {steps: [{lode: a}]}}"} {
		equal(t, validate(wrong) != nil, true)
	}
}

const settingsHead = "# Settings\n\nEvery key of [the project file](project-file.md), which also says where each is explained. Any object can have a\n" +
	"`description`. This page is written from the JSON Schema by `go test ./internal/project -run SettingsPage -update`.\n"

func TestTheSettingsPageIsTheSchemas(t *testing.T) {
	const path, tableHead = "../../docs/settings.md", "\n| Key | Default | |\n|---|---|---|\n"
	page := settingsHead + tableHead
	for _, s := range allSettings(t) {
		keys := slices.DeleteFunc(slices.Clone(s.path), func(key string) bool { return key == "-" })
		if len(keys) > 2 && keys[1] == "NAME" {
			keys = keys[2:]
		}
		text, standard := s.Description, strings.Trim(string(s.Default), `"`)
		if len(s.Enum) > 0 {
			text += " One of `" + strings.Join(s.Enum, "`, `") + "`."
		}
		if len(s.path) == 1 && bytes.HasPrefix(s.AdditionalProperties, []byte("{")) {
			page += "\n## " + s.path[0] + "\n\n" + text + "\n" + tableHead
		} else if keys[len(keys)-1] != "description" {
			page += fmt.Sprintf("| `%s` | %s | %s |\n", strings.Join(keys, "."), standard, strings.ReplaceAll(text, "*", `\*`))
		}
	}
	if *update {
		equal(t, os.WriteFile(path, []byte(page), 0o600), error(nil))
	}
	if stored, _ := os.ReadFile(path); string(stored) != page {
		t.Error("docs/settings.md is out of date; run this test with -update")
	}
}
