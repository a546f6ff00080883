package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

const schemaFile = "../packaging/policy.schema.json"

type schemaNode struct {
	Properties, Definitions map[string]schemaNode
	Enum                    []any
}

func TestTheSchemaHasTheLoadersKeysAndValues(t *testing.T) {
	var top schemaNode
	text, _ := os.ReadFile(schemaFile)
	if err := json.Unmarshal(text, &top); err != nil {
		t.Fatal(err)
	}
	top.Definitions["top"] = top
	for name, want := range map[string][]string{
		"top": topKeys, "grant": grantKeys, "fence": fenceKeys, "commands": commandsKeys, "command": commandKeys, "approval": approvalKeys,
	} {
		if got := slices.Sorted(maps.Keys(top.Definitions[name].Properties)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: the schema has %q, and the loader %q", name, got, want)
		}
	}
	for place, want := range map[string]any{"top.mode": modes, "commands.default": actions, "command.tool": shells} {
		name, key, _ := strings.Cut(place, ".")
		values := slices.DeleteFunc(top.Definitions[name].Properties[key].Enum, func(v any) bool { return v == nil })
		if fmt.Sprint(values) != fmt.Sprint(want) {
			t.Errorf("%s: the schema has %v, and the loader %v", place, values, want)
		}
	}
}

// Each key gets each shape of value. The loader also judges the patterns, so every text here is a valid one for its key.
func TestTheSchemaAndTheLoaderAcceptTheSameFiles(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	files := []string{string(starter), "[]", "text", "unknown: 1", "noRead: [{action: ask}]", "allowedDirs: [{workspaces: [~/a]}]",
		"commands: {rules: [{pattern: ls}]}", "commands: {rules: [{action: ask}]}", "commands: {rules: {pattern: ls, action: ask, escalate: true}}"}
	try := func(frame string, keys []string) {
		for _, key := range keys {
			text := "~/a"
			if key == "devices" {
				text = "/dev/kvm"
			}
			if key == "devices" && filepath.Separator != '/' {
				continue
			}
			values := []string{"", "[]", "[null]", "[[]]", "{unknown: 1}", "[{unknown: 1}]", text, "[" + text + ", null]"}
			if slices.Contains([]string{"mode", "network", "default", "action", "tool"}, key) {
				values = append(values, strings.Fields("read-only open none allow ask deny delegate bash pwsh")...)
			}
			if slices.Contains([]string{"fenceReads", "fenceContentSearch", "fenceShell", "baseline", "escalate", "requireApproval"}, key) {
				values = append(values, "true", "false")
			}
			for _, value := range values {
				// The key replaces the frame's own, if it has one.
				lines := slices.DeleteFunc(strings.Split(frame, "\n"), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), key+": ") })
				files = append(files, strings.Join(lines, "\n")+key+": "+value)
			}
		}
	}
	try("", topKeys)
	try("allowedDirs:\n-\n  path: ~/b\n  ", grantKeys)
	try("noRead:\n-\n  pattern: b\n  ", fenceKeys)
	try("commands:\n  ", commandsKeys)
	try("commands:\n rules:\n -\n  pattern: ls\n  action: allow\n  ", commandKeys)
	try("requireApproval:\n  ", approvalKeys)

	file := filepath.Join(t.TempDir(), "policy.yaml")
	for _, text := range files {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatalf("%s\n%v", text, err)
		}
		_, byLoader := Parse(file, []byte(text))
		if bySchema := schema.Validate(document); (byLoader == nil) != (bySchema == nil) {
			t.Errorf("%s\nthe loader says %v\nthe schema says %v", text, byLoader, bySchema)
		}
	}
}
