package gate_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
	"github.com/paddock-sandbox/paddock/policy"
)

var powershellGrammar = grammar{
	"S": {
		"<C>", "<C>", "<C>", "<C>", "<S>; <S>", "<S>\n<S>", "<S>\r\n<S>", "<C> | <C>", "<C> && <C>", "<C> || <C>", "<C> # <S>", "<C> <# <S> #>", "<C> &",
		"$env:CI = <W>; <S>", "$x = <C>", "if ($x) { <S> }", "<C> | % { <S> }", "iex <Q>", "git log <W> <W>", "git log <W>",
	},
	"C": {"git status", "<P> <W>", "<P> <W> <W>", "git log <W>", "make test", "& <P> <W>", "& '<P>' <W>", ". <P>", "<C> > out", "<C> 2>&1", "<C> `\n <W>"},
	"P": {"git", "git", "GIT", "git.exe", "make", "curl", "other", "echo", "$x"},
	"W": {
		"status", "log", "push", "test", "-a", "-a:b", "--b=<W>", "a,b", "1", "$x", "$env:A", `"$x"`, `"a b"`, "'a''b'", "'<S>'", `"<S>"`, "(<C>)", "$(<C>)", `"$(<C>)"`,
		"{ <S> }", "@(<C>)", "@'\n<S>\n'@", "@\"\n<S>\n\"@", "<W><W>", "$x.y", "$x[0]", "\"`\"\"", "--%", "*",
	},
}

var powershellNoise = []string{
	"`", "`\n", "\n", "\r", "'", `"`, "#", " #", "$", "(", ")", "{", "}", ";", "&", "|", " ", ",", ">", "@", "-", ":", ".", "=", "[", "]", "\\",
	"’", "“", "–", "\u00a0", "\u0085", "\u2028", "\f", "\v",
}

// PowerShell's own parser reads the generated lines that the gate lets through.
func TestPowerShellFindsNoMoreThanTheVerdictAdmits(t *testing.T) {
	pwsh := sandboxtest.Need(t, filepath.Join(sandboxtest.Tools(), "powershell/bin/pwsh"))
	f := newFixture(t)
	g := f.gate(oraclePolicy)
	random := rand.New(rand.NewPCG(*seed, 2))
	var lines []string
	var decisions []policy.Action
	for range 10_000 * *rounds {
		line := mutate(random, powershellGrammar.generate(random, "<S>", 0), powershellNoise)
		v := g.Check(f.call("pwsh", "command", line))
		if strings.Contains(v.Reason, "internal error") {
			t.Fatalf("%q: %s", line, v.Reason)
		}
		if !v.Decision.Stricter(policy.Delegate) {
			lines, decisions = append(lines, line), append(decisions, v.Decision)
		}
	}
	input, err := json.Marshal(lines)
	f.must(err)
	f.write("lines.json", string(input))
	cmd := exec.Command(pwsh, "-NoProfile", "-NonInteractive", "-File", "testdata/commands.ps1", f.path("lines.json"))
	cmd.Env = []string{"HOME=" + f.path("home"), "DOTNET_ROOT=" + filepath.Join(filepath.Dir(pwsh), "../lib/dotnet"),
		"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "PATH=" + filepath.Dir(pwsh) + ":/usr/bin:/bin"}
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	f.must(err)
	var parsed []struct {
		Invalid  bool // so nothing runs
		Commands [][]string
		Other    []string // syntax that can do more than name a command and its arguments
	}
	f.must(json.Unmarshal(output, &parsed))
	if len(parsed) != len(lines) {
		t.Fatalf("sent %d lines and got %d back", len(lines), len(parsed))
	}
	allowed := 0
	for i, p := range parsed {
		if p.Invalid {
			continue
		}
		if len(p.Other) > 0 {
			t.Errorf("%q got %s, but holds %v", lines[i], decisions[i], p.Other)
		}
		for _, argv := range p.Commands {
			argv[0] = strings.TrimSuffix(strings.ToLower(argv[0]), ".exe")
			rule := ruleFor(argv)
			if argv[0] == "$" || argv[0] == "git" && len(argv) > 1 && argv[1] == "$" {
				rule = policy.Ask
			}
			// Those are the helpers that the grammar and its damage can spell.
			if !slices.Contains([]string{"echo", "gi", "stat"}, argv[0]) && rule.Stricter(decisions[i]) {
				t.Errorf("%q got %s, but holds the command %q", lines[i], decisions[i], argv)
			}
		}
		if decisions[i] == policy.Allow {
			allowed++
		}
	}
	if t.Logf("%d lines compared, %d of them allowed", len(lines), allowed); allowed < 500 {
		t.Error("too few lines were allowed for the test to mean much")
	}
}
