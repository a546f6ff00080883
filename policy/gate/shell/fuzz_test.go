package shell_test

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy/gate/shell"
)

func FuzzBash(f *testing.F) { fuzz(f, shell.Bash, "everyday.txt", "disguises.txt") }

func FuzzPowerShell(f *testing.F) { fuzz(f, shell.PowerShell, "powershell.txt") }

// fuzz checks that no text makes reading or matching panic, and that whatever
// an allow rule would match, a deny rule of the same pattern would too.
func fuzz(f *testing.F, dialect shell.Dialect, seeds ...string) {
	for _, name := range seeds {
		text, err := os.ReadFile("../testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			_, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			f.Add(strings.ReplaceAll(command, "⏎", "\n"), "git * -f*")
			f.Add(command, "git *")
		}
	}
	env := shell.Env{Dir: f.TempDir(), Home: f.TempDir()}
	f.Fuzz(func(t *testing.T, text, pattern string) {
		script, err := shell.Parse(dialect, text, env)
		if err != nil {
			return
		}
		p := shell.Compile(dialect, pattern, env.Home)
		shell.Keys(dialect, pattern)
		for _, c := range script.Commands {
			shown := c.String()
			if wide := p.Wide(c); p.Narrow(c) && wide != shell.Yes {
				t.Errorf("%q matches %s narrowly but not widely", pattern, shown)
			}
		}
	})
}
