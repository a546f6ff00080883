package gate_test

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

// Each line of testdata/*.jsonl is a request with the decisions that are acceptable.
func TestRequests(t *testing.T) {
	f := newFixture(t)
	files, _ := filepath.Glob("testdata/*.jsonl")
	for _, file := range files {
		for line := range strings.Lines(f.testdata(filepath.Base(file))) {
			var c struct {
				gate.Request
				Policy   string
				Want     []policy.Action
				WantArgs any `json:"want_args"`
			}
			f.must(json.Unmarshal([]byte(line), &c))
			c.Workspace = f.path("ws")
			v := f.gate(f.testdata(cmp.Or(c.Policy, "main.yaml"))).Check(c.Request)
			var args any
			f.must(json.Unmarshal(v.Args, &args))
			if !slices.Contains(c.Want, v.Decision) || c.WantArgs != nil && !reflect.DeepEqual(args, c.WantArgs) {
				t.Errorf("%s: %s\tgot %s (%s) %s", file, line, v.Decision, v.Reason, v.Args)
			}
		}
	}
}

// In testdata/*.txt, "tool NAME" and "policy YAML" lines set the scene (the policy is main.yaml
// until then), and "DECISION COMMAND" lines are cases. ⏎ is a new line and ␍ a carriage return.
func TestCommandLines(t *testing.T) {
	f := newFixture(t)
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		g, tool := f.gate(f.testdata("main.yaml")), "bash"
		for i, line := range strings.Split(f.testdata(filepath.Base(file)), "\n") {
			want, rest, _ := strings.Cut(line, " ")
			switch rest = strings.NewReplacer("⏎", "\n", "␍", "\r").Replace(strings.TrimSpace(rest)); want {
			case "", "#":
			case "tool":
				tool = rest
			case "policy":
				g = f.gate(rest)
			default:
				if v := g.Check(f.call(tool, "command", rest)); string(v.Decision) != want {
					t.Errorf("%s:%d: %s\n\tgot %s: %s", file, i+1, line, v.Decision, v.Reason)
				}
			}
		}
	}
}
