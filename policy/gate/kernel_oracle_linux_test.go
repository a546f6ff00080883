package gate_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

var (
	treeRoots   = []string{"ws", "ws", "ws", "trusted", "outside", "home"}
	treeFolders = []string{".", ".", "a", "a/b", "gen", "a/gen", "keys", "out", ".ssh", ".codex"}
	treeFiles   = []string{"x.txt", "y.txt", ".env", ".env.example", "k.pem", "c.crt"}
	ruleChoices = map[string][]string{
		"allowedDirs": {"$ROOT/trusted", "$ROOT/trusted/a/**", "$ROOT/*/out", "$ROOT/outside/a/*"},
		"noWrite":     {"'**/gen'", "y.txt", "a/b", "$ROOT/trusted/a"},
		"noRead": {
			"'.env*'", "{pattern: '.env*', except: [.env.example, '**/b/**']}", "'*.pem'", "keys", "{pattern: '*.crt', action: ask}",
			"a/*.txt", "'$ROOT/outside/**/x.txt'", "$ROOT/trusted/a", "$ROOT/home/a",
		},
		"allowRead":   {"a/b", "k.pem", "~/.ssh/x.txt", "$ROOT/trusted/a/b"},
		"deniedRoots": {"$ROOT/outside/a", "$ROOT/ws/out"},
	}
)

// For generated policies and trees, a file tool may read or write exactly what a confined command can.
func TestTheKernelAgreesWithTheGate(t *testing.T) {
	sandboxtest.Each(t, func(t *testing.T, like *sandboxtest.Fixture) {
		random := rand.New(rand.NewPCG(*seed, uint64(len(t.Name()))))
		outcomes := map[string]int{}
		for range 15 * *rounds {
			f := sandboxtest.New(t).Like(like)
			text, paths := generatePolicy(random), generateTree(random, f)
			f.Policy(text)
			var script, requests strings.Builder
			for _, path := range paths {
				fmt.Fprintf(&script, "(: <%[1]s) 2>/dev/null && echo yes || echo no; (: >>%[1]s) 2>/dev/null && echo yes || echo no\n", path)
				fmt.Fprintf(&requests, `{"tool":"read","args":{"file_path":%[1]q}}`+"\n"+`{"tool":"write","args":{"file_path":%[1]q}}`+"\n", path)
			}
			check := f.Command("paddock", "check")
			check.Stdin = strings.NewReader(requests.String())
			answers := json.NewDecoder(strings.NewReader(f.Finish(check).Succeeds().Stdout))
			kernel := strings.Fields(f.Run(script.String()).Succeeds().Stdout)
			if len(kernel) != 2*len(paths) {
				t.Fatalf("%d answers from the sandbox for %d paths", len(kernel), len(paths))
			}
			for i, did := range kernel {
				var v gate.Verdict
				f.Must(answers.Decode(&v))
				path, verb := paths[i/2], []string{"read", "write"}[i%2]
				// The gate is the stricter by design for name rules outside the grants.
				resolved, _ := filepath.EvalSymlinks(path)
				if did == "yes" && strings.Contains(v.Reason, "by no") && !policy.Within(resolved, f.Path("ws")) && byName(v.Reason) {
					continue
				}
				if outcomes[verb+" "+did]++; (did == "no") != v.Decision.Stricter(policy.Delegate) {
					t.Errorf("%s %s (%s): the kernel says %s, the gate %s (%s), under\n%s", verb, path, resolved, did, v.Decision, v.Reason, text)
				}
			}
		}
		if t.Log(outcomes); len(outcomes) != 4 {
			t.Error("some outcome never came up")
		}
	})
}

func byName(reason string) bool {
	return slices.ContainsFunc([]string{".env*", "*.pem", "*.crt", "keys", "**/gen", "y.txt"}, func(name string) bool {
		return strings.Contains(reason, " "+name+" (line")
	})
}

func pick(random *rand.Rand, choices []string) string { return choices[random.IntN(len(choices))] }

func generatePolicy(random *rand.Rand) string {
	text := "mode: " + pick(random, []string{"workspace-write", "workspace-write", "workspace-write", "read-only", "danger-full-access"}) + "\n"
	for _, key := range []string{"allowedDirs", "noWrite", "noRead", "allowRead", "deniedRoots"} {
		text += key + ":\n"
		for _, rule := range ruleChoices[key] {
			if random.IntN(3) == 0 {
				text += "  - " + rule + "\n"
			}
		}
	}
	return text
}

// generateTree makes files, and hard and symbolic links to them, and returns every way to reach one.
func generateTree(random *rand.Rand, f *sandboxtest.Fixture) (paths []string) {
	for range 40 {
		name := filepath.Join(pick(random, treeRoots), pick(random, treeFolders), pick(random, treeFiles))
		f.Write(name, "x")
		paths = append(paths, f.Path(name))
	}
	for i, target := range paths[:9] {
		link := f.Path(fmt.Sprint("ws/link", i))
		switch i % 3 {
		case 0:
			f.Must(os.Link(target, link))
		case 1:
			f.Must(os.Symlink(target, link))
		case 2:
			f.Must(os.Symlink(filepath.Dir(target), link))
			link += "/" + filepath.Base(target)
		}
		paths = append(paths, link)
	}
	return paths
}
