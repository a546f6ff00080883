package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
	"github.com/paddock-sandbox/paddock/policy"
)

// blocks returns the fenced blocks of a page that are in one of the languages.
func blocks(t *testing.T, page, languages string) (found []string) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)\n```(?:"+languages+")\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	return found
}

func pages() []string {
	docs, _ := filepath.Glob("../../docs/*.md")
	return append(docs, "../../README.md")
}

func TestEachPolicyInTheManualLoads(t *testing.T) {
	for _, page := range pages() {
		for _, block := range blocks(t, page, "yaml") {
			if _, err := policy.Parse(page, []byte(block)); err != nil {
				t.Error(err)
			}
		}
	}
}

// standIns say how to run the lines of the manual that wait, fail on purpose, or answer an earlier call.
var standIns = strings.NewReplacer(
	"paddock serve &", "paddock serve 2>/dev/null & service=$!; trap 'kill $service; wait' EXIT; until paddock approvals 2>/dev/null; do sleep 0.05; done",
	"paddock log --follow --json", "timeout 1 paddock log --follow --json || test $? = 124",
	"paddock run -- touch ../reports/today", "paddock run -- touch ../reports/today 2>&1 | grep 'to open it'",
	"paddock approvals approve k3v7q2mx", "(paddock run -- git push --dry-run || true) & asker=$!; approve; wait $asker",
	"paddock approvals ask --timeout 2m", "paddock approvals ask --timeout 2m & asker=$!; approve; wait $asker",
)

const approver = `approve() {
	until id=$(paddock approvals --json | sed -n 's/^\[{"id":"\([^"]*\)".*/\1/p'); test -n "$id"; do sleep 0.05; done
	paddock approvals approve "$id"
}
`

// The lines for make, go, sudo and DSH are what the build, the packaging tests and DSH's tests run.
var elsewhere = regexp.MustCompile(`^(make|go|sudo|dsh) |install dsh`)

func TestEachCommandInTheManualRuns(t *testing.T) {
	for _, page := range pages() {
		script := ""
		for _, block := range blocks(t, page, "sh|console") {
			prompted, continued := strings.HasPrefix(block, "$ "), false
			for line := range strings.Lines(block) {
				line, isCommand := strings.CutPrefix(line, "$ ")
				if (isCommand || !prompted || continued) && !elsewhere.MatchString(line) {
					script += line
				}
				continued = strings.HasSuffix(line, "|\n")
			}
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			f := sandboxtest.New(t)
			f.Env = append(f.Env, "PATH="+filepath.Dir(sandboxtest.Binary(t))+":"+filepath.Dir(sandboxtest.Need(t, "npm"))+":/usr/bin:/bin")
			f.Write("home/shared/", "", "reports/", "", "home/code/app/package.json", `{"scripts": {"test": "true"}}`,
				"home/.claude/settings.json", `{"permissions": {"deny": ["Bash(curl *)"]}}`)
			if !strings.Contains(script, "paddock init") {
				f.Policy("commands: {rules: [{pattern: 'git push*', action: ask}]}")
			}
			f.Finish(f.Command("/bin/bash", "-exc", approver+standIns.Replace(script))).Succeeds()
		})
	}
}

func TestTheDemoDoesTheMainJob(t *testing.T) {
	t.Parallel()
	demo, err := filepath.Abs("../../examples/demo.sh")
	f := sandboxtest.New(t)
	f.Must(err)
	f.Finish(f.Command(demo)).Succeeds().Says("report.txt\n", "elsewhere.txt': Read-only file system", ".env: Permission denied", "- revoke").Omits("API_KEY=secret")
}

func TestALimitOnAddressSpaceAddsNothingToTheOutput(t *testing.T) {
	t.Parallel()
	sandboxtest.New(t).Outside("ulimit -v 3000000; paddock run -- echo only this 2>&1").Prints("only this\n")
}
